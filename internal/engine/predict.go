package engine

import "math"

// likeliestNode picks the node that the kube-scheduler would, by its default
// scores for free and for balanced resources. An evicted pod's successor is
// bound before anyone can nominate a node for it, so a move that needs a
// tighter fit than this would not happen as planned.
func (a *attempt) likeliestNode(s *stance, cells []int, cursors []cursor) (best *cell, bestNode int32) {
	bestScore := math.Inf(-1)
	for _, i := range cells {
		c, at := s.cells[i], &cursors[i]
		if c.nodes == nil {
			continue
		}
		seen := 0
		for _, node := range a.destinations[at.node:] {
			if !c.hasNode(node) || a.takes(node, s, 1) == 0 {
				if seen == 0 {
					at.node++
				}
				continue
			}
			if score := a.schedulerScore(node, s.need); score > bestScore {
				best, bestNode, bestScore = c, node, score
			}
			if seen++; seen == nodesScored {
				break
			}
		}
	}
	return best, bestNode
}

// nodesScored is how many feasible nodes are compared. The kube-scheduler too stops early in a large cluster.
const nodesScored = 24

func (a *attempt) schedulerScore(node int32, need vector) float64 {
	free, size := a.free(node), a.sizes[node]
	cpu := float64(free[0]-need[0]) / size.cpu
	memory := float64(free[1]-need[1]) / size.memory
	// Half the sum less half the difference is the smaller.
	return min(cpu, memory)
}

type nodeSize struct{ cpu, memory float64 }

func sizeOf(node *Node) nodeSize {
	return nodeSize{float64(max(node.Allocatable[CPU], 1)), float64(max(node.Allocatable[Memory], 1))}
}
