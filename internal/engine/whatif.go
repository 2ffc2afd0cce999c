package engine

import "slices"

// whatIf is an attempt to place the pods of some nodes as if those were gone.
// It shares the compiled problem, and copies a node only when it puts a pod there.
type whatIf struct {
	*attempt
	remove []*Candidate
	pods   []Group
}

func (d *disruptor) whatIf(remove []*Candidate, destinations []int32, effort int, noLaunches bool) *whatIf {
	a := &attempt{
		problem: d.problem, parent: d.state, unsteered: true, noLaunches: noLaunches, effort: effort,
		census: d.state.census.clone(), stock: d.state.stock.clone(), hosts: make([]*host, len(d.nodes)),
	}
	gone := newBitset(len(d.nodes))
	for _, c := range remove {
		node := int(d.indexOf[c.Node])
		gone.set(node)
		d.topology.countNode(a.census, node, -1, nil)
		for _, pool := range d.pools {
			if pool.Name == c.Pool {
				a.stock.headroom[pool.index].add(pool.charge(c.Capacity), 1)
			}
		}
	}
	a.destinations = slices.DeleteFunc(slices.Clone(destinations), func(node int32) bool {
		return gone.has(int(node)) || d.removed[d.candidateAt[node]]
	})
	w := &whatIf{attempt: a, remove: remove, pods: podsOf(remove)}
	a.assign(w.pods)
	a.run()
	return w
}

// saving is what the what-if takes off the bill, disks included.
func (w *whatIf) saving() (saving float64) {
	for _, c := range w.remove {
		saving += c.cost()
	}
	for _, h := range w.planned {
		saving -= h.purchase.cost
	}
	return saving
}

// prices are those of the instances alone.
func (w *whatIf) prices() (removed, launched float64) {
	for _, c := range w.remove {
		removed += c.Price
	}
	for _, h := range w.planned {
		launched += h.purchase.offering.Price
	}
	return removed, launched
}

func (w *whatIf) launches(capacityType string) (count int) {
	for _, h := range w.planned {
		if h.purchase.offering.CapacityType == capacityType {
			count++
		}
	}
	return count
}

func allSpot(candidates []*Candidate) bool {
	return !slices.ContainsFunc(candidates, func(c *Candidate) bool { return c.Node.Labels[LabelCapacityType] != Spot })
}

// maxEvictionShare caps the price of a node's evictions, so that a node of many tiny pods can still go.
const maxEvictionShare = 0.25

// hurdle is what removing a node has to save to be worth its evictions.
func (d *disruptor) hurdle(c *Candidate) float64 {
	evictions := min(d.evictionPrice*c.Evictions, maxEvictionShare*c.cost())
	return max(d.review.MinSaving*c.cost(), evictions, c.MinSaving)
}

// gain is what a consolidation saves beyond the hurdles of its nodes. It reports false if it must not be made.
func (d *disruptor) gain(w *whatIf) (float64, bool) {
	if w.unplacedPods() > 0 || !d.review.SpotToSpot && allSpot(w.remove) && w.launches(Spot) > 0 {
		return 0, false
	}
	gain := w.saving()
	for _, c := range w.remove {
		gain -= d.hurdle(c)
	}
	removed, launched := w.prices()
	switch {
	case len(w.planned) == 0:
		return gain, gain > 0
	case w.launches(Reserved) == len(w.planned):
		// A reservation is paid for either way, so its price only ranks it.
		return gain, launched < removed*(1-d.review.MinSaving)
	default:
		return gain, gain > 0 && launched < removed*(1-d.review.MinSaving)
	}
}

// move turns a what-if into a move, if it is one that may be made.
func (d *disruptor) move(reason Reason, w *whatIf) (Move, bool) {
	move := Move{Reason: reason, Remove: w.remove, Pods: w.pods}
	if w.unplacedPods() > 0 {
		return move, false
	}
	terms := launchTerms{most: maxOptions}
	// One spot node is replaced only by one of many cheaper types. Otherwise
	// EC2 could pick a type that is at once worth replacing again.
	needsChoice := reason == Underutilized && len(w.remove) == 1 && allSpot(w.remove) && w.launches(Spot) > 0
	if reason == Underutilized {
		if _, ok := d.gain(w); !ok {
			return move, false
		}
		if removed, launched := w.prices(); launched > 0 {
			terms.markup = removed * (1 - d.review.MinSaving) / launched
		}
		if needsChoice {
			terms.most = spotDiversity
		}
	}
	move.Plan = *w.plan(terms)
	for _, launch := range move.Launches {
		if launch.RelaxedMinValues != nil && !d.relaxMinValues ||
			needsChoice && launch.Offering.CapacityType == Spot && len(launch.Options) < spotDiversity {
			return move, false
		}
	}
	return move, true
}
