package engine

import (
	"cmp"
	"slices"
)

// maxGrowthTries bounds how many new nodes are tried for a larger type before another is opened.
const maxGrowthTries = 32

// job is a task's progress in one attempt.
type job struct {
	*stance
	// group is the job's index in the plan's shares.
	group int
	// left counts the pods that are neither on a host nor queued for the packer.
	left int
	// moved is how the attempt has changed the task's running replicas.
	moved forecast
}

// method is how pods that fit no host get a new one.
type method uint8

const (
	// inBulk decides only their cell, and leaves the nodes to the packer.
	inBulk method = iota
	// oneByOne finds each pod's node at once. It packs worse but never has to be undone.
	oneByOne
)

// cursor remembers how far into a cell's hosts a job has found no room.
type cursor struct {
	node, planned int
	// exhausted is set once the cell can give the job no new node.
	exhausted bool
	order     *order
}

// place places as many of a job's pods as its stance allows, and reports whether there were any.
//
// Pods are taken in an order in which the kube-scheduler could admit them: each
// is checked against the counts that those before it left.
func (a *attempt) place(j *job, how method) bool {
	before := j.left
	a.scratchCursors = resized(a.scratchCursors, len(j.cells))
	cursors := a.scratchCursors
	for j.left > 0 {
		most := j.left
		if len(j.views) > 0 {
			most = 1
		}
		cells := a.admittingCells(j.stance)
		placed := a.placeOnHosts(j, cells, cursors, most)
		if placed == 0 {
			placed = a.placeOnNewNode(j, cells, cursors, most, how)
		}
		if placed == 0 {
			break
		}
		j.left -= placed
	}
	return j.left < before
}

// admittingCells lists the cells that the rules by domain let the next pod into, best first.
func (a *attempt) admittingCells(s *stance) []int {
	cells := a.scratchCells[:0]
	for i := range s.cells {
		cells = append(cells, i)
	}
	a.scratchCells = cells
	for i := range s.domainRules {
		r := &s.domainRules[i]
		low, high := r.bounds(a.census)
		cells = slices.DeleteFunc(cells, func(c int) bool { return !a.within(r, s.cells[c], low, high) })
	}
	if a.shuffle != nil {
		a.shuffle.Shuffle(len(cells), func(i, j int) { cells[i], cells[j] = cells[j], cells[i] })
		return cells
	}
	slices.SortStableFunc(cells, func(x, y int) int {
		fitX, fitY := s.fits[x], s.fits[y]
		if fitX == nil || fitY == nil {
			return compareBools(fitX == nil, fitY == nil)
		}
		return cmp.Or(
			cmp.Compare(fitY.template.pool.Weight, fitX.template.pool.Weight),
			cmp.Compare(a.crowding(s, x), a.crowding(s, y)),
			compareOffers(fitX, fitY),
		)
	})
	return cells
}

func (a *attempt) within(r *rule, c *cell, low, high int32) bool {
	domain := c.domains[r.view]
	if domain == absent {
		return r.kind == RuleAntiAffinity
	}
	count := a.census.of(r.counter)[domain]
	return low <= count && count <= high
}

// crowding is how many pods the spreads that count this one already have in a cell.
func (a *attempt) crowding(s *stance, cell int) (pods int32) {
	for _, m := range s.domainMarks {
		if domain := s.cells[cell].domains[m.view]; domain != absent && m.counter.view.only != nil {
			pods += a.census.of(m.counter)[domain]
		}
	}
	return pods
}

func (a *attempt) mark(t *task, c *cell, pods int) {
	for _, m := range t.domainMarks {
		a.census.add(m.counter, c.domains[m.view], pods)
	}
}

// commit counts pods in their cell, and notes the step in case it has to be taken back.
func (a *attempt) commit(s step) int {
	a.mark(s.task, s.cell, s.pods)
	if len(s.views) > 0 {
		a.steps = append(a.steps, s)
	}
	if s.host != nil {
		a.house(s.host, s.task, s.pods)
	}
	return s.pods
}

