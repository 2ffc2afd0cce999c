package engine

// roster numbers the pods on a snapshot's nodes. A large cluster has ten groups
// for each Pod, and following every one to its Pod would be most of the work.
type roster struct {
	pods    []*Pod
	numbers map[*Pod]int32
	// onNode lists each node's groups, by the pod's number.
	onNode [][]lodging
}

// lodging is replicas of one pod on one node. Of the two, index is the one that its list does not stand for.
type lodging struct{ index, count int32 }

// newRoster makes room for so many pods at first.
func newRoster(nodes []*Node, expected int) *roster {
	groups := 0
	for _, node := range nodes {
		groups += len(node.Pods)
	}
	r := &roster{numbers: make(map[*Pod]int32, min(expected, groups)), onNode: make([][]lodging, len(nodes))}
	all := make([]lodging, 0, groups)
	for i, node := range nodes {
		start := len(all)
		for _, group := range node.Pods {
			number, known := r.numbers[group.Pod]
			if !known {
				number = int32(len(r.pods))
				r.numbers[group.Pod], r.pods = number, append(r.pods, group.Pod)
			}
			all = append(all, lodging{number, int32(group.Count)})
		}
		r.onNode[i] = all[start:]
	}
	return r
}

// byPod lists each pod's groups, by the node's index.
func (r *roster) byPod() [][]lodging {
	sizes, groups := make([]int32, len(r.pods)), 0
	for _, lodgings := range r.onNode {
		for _, l := range lodgings {
			sizes[l.index]++
		}
		groups += len(lodgings)
	}
	homes, all := make([][]lodging, len(r.pods)), make([]lodging, groups)
	for pod, size := range sizes {
		homes[pod], all = all[:0:size], all[size:]
	}
	for node, lodgings := range r.onNode {
		for _, l := range lodgings {
			homes[l.index] = append(homes[l.index], lodging{int32(node), l.count})
		}
	}
	return homes
}
