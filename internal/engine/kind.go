package engine

import (
	"cmp"
	"math"
	"slices"
)

// maxKinds is about how many kinds of one set of offers a fill should have to choose among.
const maxKinds = 96

// kind is items of about the same size that may use the same offers. A fill
// chooses among kinds, so its cost does not grow with the number of items.
type kind struct {
	// items are in the order in which to take them.
	items []*item
	lanes []*lane
	// demand is the sum of what the items have left.
	demand vector
	// capped is whether a node can hold only so many of each item's pods.
	capped bool
	// size is the largest share that a pod takes of a resource of the roomiest candidate.
	size float64
	// appeal scales the kind's worth in a fill, for each style.
	appeal   [len(sizeExponents)]float64
	unsorted bool
	visit    int
}

// packing is an item's state inside the packer.
type packing struct {
	kind *kind
	// perNode is how many of the pods an empty node can hold, by its caps.
	perNode int
	// taken counts the pods in the fill under way.
	taken int
	// dropped is set while the item is not on its kind's list.
	dropped bool
}

// nodesNeeded is the fewest nodes that the item's caps allow.
func (it *item) nodesNeeded() int { return (it.left + it.perNode - 1) / it.perNode }

// lane is candidates that the same kinds may use.
type lane struct {
	sets       []*offerSet
	candidates []*candidate
	kinds      []*kind
}

func (p *packer) sortIntoKinds(items []*item) {
	lanesOf := map[*offerSet][]*lane{}
	roomiest := make(vector, p.dimensions)
	for _, l := range p.lanes {
		for _, set := range l.sets {
			lanesOf[set] = append(lanesOf[set], l)
		}
		for _, c := range l.candidates {
			for d, amount := range c.room {
				roomiest[d] = max(roomiest[d], amount)
			}
		}
	}
	itemsOf := map[*offerSet][]*item{}
	for _, it := range items {
		itemsOf[it.offers] = append(itemsOf[it.offers], it)
	}
	known := memo[*kind]{}
	grain := map[*offerSet]float64{}
	var key signature
	for _, it := range items {
		lanes := lanesOf[it.offers]
		if lanes == nil {
			continue
		}
		it.packing = packing{perNode: math.MaxInt32}
		for i := range it.caps {
			it.perNode = min(it.perNode, it.caps[i].copies(0))
		}
		if grain[it.offers] == 0 {
			grain[it.offers] = chooseGrain(itemsOf[it.offers])
		}
		capped := it.perNode < math.MaxInt32
		key = rounded(key[:0].number(it.offers.id).flag(capped), it.need, grain[it.offers])
		it.kind = known.get(key, func() *kind { return p.newKind(it, lanes, roomiest, capped) })
		it.kind.items = append(it.kind.items, it)
		it.kind.demand.add(it.need, it.left)
	}
	slices.SortStableFunc(p.kinds, func(a, b *kind) int { return cmp.Compare(b.size, a.size) })
	for _, k := range p.kinds {
		for _, l := range k.lanes {
			l.kinds = append(l.kinds, k)
		}
	}
}

func (p *packer) newKind(first *item, lanes []*lane, roomiest vector, capped bool) *kind {
	// Pods with few places to go are taken first, so that the free ones remain to fill gaps.
	const cappedAppeal, pinnedAppeal = 4, 0.15
	k := &kind{lanes: lanes, demand: make(vector, p.dimensions), capped: capped, unsorted: true}
	for d, amount := range first.need {
		k.size = max(k.size, float64(amount)/float64(max(roomiest[d], 1)))
	}
	for style, exponent := range sizeExponents {
		k.appeal[style] = math.Pow(k.size, exponent) * (1 + pinnedAppeal/float64(len(lanes)))
		if capped {
			k.appeal[style] *= cappedAppeal
		}
	}
	p.kinds = append(p.kinds, k)
	return k
}

// chooseGrain finds the finest rounding of sizes, in steps per doubling, that leaves few enough kinds.
func chooseGrain(items []*item) float64 {
	// The stride is a prime larger than any count of items, so it reaches them all.
	const finest, coarsest, stride = 64, 1, 1<<31 - 1
	if len(items) <= maxKinds {
		return finest
	}
	var key signature
	for _, grain := range []float64{finest, 8, 4, 2, 1.5} {
		sizes := memo[bool]{}
		for i := 0; i < len(items) && len(sizes) <= maxKinds; i++ {
			// Items are by size, so strides meet many sizes sooner than steps do.
			key = rounded(key[:0], items[i*stride%len(items)].need, grain)
			sizes.get(key, func() bool { return true })
		}
		if len(sizes) <= maxKinds {
			return grain
		}
	}
	return coarsest
}

func rounded(key signature, need vector, grain float64) signature {
	for _, amount := range need {
		key = key.number(int(math.Ceil(grain * math.Log2(float64(amount+1)))))
	}
	return key
}

// move takes pods out of an item for a bin, or with a negative count gives them back.
func (it *item) move(pods int) {
	k := it.kind
	if it.dropped {
		it.dropped, k.items = false, append(k.items, it)
	}
	it.left -= pods
	k.demand.add(it.need, -pods)
	k.unsorted = k.unsorted || k.capped || pods < 0
}

// tidy puts first the items that need the most nodes and then the largest, and makes sure that the first has pods left.
func (k *kind) tidy() {
	if k.unsorted {
		k.unsorted = false
		slices.SortFunc(k.items, func(a, b *item) int {
			switch {
			case a.left == 0 || b.left == 0:
				return compareBools(a.left > 0, b.left > 0)
			case k.capped && a.nodesNeeded() != b.nodesNeeded():
				return b.nodesNeeded() - a.nodesNeeded()
			default:
				return slices.Compare(b.need, a.need)
			}
		})
	}
	for len(k.items) > 0 && k.items[0].left == 0 {
		k.items[0].dropped, k.items = true, k.items[1:]
	}
}
