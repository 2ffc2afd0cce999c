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
	// tasks are largest first, with those that follow other pods last.
	tasks []*task
	pods  int

	census     census
	hostCounts []map[int32]int32
	rooms      []vector
	// openNodes are the nodes with room for some pod: initialized ones first, and then the fullest.
	openNodes  []int32
	softTaints []Taint
	partitions memo[[]*cell]
}

func newProblem(snapshot *Snapshot) *problem {
	p := &problem{market: newMarket(snapshot), snapshot: snapshot, partitions: memo[[]*cell]{}}
	p.topology = newTopology(p.market)
	preferences := !snapshot.IgnorePreferences

	var heldByTask [][]*counter
	for i, group := range snapshot.Pending {
		if group.Count > 0 {
			t := &task{group: i, pod: group.Pod, count: group.Count, need: p.dimensions.need(group.Pod)}
			var held []*counter
			t.rules, held = p.topology.topologyRules(group.Pod, preferences)
			p.tasks, heldByTask = append(p.tasks, t), append(heldByTask, held)
			p.pods += group.Count
		}
	}
	p.census, p.hostCounts = p.topology.takeCensus(p.registerRunningPods())
	p.listOpenNodes()
	p.listSoftTaints()
	for i, t := range p.tasks {
		p.compile(t, heldByTask[i], preferences)
	}
	slices.SortFunc(p.tasks, func(a, b *task) int {
		return cmp.Or(
			compareBools(a.strictest.follows, b.strictest.follows),
			slices.Compare(b.need, a.need),
			cmp.Compare(a.group, b.group),
		)
	})
	for i, t := range p.tasks {
		t.rank = i
	}
	return p
}

// registerRunningPods returns the counters that pods on nodes hold.
func (p *problem) registerRunningPods() map[*Pod][]*counter {
	held := map[*Pod][]*counter{}
	portsMatter := len(p.topology.ports) > 0
	for _, node := range p.nodes {
		for _, group := range node.Pods {
			pod := group.Pod
			if len(pod.AntiAffinity) == 0 && (!portsMatter || len(pod.HostPorts) == 0) {
				continue
			}
			if _, seen := held[pod]; !seen {
				held[pod] = append(p.topology.repellers(pod), p.topology.portCounters(pod)...)
			}
		}
	}
	return held
}

func (p *problem) listOpenNodes() {
	if len(p.tasks) == 0 {
		return
	}
	least := slices.Clone(p.tasks[0].need)
	for _, t := range p.tasks {
		for d := range least {
			least[d] = min(least[d], t.need[d])
		}
	}
	p.rooms = make([]vector, len(p.nodes))
	for i, node := range p.nodes {
		if node.Closed {
			continue
		}
		if p.rooms[i] = p.dimensions.room(node.Free, node.FreeAttachments); least.fitsIn(p.rooms[i]) {
			p.openNodes = append(p.openNodes, int32(i))
		}
	}
	slices.SortFunc(p.openNodes, func(a, b int32) int {
		return cmp.Or(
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