// placeOnHosts uses room that is there already: on the snapshot's nodes, and then on planned ones.
func (a *attempt) placeOnHosts(j *job, cells []int, cursors []cursor, most int) int {
	if a.unsteered && a.placeAsScheduler(j, cells, cursors) {
		return 1
	}
	for _, i := range cells {
		if h, pods := a.roomOnNode(j.stance, j.cells[i], &cursors[i], most); pods > 0 {
			return a.commit(step{stance: j.stance, cell: j.cells[i], host: h, pods: pods})
		}
	}
	for _, i := range cells {
		c, at := j.cells[i], &cursors[i]
		for ; at.planned < len(a.planned); at.planned++ {
			h := a.planned[at.planned]
			pods := min(j.need.timesIn(h.free), most)
			if pods == 0 || !c.offers.has(h.purchase.offer) || a.passesOver() {
				continue
			}
			if pods = a.welcomes(j.stance, h.counts, pods); pods > 0 && a.makeRoom(h, c, j.need, pods) {
				return a.commit(step{stance: j.stance, cell: c, host: h, pods: pods})
			}
		}
	}
	return 0
}

func (a *attempt) roomOnNode(s *stance, c *cell, at *cursor, most int) (*host, int) {
	for ; c.nodes != nil && at.node < len(a.destinations); at.node++ {
		if a.skipsStretch(at.node, s.need) {
			at.node += stretch - 1
			continue
		}
		node := a.destinations[at.node]
		if !c.hasNode(node) || a.passesOver() {
			continue
		}
		if pods := a.takes(node, s, most); pods > 0 {
			a.noteMoveIn(at.node)
			return a.existing(node), pods
		}
	}
	return nil, 0
}

// takes says how many pods a node of the snapshot can take, up to most.
func (a *attempt) takes(node int32, s *stance, most int) int {
	free := a.free(node)
	if !s.need.fitsIn(free) {
		return 0
	}
	// One pod fits, and dividing is slow.
	if most > 1 {
		most = min(most, s.need.timesIn(free))
	}
	return a.welcomes(s, a.countsOn(node), most)
}

// makeRoom readies a new node for more pods, with another type if need be.
func (a *attempt) makeRoom(h *host, c *cell, need vector, pods int) bool {
	set := c.offers
	if h.set != nil {
		set = a.intersect(h.set, set)
	}
	load := append(a.scratchLoad[:0], h.load...)
	load.add(need, pods)
	a.scratchLoad = load
	return a.refit(h, set, load)
}

func (a *attempt) placeOnNewNode(j *job, cells []int, cursors []cursor, most int, how method) int {
	for _, i := range cells {
		c, at := j.cells[i], &cursors[i]
		if j.fits[i] == nil || at.exhausted || a.noLaunches {
			continue
		}
		if how == inBulk {
			if at.order == nil {
				at.order = &order{stance: j.stance, cell: c}
				a.orders = append(a.orders, at.order)
			}
			at.order.count += most
			return a.commit(step{stance: j.stance, cell: c, order: at.order, pods: most})
		}
		h := a.grow(j.stance, c)
		if h == nil {
			h = a.open(j.stance, c)
		}
		if h != nil {
			at.planned = min(at.planned, slices.Index(a.planned, h))
			return a.commit(step{stance: j.stance, cell: c, host: h, pods: 1})
		}
		at.exhausted = true
	}
	return 0
}

// grow finds a planned node that a larger type would let take one more pod.
func (a *attempt) grow(s *stance, c *cell) *host {
	tries := 0
	for _, h := range slices.Backward(a.planned) {
		if a.welcomes(s, h.counts, 1) == 0 || a.passesOver() {
			continue
		}
		if a.makeRoom(h, c, s.need, 1) {
			return h
		}
		if tries++; tries == maxGrowthTries {
			break
		}
	}
	return nil
}

// open plans a node for one pod.
func (a *attempt) open(s *stance, c *cell) *host {
	h := a.newHost()
	if a.welcomes(s, nil, 1) == 0 || !a.makeRoom(h, c, s.need, 1) {
		return nil
	}
	a.planned = append(a.planned, h)
	return h
}
