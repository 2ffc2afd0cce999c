package engine

import "slices"

// item is the orders that the packer cannot tell apart.
type item struct {
	need   vector
	offers *offerSet
	caps   []rule
	marks  []int32
	orders []*order
	// contents are the pods of a bundle, which has no orders of its own.
	contents []take
	// left counts the pods that are in no bin.
	left int
	// shelves are where the pods go, once the bins are settled.
	shelves []shelf

	packing
}

type shelf struct {
	host *host
	free int
}

// fillOrders has the packer find nodes for the round's orders. Pods that get
// none go back to their jobs, and so do those that counted on them.
func (a *attempt) fillOrders() {
	items := mergeOrders(a.orders)
	if len(items) == 0 {
		return
	}
	bins := a.packForSteering(items)
	if short := a.cutOrders(items); short {
		a.retrace()
	}
	for _, h := range a.deal(items, bins) {
		if h.set == nil {
			a.stock.take(h.purchase, -1)
			continue
		}
		a.refit(h, h.set, h.load)
		a.planned = append(a.planned, h)
	}
}

// mergeOrders takes one size at a time, since no others can merge.
func mergeOrders(orders []*order) (items []*item) {
	slices.SortStableFunc(orders, func(a, b *order) int { return a.rank - b.rank })
	known := memo[*item]{}
	var key signature
	for i, o := range orders {
		caps := slices.Concat(o.caps, o.guards)
		key = key[:0].number(o.cell.offers.id).flag(o.crowded()).number(len(caps))
		for _, r := range caps {
			key = key.number(int(r.counter.id)).number(int(r.most))
		}
		for _, id := range o.hostMarks {
			key = key.number(int(id))
		}
		it := known[string(key)]
		if it == nil {
			it = &item{need: o.need, offers: o.cell.offers, caps: caps, marks: o.hostMarks}
			items = append(items, it)
		}
		it.orders = append(it.orders, o)
		it.left += o.count
		if i+1 < len(orders) && orders[i+1].rank == o.rank {
			known[string(key)] = it
		} else if len(known) > 0 {
			known = memo[*item]{}
		}
	}
	return items
}

// cutOrders takes the pods that the packer left out off their orders, and
// reports whether any had been counted in a domain.
func (a *attempt) cutOrders(items []*item) (counted bool) {
	for _, it := range items {
		for _, o := range slices.Backward(it.orders) {
			cut := min(it.left, o.count)
			it.left, o.count = it.left-cut, o.count-cut
			if len(o.views) > 0 {
				counted = counted || cut > 0
			} else {
				a.jobOf[o.task].left += cut
			}
		}
	}
	return counted
}

// retrace takes the round's steps again without the pods that got no node, and
// drops those that the rules then refuse. A spread over three zones that got no
// node in one must not keep all its pods in the other two.
func (a *attempt) retrace() {
	packed := map[*order]int{}
	for _, s := range a.steps {
		a.mark(s.task, s.cell, -s.pods)
		if _, seen := packed[s.order]; s.order != nil && !seen {
			packed[s.order], s.order.count = s.order.count, 0
		}
	}
	waiting := a.steps
	for before := -1; len(waiting) != before; {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, func(s step) bool {
			if s.order != nil && s.order.count == packed[s.order] || !a.admitsInto(s.stance, s.cell) {
				return false
			}
			a.mark(s.task, s.cell, s.pods)
			if s.order != nil {
				s.order.count += s.pods
			}
			return true
		})
	}
	for _, s := range waiting {
		a.jobOf[s.task].left += s.pods
		if s.host != nil {
			a.house(s.host, s.task, -s.pods)
		}
	}
}

func (a *attempt) admitsInto(s *stance, c *cell) bool {
	for i := range s.domainRules {
		r := &s.domainRules[i]
		if low, high := r.bounds(a.census); !a.within(r, c, low, high) {
			return false
		}
	}
	return true
}

// deal turns bins into hosts. It hands each item's pods round its bins one at
// a time, so that a workload's replicas share a node no more than they must.
func (a *attempt) deal(items []*item, bins []*bin) []*host {
	hosts := make([]*host, len(bins))
	for i, b := range bins {
		hosts[i] = a.newHost()
		hosts[i].purchase = b.purchase
		for _, t := range b.takes {
			t.item.shelves = append(t.item.shelves, shelf{hosts[i], t.count})
		}
	}
	for _, it := range items {
		queue := it.shelves
		for _, o := range it.orders {
			for left := o.count; left > 0; {
				s := queue[0]
				pods := min(s.free, max(left/len(queue), 1))
				a.house(s.host, o.task, pods)
				if s.host.set == nil {
					s.host.set = it.offers
				}
				s.host.set = a.intersect(s.host.set, it.offers)
				left, s.free, queue = left-pods, s.free-pods, queue[1:]
				if s.free > 0 {
					queue = append(queue, s)
				}
			}
		}
	}
	return hosts
}
