package engine

import "slices"

// stretch is how many destinations in a row share a vacancy.
const stretch = 64

// vacancy sums up the room on a stretch of destinations, so that a pod need not
// ask each of many full nodes. It lasts for one sweep, in which room only shrinks.
type vacancy struct {
	// roomiest are copies of the rooms that no other in the stretch contains.
	roomiest []vector
	// exact is cleared when a pod moves in. Until roomiest is taken again, it overstates.
	exact bool
}

// resetVacancies leaves a sweep of few jobs without any: taking them costs more than one look at each node.
func (a *attempt) resetVacancies() {
	const fewJobs = 32
	if a.vacancies = nil; len(a.jobs) > fewJobs {
		a.vacancies = make([]vacancy, len(a.destinations)/stretch)
	}
}

// skipsStretch reports whether a whole stretch begins at this destination in which no node has room for need.
func (a *attempt) skipsStretch(at int, need vector) bool {
	if at%stretch != 0 || at/stretch >= len(a.vacancies) {
		return false
	}
	v := &a.vacancies[at/stretch]
	if v.roomiest != nil && !slices.ContainsFunc(v.roomiest, need.fitsIn) {
		return true
	}
	if v.exact {
		return false
	}
	v.roomiest, v.exact = v.roomiest[:0], true
	for _, node := range slices.Backward(a.destinations[at : at+stretch]) {
		if free := a.free(node); !slices.ContainsFunc(v.roomiest, free.fitsIn) {
			v.roomiest = append(slices.DeleteFunc(v.roomiest, func(room vector) bool { return room.fitsIn(free) }), free)
		}
	}
	copies := make(vector, 0, len(v.roomiest)*len(need))
	for i, room := range v.roomiest {
		copies = append(copies, room...)
		v.roomiest[i] = copies[i*len(need):]
	}
	return !slices.ContainsFunc(v.roomiest, need.fitsIn)
}

func (a *attempt) noteMoveIn(at int) {
	if at/stretch < len(a.vacancies) {
		a.vacancies[at/stretch].exact = false
	}
}
