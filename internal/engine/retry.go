package engine

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Shuffled attempts are for small problems, in which one unlucky choice can strand a large share of the pods.
const (
	maxShuffledPods = 64
	// shuffleEffort is shared out by the size of the problem.
	shuffleEffort = 2048
)

// settle returns the best attempt whose own nodes break none of its spreads.
func (p *problem) settle(pods int) *attempt {
	best := p.bestAttempt(pods)
	// Each round adds a domain to some spread, so there are few.
	for best.noteOpenedDomains() {
		best = p.bestAttempt(pods)
	}
	return best
}

// widened makes up more values of open labels for as long as that places more pods.
func (a *attempt) widened(pods int) *attempt {
	for spare := 1; spare <= maxSpareValues && a.lacksDomains(); spare = 2*spare + 1 {
		wider := newWideProblem(a.snapshot, spare).settle(pods)
		if wider.unplacedPods() >= a.unplacedPods() {
			break
		}
		a = wider
	}
	return a
}

// lacksDomains reports whether a pod is left that has a rule over a label whose values can be made up.
func (a *attempt) lacksDomains() bool {
	return slices.ContainsFunc(a.jobs, func(j *job) bool {
		return j.left > 0 && slices.ContainsFunc(j.domainRules, func(r rule) bool {
			return slices.ContainsFunc(a.pools, func(pool *poolInfo) bool { return pool.endless(r.key()) })
		})
	})
}

// searched returns the attempt, or for a few pods one that places more if there is any.
func (a *attempt) searched(pods int) *attempt {
	placed := pods - a.unplacedPods()
	if placed == pods || placed >= maxSearchedPods {
		return a
	}
	p := a.problem
	if a.wishes.matter() {
		p = newWideProblem(a.snapshot, min(pods, maxSearchedPods))
	}
	return cmp.Or(p.searchBeyond(placed), a)
}

// bestAttempt places pods by price. If that leaves some out, it looks for an order that places more.
func (p *problem) bestAttempt(pods int) *attempt {
	best := p.newAttempt()
	best.assign(p.snapshot.Pending)
	best.run()
	if pods > maxShuffledPods {
		return best
	}
	for seed := range shuffleEffort / (pods + len(p.openNodes)/8 + 4) {
		if !best.couldPlaceMore() {
			break
		}
		a := p.newAttempt()
		a.assign(p.snapshot.Pending)
		if a.runShuffled(seed); a.unplacedPods() < best.unplacedPods() {
			best = a
		}
	}
	return best
}

// couldPlaceMore reports whether a pod that is left has somewhere to go but for the other pods.
func (a *attempt) couldPlaceMore() bool {
	return slices.ContainsFunc(a.jobs, func(j *job) bool { return j.left > 0 && a.hasAPlace(j.stance) })
}

// hasAPlace reports whether some node, old or new, would hold the pod if it were the only one.
func (a *attempt) hasAPlace(s *stance) bool {
	for i, c := range s.cells {
		holds := func(node int32) bool { return c.hasNode(node) && s.need.fitsIn(a.rooms[node]) }
		if s.fits[i] != nil || slices.ContainsFunc(a.destinations, holds) {
			return true
		}
	}
	return false
}

// runShuffled places pods one at a time in a random order. Later seeds stray
// further from what is cheap and preferred.
func (a *attempt) runShuffled(seed int) {
	const seedsWithPreferences = 16
	a.shuffle, a.frugal = rand.New(rand.NewPCG(uint64(seed), 0)), seed%2 == 1
	var queue []*job
	for _, j := range a.jobs {
		for seed >= seedsWithPreferences && a.loosenJob(j) {
			continue
		}
		queue = append(queue, slices.Repeat([]*job{j}, j.left)...)
	}
	a.shuffle.Shuffle(len(queue), func(i, j int) { queue[i], queue[j] = queue[j], queue[i] })
	for _, j := range queue {
		others := j.left - 1
		j.left = 1
		a.place(j, oneByOne)
		j.left += others
	}
	a.shuffle = nil
	a.sweep(oneByOne, true)
}

// passesOver is true now and then in a shuffled attempt, so that it does not always take the first host.
func (a *attempt) passesOver() bool { return a.shuffle != nil && a.shuffle.IntN(3) == 0 }

// noteOpenedDomains looks for spreads that the plan's own nodes would break:
// a node for other pods can open an empty domain in which a spread's pods cannot
// run. It keeps the nodes out of such domains. Where it cannot, it has the
// spreads count them from now on, and reports that the plan must be made again.
func (a *attempt) noteOpenedDomains() (found bool) {
	opened := map[*view][]bool{}
	for _, j := range a.jobs {
		for _, r := range j.rules {
			v := r.counter.view
			if r.kind != RuleSpread || v == nil || !slices.Contains(r.launchable, false) {
				continue
			}
			if opened[v] == nil {
				opened[v] = a.plannedDomains(v)
			}
			counts, nodes := a.census.of(r.counter), a.census.of(v.population)
			for domain, is := range opened[v] {
				unknown := !r.launchable[domain] && nodes[domain] == 0
				if !is || !unknown || slices.Max(counts) <= r.most {
					continue
				}
				if !found && a.keepOutOf(v, int32(domain)) {
					// The nodes that moved may open other domains.
					return a.noteOpenedDomains()
				}
				r.launchable[domain], found = true, true
			}
		}
	}
	return found
}

// plannedDomains marks the domains in which a planned node may turn up.
func (a *attempt) plannedDomains(v *view) []bool {
	domains := make([]bool, len(v.domains.values))
	type choice struct {
		set      *offerSet
		template *template
		capacity string
	}
	seen := map[choice]bool{}
	for _, h := range a.planned {
		c := choice{h.set, h.purchase.template, h.purchase.offering.CapacityType}
		if seen[c] {
			continue
		}
		seen[c] = true
		for i := range h.set.members.between(c.template.start, c.template.end) {
			if o := a.offers[i].offering; o.Available && o.CapacityType == c.capacity && v.ofOffer(i) != absent {
				domains[v.ofOffer(i)] = true
			}
		}
	}
	return domains
}

// keepOutOf narrows the planned nodes so that none can turn up in a domain, and reports whether it could.
func (a *attempt) keepOutOf(v *view, domain int32) bool {
	members := newBitset(len(a.offers))
	for i := range a.offers {
		if v.ofOffer(i) != domain {
			members.set(i)
		}
	}
	elsewhere := a.intern(members)
	for _, h := range a.planned {
		if !a.refit(h, a.intersect(h.set, elsewhere), h.load) {
			return false
		}
	}
	return true
}
