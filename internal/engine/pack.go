package engine

import (
	"math/rand/v2"
	"slices"
)

// spotDiversity is how many types should fit a spot node, so that EC2 can pick one that is unlikely to be interrupted.
const spotDiversity = 15

// stage is a kind of offer. Within a weight, pods try the stages in order.
type stage uint8

const (
	stageReserved stage = iota
	stageUsual
	// stageLastResort has what suits only the pods that fit nothing else:
	// special types, and nodes so large that few types would do.
	stageLastResort
)

// region is the offers that exactly the same items may use.
type region struct {
	offers []int
	sets   []*offerSet
	// common is what all of those items may use.
	common *offerSet
	// shortlists are those that no limit or reservation has shaped.
	shortlists map[tier][]purchase
}

type tier struct {
	weight int
	stage  stage
}

// pack puts items in bins, and leaves in each item the count that got none.
func (a *attempt) pack(items []*item, effort int) (bins []*bin) {
	regions := a.regions(items)
	for i, pool := range a.pools {
		if i > 0 && pool.Weight == a.pools[i-1].Weight {
			continue
		}
		for _, s := range []stage{stageReserved, stageUsual, stageLastResort} {
			items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.left == 0 })
			if len(items) == 0 {
				return bins
			}
			var lanes []*lane
			for _, r := range regions {
				if candidates := a.candidates(r, pool.Weight, s); len(candidates) > 0 {
					lanes = append(lanes, &lane{sets: r.sets, candidates: candidates})
				}
			}
			if len(lanes) > 0 {
				bins = append(bins, a.packStage(items, lanes, effort)...)
			}
		}
	}
	return bins
}

// regions remembers its last few answers, since what-ifs keep asking for the same sets.
func (m *market) regions(items []*item) []*region {
	const remembered = 32
	var sets []*offerSet
	seen := map[*offerSet]bool{}
	for _, it := range items {
		if !seen[it.offers] {
			seen[it.offers], sets = true, append(sets, it.offers)
		}
	}
	slices.SortFunc(sets, func(a, b *offerSet) int { return a.id - b.id })
	var key signature
	for _, set := range sets {
		key = key.number(set.id)
	}
	if m.regionsBySets == nil || len(m.regionsBySets) >= remembered {
		m.regionsBySets = memo[[]*region]{}
	}
	return m.regionsBySets.get(key, func() []*region { return m.divide(sets) })
}

// divide refines one partition of the offers by each set in turn.
func (m *market) divide(sets []*offerSet) (regions []*region) {
	type part struct {
		parent int32
		set    *offerSet
	}
	parts := []part{{}}
	partOf := make([]int32, len(m.offers))
	for _, set := range sets {
		split := make([]int32, len(parts))
		for i := range set.members.all() {
			old := partOf[i]
			if split[old] == 0 {
				split[old], parts = int32(len(parts)), append(parts, part{old, set})
			}
			partOf[i] = split[old]
		}
	}
	byPart := make([]*region, len(parts))
	for i, at := range partOf {
		if at == 0 {
			continue
		}
		if byPart[at] == nil {
			r := &region{common: parts[at].set, shortlists: map[tier][]purchase{}}
			for up := at; up != 0; up = parts[up].parent {
				r.sets = append(r.sets, parts[up].set)
			}
			byPart[at], regions = r, append(regions, r)
		}
		byPart[at].offers = append(byPart[at].offers, i)
	}
	return regions
}

// candidates lists the offers of a region that are worth filling at one weight and stage.
func (a *attempt) candidates(r *region, weight int, s stage) (candidates []*candidate) {
	list, known := r.shortlists[tier{weight, s}]
	if !known || slices.ContainsFunc(list, func(p purchase) bool { return a.stock.allows(p) == 0 }) {
		var lasting bool
		if list, lasting = a.shortlist(r, weight, s); lasting {
			r.shortlists[tier{weight, s}] = list
		}
	}
	for _, p := range list {
		candidates = append(candidates, &candidate{purchase: p, cost: p.cost + a.launchFee})
	}
	return candidates
}

