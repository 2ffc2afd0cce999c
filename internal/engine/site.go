package engine

import "slices"

// site is the places that look the same to every rule of a search.
type site struct {
	*cell
	// partOf has the part of the site that each job may use, if any.
	partOf map[*job]*cell
	// outcomes is set for a site that is not settled until EC2 picks a type: it is then one of these.
	outcomes []*site
}

// survey lists the sites and the snapshot's seats.
func (s *search) survey(pods []*job) {
	jobs := slices.Compact(slices.Clone(pods))
	for _, j := range jobs {
		j.stance = s.withoutCaution(j.stance)
		for _, r := range j.domainRules {
			if !slices.Contains(s.views, r.counter.view) {
				s.views = append(s.views, r.counter.view)
			}
		}
	}
	for _, c := range s.cells(s.reach(filter{}), s.views) {
		at := &site{cell: c, partOf: map[*job]*cell{}}
		for _, j := range jobs {
			at.partOf[j] = s.part(c, j.stance)
		}
		s.sites = append(s.sites, at)
		for _, node := range s.destinations {
			holds := func(j *job) bool {
				return at.partOf[j] != nil && at.partOf[j].hasNode(node) && j.need.fitsIn(s.rooms[node])
			}
			if c.hasNode(node) && slices.ContainsFunc(jobs, holds) {
				s.seats = append(s.seats, seat{at, s.existing(node), node})
			}
		}
	}
	s.sites = append(s.sites, s.unsettledSites(jobs)...)
}

// withoutCaution drops the domains that the greedy attempts compare in case a node turns up there.
// The search knows all of a plan's nodes.
func (s *search) withoutCaution(cautious *stance) *stance {
	exact := *cautious
	exact.domainRules = slices.Clone(cautious.domainRules)
	for i := range exact.domainRules {
		if r := &exact.domainRules[i]; r.kind == RuleSpread {
			r.launchable = s.launchableDomains(exact.task, r.view, s.listing(r.key()))
		}
	}
	return &exact
}

// part returns what a pod may use of a site, or nil if the site lacks a key that it needs.
func (s *search) part(whole *cell, of *stance) *cell {
	within := s.reach(*of.required)
	part := &cell{offers: s.intersect(whole.offers, within.offers), nodes: within.nodes, domains: noDomains(of.views)}
	for i, v := range of.views {
		if at := slices.Index(s.views, v); at >= 0 {
			part.domains[i] = whole.domains[at]
		}
	}
	if slices.ContainsFunc(of.domainRules, func(r rule) bool { return r.kind != RuleAntiAffinity && part.domains[r.view] == absent }) {
		return nil
	}
	return part
}

func noDomains(views []*view) []int32 { return slices.Repeat([]int32{absent}, len(views)) }

// unsettledSites are for launches whose minValues calls for types of several
// domains, as when pods spread over architectures in a pool that must offer two.
func (s *search) unsettledSites(jobs []*job) (sites []*site) {
	for _, offers := range s.diverseLaunches() {
		at := &site{cell: &cell{offers: offers, domains: noDomains(s.views)}, partOf: map[*job]*cell{}}
		at.outcomes = slices.DeleteFunc(slices.Clone(s.sites), func(o *site) bool { return s.intersect(o.offers, offers).members.empty() })
		if len(at.outcomes) < 2 {
			continue
		}
		for _, j := range jobs {
			usable := newBitset(len(s.offers))
			for _, outcome := range at.outcomes {
				if part := outcome.partOf[j]; part != nil {
					usable.or(part.offers.members)
				}
			}
			at.partOf[j] = &cell{offers: s.intersect(offers, s.intern(usable)), domains: noDomains(j.views)}
		}
		sites = append(sites, at)
	}
	return sites
}

// diverseLaunches splits the offers of pools with minValues into sets that differ only in type.
func (m *market) diverseLaunches() (sets []*offerSet) {
	for _, t := range m.templates {
		var members []bitset
		known := memo[bitset]{}
		for i := t.start; i < t.end && t.pool.minValues != nil; i++ {
			offering := m.offers[i].offering
			known.get(signature(nil).text(offering.Zone).text(offering.CapacityType), func() bitset {
				members = append(members, newBitset(len(m.offers)))
				return members[len(members)-1]
			}).set(i)
		}
		for _, set := range members {
			sets = append(sets, m.intern(set))
		}
	}
	return sets
}

// admitsInEveryOutcome reports whether some order admits the seated pods, whatever the unsettled seats turn out as.
func (s *search) admitsInEveryOutcome(seats []seat) bool {
	next := slices.IndexFunc(seats, func(at seat) bool { return at.outcomes != nil })
	if next < 0 {
		return s.admitsInSomeOrder(1<<len(s.seated)-1, newBitset(1<<len(s.seated)))
	}
	at := seats[next]
	for _, outcome := range at.outcomes {
		if s.bestFit(s.intersect(at.host.set, outcome.offers), at.host.load) == nil {
			continue
		}
		s.relocate(at.host, at.site, outcome)
		admitted := s.work > 0 && s.admitsInEveryOutcome(seats[next+1:])
		if s.relocate(at.host, outcome, at.site); !admitted {
			return false
		}
	}
	return true
}

func (s *search) relocate(h *host, from, to *site) {
	s.populate(from, -1)
	s.populate(to, 1)
	for i := range s.seated {
		if pod := &s.seated[i]; pod.host == h {
			s.mark(pod.task, pod.cell, -1)
			pod.cell = to.partOf[s.jobOf[pod.task]]
			s.mark(pod.task, pod.cell, 1)
		}
	}
}

func (s *search) populate(at *site, nodes int) {
	for i, v := range s.views {
		s.census.add(v.population, at.domains[i], nodes)
	}
}
