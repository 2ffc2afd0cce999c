package engine

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// candidate is an offer that the packer may fill.
type candidate struct {
	purchase
	cost float64
}

// bin is a candidate with pods in it. Bins of one pattern share their takes.
type bin struct {
	*candidate
	takes []take
	// waste is the part of the cost that the pods' value did not cover when they were packed.
	waste float64
}

type take struct {
	item  *item
	count int
}

// packer fills one node at a time. It takes the largest pod that is left,
// values all pods at the going rate of their resources, fills the candidates
// that could be best, and keeps the fill with the most value per dollar.
type packer struct {
	stock      *stock
	lanes      []*lane
	kinds      []*kind
	dimensions int
	random     *rand.Rand

	// hitLimit is set once a pod fitted a candidate that the stock refused.
	hitLimit bool
	// setAside are the pods that no candidate can take.
	setAside []take
	// work counts the steps taken, to bound the search.
	work  int
	visit int

	tariff  tariff
	choices []choice
	filler
	counts []int32
}

// taste varies the packer's choices, so that a search can try the same pods in another way.
type taste struct {
	styles []int
	// fills bounds how many candidates are filled for one node.
	fills int
	// noise is how far at random a fill's merit may be off.
	noise float64
	// remainderPenalty is what leaving pods for another node is taken to cost, in cheapest nodes.
	remainderPenalty float64
}

const maxFills = 24

var (
	plainTaste = taste{styles: []int{0, 1}, fills: maxFills, remainderPenalty: 0.5}
	hastyTaste = taste{styles: []int{0}, fills: 3, remainderPenalty: 0.5}
)

// choice is a candidate that holds the seed, with the most merit that a fill of it could have.
type choice struct {
	*candidate
	lane  *lane
	bound float64
}

// packAll packs every pod that is left.
func (p *packer) packAll(t taste) []*bin {
	bins, _ := p.packWithin(p.kinds, t, math.Inf(1))
	return bins
}

// packWithin packs the pods of kinds. It stops early, and says so, if it
// reaches the budget; it also reports false if a pod found no node.
func (p *packer) packWithin(kinds []*kind, t taste, budget float64) (bins []*bin, complete bool) {
	complete = true
	for len(kinds) > 0 && budget > 0 {
		if kinds[0].tidy(); len(kinds[0].items) == 0 {
			kinds = kinds[1:]
			continue
		}
		seed := kinds[0].items[0]
		b := p.bestBin(seed, t)
		if b == nil {
			complete = false
			p.setAside = append(p.setAside, take{seed, seed.left})
			seed.move(seed.left)
			continue
		}
		for range p.repeats(b) {
			p.apply(b, 1)
			bins, budget = append(bins, b), budget-b.cost
		}
	}
	for _, t := range p.setAside {
		t.item.move(-t.count)
	}
	p.setAside = p.setAside[:0]
	return bins, complete && budget > 0
}

// repeats uses a pattern for half of what it could cover, since rates shift as demand does.
func (p *packer) repeats(b *bin) int {
	times := p.stock.allows(b.purchase)
	for _, t := range b.takes {
		times = min(times, (t.item.left/t.count+1)/2)
	}
	return times
}

func (p *packer) apply(b *bin, times int) {
	p.stock.take(b.purchase, times)
	for _, t := range b.takes {
		t.item.move(t.count * times)
	}
}

func (p *packer) release(bins []*bin) {
	for _, b := range bins {
		p.apply(b, -1)
	}
}

func (p *packer) restore(bins []*bin) []*bin {
	for _, b := range bins {
		p.apply(b, 1)
	}
	return bins
}

func (p *packer) anyLeft() bool {
	return slices.ContainsFunc(p.kinds, func(k *kind) bool {
		k.tidy()
		return len(k.items) > 0
	})
}

// bestBin returns the best node that holds the seed, or nil.
func (p *packer) bestBin(seed *item, t taste) *bin {
	p.survey(seed)
	if len(p.choices) == 0 {
		return nil
	}
	p.tariff.solve(p.choices)
	cheapest := slices.MinFunc(p.choices, func(a, b choice) int { return cmp.Compare(a.cost, b.cost) }).cost
	penalty := t.remainderPenalty * cheapest
	for i := range p.choices {
		c := &p.choices[i]
		c.bound = p.tariff.mostValue(c.room) / c.cost
		if !p.tariff.demand.fitsIn(c.room) && len(seed.kind.lanes) == 1 {
			c.bound *= c.cost / (c.cost + penalty)
		}
		c.bound *= p.tariff.evenness(c.room) * (1 + t.noise*p.random.Float64())
	}

	best, bestMerit := &bin{}, 0.0
	for range t.fills {
		c := p.takeMostPromising()
		if c.bound <= bestMerit {
			break
		}
		luck := p.tariff.evenness(c.room) * (1 + t.noise*p.random.Float64())
		for _, style := range t.styles {
			value, all := p.fill(c, seed, style)
			merit := luck * value / c.cost
			if !all {
				merit *= c.cost / (c.cost + penalty)
			}
			if merit > bestMerit {
				bestMerit = merit
				best.candidate, best.takes, best.waste = c.candidate, append(best.takes[:0], p.takes...), c.cost-value
			}
			if all {
				break
			}
		}
	}
	return best
}

// takeMostPromising beats sorting, because few choices are ever filled.
func (p *packer) takeMostPromising() choice {
	top := 0
	for i := range p.choices {
		if p.choices[i].bound > p.choices[top].bound {
			top = i
		}
	}
	c := p.choices[top]
	p.choices[top].bound = 0
	return c
}

// survey finds the candidates that hold the seed, and the demand that could join it.
func (p *packer) survey(seed *item) {
	p.visit++
	p.choices = p.choices[:0]
	p.tariff.reset(p.dimensions)
	for _, l := range seed.kind.lanes {
		before := len(p.choices)
		for _, c := range l.candidates {
			if !seed.need.fitsIn(c.room) {
				continue
			}
			if p.stock.allows(c.purchase) > 0 {
				p.choices = append(p.choices, choice{candidate: c, lane: l})
			} else if c.grade != gradeReserved {
				p.hitLimit = true
			}
		}
		if len(p.choices) == before {
			continue
		}
		p.work += len(l.kinds)/4 + 4*len(l.candidates)
		for _, k := range l.kinds {
			if k.tidy(); len(k.items) > 0 && k.visit != p.visit {
				k.visit = p.visit
				p.tariff.addDemand(k)
			}
		}
	}
}
