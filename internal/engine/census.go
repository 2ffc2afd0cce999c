package engine

import "slices"

// census holds every counter's value. Counts by host are kept on the hosts.
type census struct {
	// counts has the counters' totals, and then their counts by domain.
	counts   []int32
	counters int
	// journal, if set, notes each change, so that it can be taken back.
	journal *[]recount
}

type recount struct{ at, by int32 }

func newCensus(t *topology) census {
	return census{counts: make([]int32, t.counters+t.domains), counters: t.counters}
}

func (c census) clone() census { return census{counts: slices.Clone(c.counts), counters: c.counters} }

func (c census) total(k *counter) int32 { return c.counts[k.id] }

func (c census) of(k *counter) []int32 {
	start := c.counters + k.start
	return c.counts[start : start+len(k.view.domains.values)]
}

func (c census) add(k *counter, domain int32, pods int) {
	if domain != absent {
		c.change(int32(c.counters+k.start)+domain, pods)
		c.change(k.id, pods)
	}
}

// change takes a counter's id for its total.
func (c census) change(at int32, pods int) {
	c.counts[at] += int32(pods)
	if c.journal != nil {
		*c.journal = append(*c.journal, recount{at, int32(pods)})
	}
}

// reverse takes back the journal's changes, or makes them again if they were taken back.
func (c census) reverse() {
	for i := range *c.journal {
		r := &(*c.journal)[i]
		r.by = -r.by
		c.counts[r.at] += r.by
	}
}
