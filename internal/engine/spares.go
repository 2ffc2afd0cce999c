package engine

import (
	"maps"
	"slices"
)

// spares are the other reservations that a reserved node may fall back on, since
// anybody in the account can fill the planned one first. Each gives up a place
// that the plan has left over, so that no launch can take another's.
func (a *attempt) spares(q optionQuery) (spares []*offer) {
	if q.chosen.grade != gradeReserved {
		return nil
	}
	listed := map[string]bool{q.chosen.offering.Reservation: true}
	for i := range q.set.members.between(q.chosen.template.start, q.chosen.template.end) {
		o := &a.offers[i]
		if o.grade != gradeReserved || len(listed) == maxOptions {
			break
		}
		if id := o.offering.Reservation; !listed[id] && o.offering.Available && q.holds(o) && a.stock.reservationLeft(o) > 0 {
			listed[id] = true
			a.stock.drawn[id]++
			spares = append(spares, o)
		}
	}
	return spares
}

// pinTo admits the offerings of some offers, by capacity type, zone and the labels of the first.
func pinTo(first *offer, others ...*offer) Requirements {
	keys := append([]string{LabelCapacityType, LabelZone}, slices.Sorted(maps.Keys(first.offering.Labels))...)
	pin := make(Requirements, len(keys))
	for i, key := range keys {
		own, _ := first.shape.Label(first.offering, key)
		pin[i] = Requirement{Key: key, Operator: In, Values: []string{own}}
		for _, o := range others {
			if value, present := o.shape.Label(o.offering, key); present && !slices.Contains(pin[i].Values, value) {
				pin[i].Values = append(pin[i].Values, value)
			}
		}
	}
	return pin
}
