package engine

import "slices"

// maxOptions is how many types fit in one EC2 fleet request.
const maxOptions = 60

// optionQuery asks what else a planned node could be launched as.
type optionQuery struct {
	chosen *offer
	set    *offerSet
	load   vector
	// allowance is the most capacity that the node may count against limits.
	allowance vector
	// markup, unless 0, is how many times the chosen price an option may cost.
	markup float64
	// spares are other reservations that the node may use.
	spares []*offer
}

func (q optionQuery) affords(o *offer) bool {
	return q.markup == 0 || o.offering.Price <= q.chosen.offering.Price*q.markup
}

func (q optionQuery) holds(o *offer) bool {
	return q.set.has(o) && q.load.fitsIn(o.room) && o.capacity.fitsIn(q.allowance) && q.affords(o)
}

// pins lists the requirements that a launch could carry, widest first. The
// last admits only the chosen offering of the chosen type, so it always works.
//
// The capacity type is always pinned: the plan was priced on it, and if it is
// sold out the pods are better off planned again.
func (m *market) pins(q optionQuery) []Requirements {
	offering := q.chosen.offering
	exact := pinTo(q.chosen)
	if q.chosen.grade == gradeReserved {
		return []Requirements{pinTo(q.chosen, q.spares...), exact}
	}
	zones := []string{offering.Zone}
	for i := range q.set.members.between(q.chosen.template.start, q.chosen.template.end) {
		o := &m.offers[i]
		if q.load.fitsIn(o.room) && !slices.Contains(zones, o.offering.Zone) &&
			o.offering.Available && o.offering.CapacityType == offering.CapacityType && q.affordsZone(m, o.offering.Zone) {
			zones = append(zones, o.offering.Zone)
		}
	}
	slices.Sort(zones)
	return []Requirements{{exact[0], {Key: LabelZone, Operator: In, Values: zones}}, exact}
}

// options lists one offer of each type that would do under pin, the chosen one
// first and then by price: up to limit of them, and past it those that
// minValues needs. It returns nil if pin would let the chosen type go wrong.
func (m *market) options(q optionQuery, pin Requirements, limit int) []*offer {
	if m.cheapestUnder(q, pin, q.chosen) == nil {
		return nil
	}
	options := []*offer{q.chosen}
	tally := newValueTally(q.chosen)
	for i := range q.set.members.between(q.chosen.template.start, q.chosen.template.end) {
		o := &m.offers[i]
		full := len(options) >= limit || o.grade > q.chosen.grade
		if full && tally.complete() {
			break
		}
		if o.shape == q.chosen.shape || !q.load.fitsIn(o.room) || !admits(pin, o) || m.cheapestUnder(q, pin, o) != o {
			continue
		}
		if needed := tally.add(o); needed || !full {
			options = append(options, o)
		}
	}
	return options
}

func admits(pin Requirements, o *offer) bool { return o.shape.Satisfies(o.offering, pin) }

// cheapestUnder returns the cheapest available offer of a type under pin. It
// returns nil unless all of the type's offers under pin would do, since EC2 picks among them.
func (m *market) cheapestUnder(q optionQuery, pin Requirements, ofType *offer) *offer {
	var cheapest *offer
	for o := range m.siblings(ofType) {
		if !admits(pin, o) {
			continue
		}
		if !q.holds(o) {
			return nil
		}
		if o.offering.Available && (cheapest == nil || o.index < cheapest.index) {
			cheapest = o
		}
	}
	return cheapest
}

// envelope is the most capacity that any of the options has.
func envelope(options []*offer) vector {
	most := slices.Clone(options[0].capacity)
	for _, o := range options[1:] {
		for d := range most {
			most[d] = max(most[d], o.capacity[d])
		}
	}
	return most
}

// valueTally collects the distinct values that types offer for each key with minValues.
type valueTally struct {
	wanted Requirements
	values [][]string
}

func newValueTally(first *offer) valueTally {
	t := valueTally{wanted: first.template.pool.minValues}
	t.values = make([][]string, len(t.wanted))
	t.add(first)
	return t
}

// add reports whether the type brought a value that was still missing. A label
// of offerings, such as the zone, counts wherever the type is sold.
func (t valueTally) add(o *offer) (needed bool) {
	for i, r := range t.wanted {
		for j := range o.shape.Offerings {
			value, present := o.shape.Label(&o.shape.Offerings[j], r.Key)
			if len(t.values[i]) < r.MinValues && present && r.Allows(value, true) && !slices.Contains(t.values[i], value) {
				t.values[i], needed = append(t.values[i], value), true
			}
			if _, shared := o.shape.Labels[r.Key]; shared {
				break
			}
		}
	}
	return needed
}

func (t valueTally) complete() bool {
	for i, r := range t.wanted {
		if len(t.values[i]) < r.MinValues {
			return false
		}
	}
	return true
}

// missedMinValues maps each key with too few values among the options to how many it has.
func missedMinValues(options []*offer) map[string]int {
	tally := newValueTally(options[0])
	for _, o := range options[1:] {
		tally.add(o)
	}
	if tally.complete() {
		return nil
	}
	missed := map[string]int{}
	for i, r := range tally.wanted {
		if len(tally.values[i]) < r.MinValues {
			missed[r.Key] = len(tally.values[i])
		}
	}
	return missed
}

// affordsZone reports whether the chosen type stays affordable if EC2 may launch it in a zone.
func (q optionQuery) affordsZone(m *market, zone string) bool {
	for o := range m.siblings(q.chosen) {
		if o.offering.Zone == zone && o.offering.CapacityType == q.chosen.offering.CapacityType && !q.affords(o) {
			return false
		}
	}
	return true
}
