package engine

import (
	"cmp"
	"slices"
)

// problem is a snapshot, compiled. Attempts share it and change only its caches.
type problem struct {
	*market
	snapshot *Snapshot
	topology *topology
	tasks    map[*Pod]*task

	census     census
	hostCounts []map[int32]int32
	rooms      []vector
	// openNodes are the nodes with room for some pod: those that stay first, then the initialized, then the fullest.
	openNodes  []int32
	softTaints []Taint
	partitions memo[[]*cell]

	// sizes are only for predicting the kube-scheduler.
	sizes []nodeSize
}

func newProblem(snapshot *Snapshot) *problem { return newWideProblem(snapshot, 0) }

// newWideProblem may launch with so many spare values of an open label. See labelWishes.
func newWideProblem(snapshot *Snapshot, spare int) *problem {
	p := &problem{market: newMarket(snapshot, spare), snapshot: snapshot, tasks: map[*Pod]*task{}, partitions: memo[[]*cell]{}}
	p.topology = newTopology(p.market)
	preferences := !snapshot.IgnorePreferences

	var tasks []*task
	var heldByTask [][]*counter
	for _, group := range snapshot.Pending {
		if p.tasks[group.Pod] == nil {
			t := &task{pod: group.Pod, need: p.dimensions.need(group.Pod)}
			var held []*counter
			t.rules, held = p.topology.topologyRules(group.Pod, preferences)
			p.tasks[group.Pod], tasks, heldByTask = t, append(tasks, t), append(heldByTask, held)
		}
	}
	p.topology.registerRunningPods()
	p.census = census{make([]int32, p.topology.domains), make([]int32, p.topology.counters)}
	p.hostCounts = make([]map[int32]int32, len(p.nodes))
	for i := range p.nodes {
		p.topology.countNode(p.census, i, 1, &p.hostCounts[i])
	}
	p.listOpenNodes(tasks)
	p.listSoftTaints()
	for i, t := range tasks {
		p.compile(t, heldByTask[i], preferences)
	}
	return p
}

func (p *problem) listOpenNodes(tasks []*task) {
	least := p.dimensions.zero()
	for i, t := range tasks {
		for d, amount := range t.need {
			if i == 0 || amount < least[d] {
				least[d] = amount
			}
		}
	}
	p.rooms = make([]vector, len(p.nodes))
	for i, node := range p.nodes {
		p.rooms[i] = p.dimensions.room(node.Free, node.FreeAttachments)
		if !node.Closed && least.fitsIn(p.rooms[i]) {
			p.openNodes = append(p.openNodes, int32(i))
		}
	}
	slices.SortFunc(p.openNodes, func(a, b int32) int {
		return cmp.Or(
			compareBools(p.nodes[a].Leaving, p.nodes[b].Leaving),
			compareBools(p.nodes[a].Starting, p.nodes[b].Starting),
			slices.Compare(p.rooms[a], p.rooms[b]),
			cmp.Compare(a, b),
		)
	})
}

func (p *problem) listSoftTaints() {
	note := func(taints []Taint) {
		for _, taint := range taints {
			if taint.Effect == PreferNoSchedule && !slices.Contains(p.softTaints, taint) {
				p.softTaints = append(p.softTaints, taint)
			}
		}
	}
	for _, pool := range p.pools {
		note(pool.Taints)
	}
	for _, i := range p.openNodes {
		note(p.nodes[i].Taints)
	}
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
