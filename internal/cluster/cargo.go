package cluster

import "github.com/dovetail/dovetail/internal/engine"

// cargo is what would have to move if a node went. It lasts as long as the
// node's view, so a review walks only the pods of nodes that have changed.
type cargo struct {
	pods []engine.Group
	// members is parallel to pods.
	members   [][]Pods
	refused   []Refusal
	evictions float64
}

func (s *State) cargoOf(node *Node) *cargo {
	if node.cargo == nil {
		var pods Snapshot
		pods.addPending(s.movable(node))
		node.cargo = &cargo{pods.Pending, pods.Members, pods.Skipped, evictions(node)}
	}
	return node.cargo
}
