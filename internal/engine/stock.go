package engine

import (
	"maps"
	"slices"
)

// stock is what runs out as nodes are planned: pool limits and reservations.
type stock struct {
	headroom []vector
	// drawn counts the instances planned into each reservation.
	drawn map[string]int
}

func newStock(m *market, heldReservations map[string]int) *stock {
	s := &stock{drawn: map[string]int{}}
	maps.Copy(s.drawn, heldReservations)
	for _, pool := range m.pools {
		s.headroom = append(s.headroom, pool.vector(pool.Headroom))
	}
	return s
}

func (s *stock) clone() *stock {
	c := &stock{drawn: maps.Clone(s.drawn)}
	for _, headroom := range s.headroom {
		c.headroom = append(c.headroom, slices.Clone(headroom))
	}
	return c
}

// purchase is an offer together with what buying it takes out of the stock.
type purchase struct {
	*offer
	// charge is at least the offer's capacity. It is more where minValues needs larger types.
	charge vector
	// pin is set where minValues was checked, and holds only under it.
	pin Requirements
}

// allows says how many times the purchase can be made.
func (s *stock) allows(p purchase) int {
	times := p.charge.timesIn(s.headroom[p.template.pool.index])
	if p.grade == gradeReserved {
		times = min(times, s.reservationLeft(p.offer))
	}
	return times
}

func (s *stock) reservationLeft(o *offer) int {
	return max(o.offering.Remaining-s.drawn[o.offering.Reservation], 0)
}

// take makes a purchase, or with a negative times undoes it.
func (s *stock) take(p purchase, times int) {
	s.headroom[p.template.pool.index].add(p.charge, -times)
	if p.grade == gradeReserved {
		s.drawn[p.offering.Reservation] += times
	}
}

// quote prices a node of offer o that holds load and must stay within set.
// It reports whether the stock allows it, and whether minValues then holds.
func (m *market) quote(s *stock, o *offer, set *offerSet, load vector) (p purchase, allowed, diverse bool) {
	p = purchase{offer: o, charge: o.capacity}
	if s.allows(p) == 0 {
		return p, false, false
	}
	pool := o.template.pool
	if pool.minValues == nil {
		return p, true, true
	}
	query := optionQuery{chosen: o, set: set, load: load, allowance: s.headroom[pool.index]}
	for _, pin := range m.pins(query) {
		if options := m.options(query, pin, 1); options != nil && missedMinValues(options) == nil {
			return purchase{offer: o, charge: envelope(options), pin: pin}, true, true
		}
	}
	return p, true, false
}

// bestPurchase finds the best node that holds load within set and the stock.
func (a *attempt) bestPurchase(set *offerSet, load vector) (best purchase, found bool) {
	var refused []*offer
	for _, o := range a.frontier(set) {
		if !load.fitsIn(o.room) || slices.ContainsFunc(refused, func(r *offer) bool { return sameDiversity(r, o) }) {
			continue
		}
		p, allowed, diverse := a.quote(a.stock, o, set, load)
		switch {
		case !allowed:
		case !diverse && !a.relaxMinValues:
			refused = append(refused, o)
		case !a.frugal:
			return p, true
		case !found || a.stock.scarcity(p) < a.stock.scarcity(best):
			best, found = p, true
		}
	}
	return best, found
}

// scarcity is the share of its pool's headroom that a purchase takes, summed over the limits.
func (s *stock) scarcity(p purchase) (share float64) {
	for d, headroom := range s.headroom[p.template.pool.index] {
		share += float64(p.charge[d]) / float64(max(headroom, 1))
	}
	return share
}

// sameDiversity reports whether launches of a and b would list the same types.
func sameDiversity(a, b *offer) bool {
	return a.template == b.template && a.grade != gradeReserved &&
		a.offering.CapacityType == b.offering.CapacityType && a.offering.Zone == b.offering.Zone
}

// keepScarcer adopts what another plan used up, but not what it would free: that plan may yet be called off.
func (s *stock) keepScarcer(other *stock) {
	for pool, headroom := range s.headroom {
		for d := range headroom {
			headroom[d] = min(headroom[d], other.headroom[pool][d])
		}
	}
	s.drawn = other.drawn
}
