package engine

// sizeExponents are the styles of fill: how strongly each favours large pods over well-aligned ones.
var sizeExponents = [...]float64{0.15, 0.03, 0.5}

// filler holds the fill under way. Its slices are reused.
type filler struct {
	room    vector
	takes   []take
	slots   []slot
	inverse []float64
}

// slot is a kind that may still go into the fill, represented by its next item.
type slot struct {
	core  [coreDimensions]float64
	worth float64
	kind  *kind
	next  int
}

// fill puts the seed in a candidate, and then again and again the kind that
// would make the most of the room left if it alone were to fill it. That
// balances the resources: a pod that uses what is plentiful scores higher.
//
// It returns the value packed, and whether that was all the lane's pods.
func (p *packer) fill(c choice, seed *item, style int) (value float64, all bool) {
	p.room = append(p.room[:0], c.room...)
	p.inverse = resized(p.inverse, len(p.room))
	p.takes, p.slots = p.takes[:0], p.slots[:0]
	p.take(seed, 1)
	var left int64
	for _, k := range c.lane.kinds {
		if len(k.items) > 0 {
			left += k.demand[coreDimensions-1]
			p.slots = append(p.slots, slot{kind: k})
			p.point(&p.slots[len(p.slots)-1], style)
		}
	}
	for {
		at, load := p.pickSlot()
		if at < 0 {
			break
		}
		// A third of what would fit leaves room to correct the balance.
		if s := &p.slots[at]; p.takeFrom(s, max(int(min(1/(3*load), 1e6)), 1)) {
			p.point(s, style)
		} else {
			*s = p.slots[len(p.slots)-1]
			p.slots = p.slots[:len(p.slots)-1]
		}
	}
	return p.closeFill(), c.room[coreDimensions-1]-p.room[coreDimensions-1] == left
}

func (p *packer) point(s *slot, style int) {
	need := s.kind.items[s.next].need
	for d := range s.core {
		s.core[d] = float64(need[d])
	}
	s.worth = p.tariff.value(need) * s.kind.appeal[style]
}

// pickSlot returns the best slot and the largest share of a resource that one
// of its pods takes. It drops the slots that no longer fit.
func (p *packer) pickSlot() (best int, bestLoad float64) {
	for d, amount := range p.room {
		// The half makes a load below 1 mean exactly that the pod fits.
		p.inverse[d] = 1 / (float64(amount) + 0.5)
	}
	cpu, memory, pods := p.inverse[0], p.inverse[1], p.inverse[2]
	extended := len(p.room) > coreDimensions
	best, bestLoad = -1, 1
	bestWorth := -1.0
	slots := p.slots
	p.work += len(slots) + 8
	for i := 0; i < len(slots); {
		s := &slots[i]
		load := larger(larger(s.core[0]*cpu, s.core[1]*memory), s.core[2]*pods)
		if extended {
			need := s.kind.items[s.next].need
			for d := coreDimensions; d < len(need); d++ {
				load = larger(load, float64(need[d])*p.inverse[d])
			}
		}
		if load >= 1 {
			*s = slots[len(slots)-1]
			slots = slots[:len(slots)-1]
			continue
		}
		if s.worth*bestLoad > bestWorth*load {
			best, bestWorth, bestLoad = i, s.worth, load
		}
		i++
	}
	p.slots = slots
	return best, bestLoad
}

// larger is max without its handling of NaN, which is slow.
func larger(a, b float64) float64 {
	if a > b {
		return a
	}
	return b
}

// takeFrom takes up to so many pods of a kind, and reports whether it may have more.
func (p *packer) takeFrom(s *slot, wanted int) bool {
	for ; s.next < len(s.kind.items); s.next++ {
		it := s.kind.items[s.next]
		possible := it.left - it.taken
		for i := range it.caps {
			possible = min(possible, it.caps[i].copies(p.counts[it.caps[i].counter.id]))
		}
		if possible == 0 {
			continue
		}
		fitting := it.need.timesIn(p.room)
		if fitting == 0 || wanted == 0 {
			return true
		}
		pods := min(wanted, possible, fitting)
		p.take(it, pods)
		if wanted -= pods; pods < possible {
			return true
		}
	}
	return false
}

func (p *packer) take(it *item, pods int) {
	p.work += 4
	if it.taken == 0 {
		p.takes = append(p.takes, take{item: it})
	}
	it.taken += pods
	p.room.add(it.need, -pods)
	for _, id := range it.marks {
		p.counts[id] += int32(pods)
	}
}

// closeFill totals the fill and clears its traces from the items.
func (p *packer) closeFill() (value float64) {
	for i := range p.takes {
		t := &p.takes[i]
		t.count, t.item.taken = t.item.taken, 0
		value += p.tariff.value(t.item.need) * float64(t.count)
		if t.item.kind.capped && t.item.nodesNeeded() == p.tariff.nodes {
			value += p.tariff.nodeRate / float64(p.tariff.urgent)
		}
		for _, id := range t.item.marks {
			p.counts[id] = 0
		}
	}
	return value
}
