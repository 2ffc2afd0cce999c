package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/engine"
)

// Remaining returns the move's nodes as they are now, less those that are gone or being deleted.
func (s *State) Remaining(move *Move) []*Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	return s.remaining(move)
}

func (s *State) remaining(move *Move) (nodes []*Node) {
	for _, node := range move.Remove {
		if m := node.machine; s.machines.Has(m) && !m.deleting() {
			nodes = append(nodes, m.view)
		}
	}
	return nodes
}

// Recheck plans a move afresh once its nodes are tainted. It returns the move
// to commit, or why there is none. Budgets are the caller's to keep by now.
func (s *State) Recheck(catalogs map[string]*engine.Catalog, options ReviewOptions, move *Move) (fresh *Move, objection string) {
	options.OnlyEmpty = move.Reason == engine.Empty
	r, objection := s.reviewAgain(catalogs, options, move)
	if objection != "" {
		return nil, objection
	}
	// Drift does not give way to pending pods, or a busy cluster would never roll.
	for _, c := range r.candidates {
		c.Node.Closed = move.Reason == engine.Drifted
		c.Node.Taints = slices.DeleteFunc(slices.Clone(c.Node.Taints), func(t engine.Taint) bool { return t.Key == karpv1.TaintKeyDisrupted })
	}
	r.makeWayForPending()
	if len(r.candidates) < len(r.Verdicts) {
		return nil, "pending pods need it"
	}

	switch {
	case move.Reason == engine.Empty:
		return move, ""
	case move.static:
		var outcome Outcome
		if r.replaceStatic(r.candidates, 1, &outcome); len(outcome.Moves) == 0 {
			return nil, "no replacement can be launched"
		}
		return outcome.Moves[0], ""
	}
	review, behind := r.engineReview(r.candidates)
	decided, holds := engine.Recheck(&r.snapshot.Snapshot, review)
	switch {
	case holds:
		return r.moveOf(&decided, behind), ""
	case move.Reason == engine.Drifted:
		return nil, "its pods would have no node"
	default:
		return nil, "it no longer saves enough"
	}
}

// reviewAgain judges only the move's nodes.
func (s *State) reviewAgain(catalogs map[string]*engine.Catalog, options ReviewOptions, move *Move) (r *Review, objection string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r = s.newReview(catalogs, options)
	r.rechecking = true
	for _, node := range s.remaining(move) {
		if !hasGround(node, move.Reason) {
			return nil, groundLost(move.Reason)
		}
		if obstacle := r.obstacle(node, move.Reason); obstacle != nil {
			return nil, obstacle.Text
		}
		r.addVerdict(Verdict{Node: node, Reason: move.Reason})
		c := r.candidates[len(r.candidates)-1]
		c.MinSaving = move.minSavings[slices.IndexFunc(move.Remove, func(n *Node) bool { return n.machine == node.machine })]
	}
	if len(r.candidates) == 0 {
		return nil, "it is gone"
	}
	r.flagDestinations()
	return r, ""
}

func groundLost(reason engine.Reason) string {
	switch reason {
	case engine.Empty:
		return "a pod has bound to it"
	case engine.Drifted:
		return "it is no longer drifted"
	default:
		return "its pods have left"
	}
}

// Objection is the last look at one node of a move. The pods should come from
// the API server: one that the state has yet to hear of is just what must not be missed.
func (s *State) Objection(options ReviewOptions, move *Move, node *Node, pods []*corev1.Pod) *Obstacle {
	s.mu.Lock()
	defer s.mu.Unlock()
	pool := s.pools[node.Pool]
	switch {
	case pool == nil:
		return &Obstacle{Kind: ByPolicy, Text: "it has no NodePool"}
	case move.Reason == engine.Drifted && !isDrifted(node), move.Reason == engine.Empty && slices.ContainsFunc(pods, IsMovable):
		return &Obstacle{Kind: ByActivity, Text: groundLost(move.Reason)}
	}
	if obstacle := options.policyObstacle(node, pool, move.Reason); obstacle != nil {
		return obstacle
	}
	return s.newGuard().protection(node, pods, move.Reason)
}

// Secure finds new room for the pods of a committed move that have lost theirs
// while the replacements started. It commits the decision, whose launches are
// the caller's to create and wait for, or says why the move is off.
func (s *State) Secure(catalogs map[string]*engine.Catalog, options ReviewOptions, move *Move) (decision *Decision, objection string) {
	snapshot := s.homeless(catalogs, move)
	if snapshot == nil {
		return &Decision{}, ""
	}
	if len(snapshot.Skipped) > 0 {
		return nil, "its pods would have no node: " + snapshot.Skipped[0].Reason
	}
	options.narrow(snapshot)
	plan := engine.Solve(&snapshot.Snapshot)
	switch {
	case len(plan.Unplaced) > 0:
		return nil, "its pods would have no node: " + plan.Unplaced[0].Reason()
	case move.Reason == engine.Underutilized && len(plan.Launches) > 0 && plan.Price() >= move.Saving:
		return nil, "other pods have taken the room that it needs"
	}
	move.Saving -= plan.Price()
	decision = snapshot.Decide(plan)
	decision.moving = true
	s.Commit(decision)
	return decision, ""
}

// homeless returns a snapshot in which those pods are pending and the move's nodes gone, or nil if there are none.
func (s *State) homeless(catalogs map[string]*engine.Catalog, move *Move) *Snapshot {
	if move.static {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	var entries []*entry
	for _, node := range s.remaining(move) {
		for _, e := range s.movable(node) {
			if IsImaginary(e.pod) {
				continue
			}
			if e.promise != nil && !e.promise.broken {
				e.promise.wave.lastBind = s.clock.Now()
				continue
			}
			s.release(e)
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		return nil
	}
	snapshot := s.snapshot(catalogs)
	views := snapshot.views
	snapshot.views, snapshot.Nodes, snapshot.Pending, snapshot.Members, snapshot.Skipped = nil, nil, nil, nil, nil
	for _, node := range views {
		if move.removes(node) {
			snapshot.refund(node)
			continue
		}
		if !node.Initialized {
			node = new(*node)
			node.engine = new(*node.engine)
			node.engine.Closed = true
		}
		snapshot.views, snapshot.Nodes = append(snapshot.views, node), append(snapshot.Nodes, node.engine)
	}
	snapshot.addPending(entries)
	return snapshot
}

// refund gives a node's share of the limits back to its pool.
func (s *Snapshot) refund(node *Node) {
	for _, pool := range s.Pools {
		if pool.Name == node.Pool && len(pool.Headroom) > 0 {
			pool.Headroom.Add(node.charge, 1)
		}
	}
}

// Release gives up the room that a move holds for the pods of nodes that stay after all.
func (s *State) Release(move *Move) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	for _, node := range s.remaining(move) {
		for e := range s.podsByNode[node.Name] {
			s.release(e)
		}
	}
}