// shortlist also reports whether the list is the same for any stock that allows all of it.
func (a *attempt) shortlist(r *region, weight int, s stage) (list []purchase, lasting bool) {
	lasting = true
	inStage := func(yield func(int) bool) {
		for _, i := range r.offers {
			o := &a.offers[i]
			if o.template.pool.Weight == weight && (o.grade == gradeReserved) == (s == stageReserved) &&
				(s != stageUsual || o.grade == gradeOrdinary) && !yield(i) {
				return
			}
		}
	}
	purchases := map[*offer]purchase{}
	kept := a.prune(inStage, func(o *offer) bool {
		spot := s == stageUsual && o.offering.CapacityType == Spot
		if spot || o.template.pool.minValues != nil {
			a.narrow(r)
		}
		p, allowed, diverse := a.quote(a.stock, o, r.common, o.room)
		purchases[o] = p
		// Under limits, whether minValues holds depends on the headroom.
		lasting = lasting && allowed && (o.template.pool.minValues == nil || len(o.template.pool.limited) == 0)
		return allowed && (diverse || a.relaxMinValues && s == stageLastResort) && (!spot || a.diverseSpot(o, r.common))
	})
	for _, o := range kept {
		list = append(list, purchases[o])
	}
	return list, lasting
}

// narrow works out a region's common offers, which few regions need.
func (m *market) narrow(r *region) {
	for _, set := range r.sets {
		r.common = m.intersect(r.common, set)
	}
}

// diverseSpot reports whether enough types in the offer's zone could hold all that it holds:
// spotDiversity of them, or half of them where there are fewer than that.
func (m *market) diverseSpot(o *offer, set *offerSet) bool {
	types, larger := 0, 0
	for i := range set.members.between(o.template.start, o.template.end) {
		peer := &m.offers[i]
		if peer.grade != gradeOrdinary || !peer.offering.Available ||
			peer.offering.CapacityType != Spot || peer.offering.Zone != o.offering.Zone {
			continue
		}
		types++
		if o.room.fitsIn(peer.room) {
			if larger++; larger == spotDiversity {
				return true
			}
		}
	}
	return types < spotDiversity && 2*larger >= types
}

// packStage packs by price. If limits then leave pods out, it sees whether
// packing to save what is limited would place more.
func (a *attempt) packStage(items []*item, lanes []*lane, effort int) []*bin {
	p := &packer{
		stock: a.stock, lanes: lanes, dimensions: len(a.dimensions.zero()),
		counts: a.scratchCounts, random: rand.New(rand.NewPCG(1, 1)),
	}
	p.sortIntoKinds(items)
	manner := plainTaste
	if a.hasty {
		manner = hastyTaste
	}
	bins := p.packAll(manner)
	if p.hitLimit {
		cheap := bins
		p.release(cheap)
		p.priceByScarcity()
		if bins = p.packAll(manner); podsIn(bins) <= podsIn(cheap) {
			p.release(bins)
			bins = p.restore(cheap)
		}
		if a.priceByCost(lanes); p.anyLeft() {
			return bins
		}
	}
	if effort == 0 {
		return bins
	}
	return p.improve(bins, effort)
}

// priceByScarcity has a node cost the share of its pool's headroom that it takes.
func (p *packer) priceByScarcity() {
	const priceWeight = 1e-6
	for _, l := range p.lanes {
		for _, c := range l.candidates {
			c.cost = p.stock.scarcity(c.purchase) + c.offer.cost*priceWeight
		}
	}
}

func (a *attempt) priceByCost(lanes []*lane) {
	for _, l := range lanes {
		for _, c := range l.candidates {
			c.cost = c.offer.cost + a.launchFee
		}
	}
}

func podsIn(bins []*bin) (pods int) {
	for _, b := range bins {
		for _, t := range b.takes {
			pods += t.count
		}
	}
	return pods
}
