package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/engine"
)

// Hold is an obstacle, and the pod that it comes from, if any.
type Hold struct {
	*Obstacle
	Pod *corev1.Pod
}

// Holds lists all that keeps a node, where its verdict stops at the first.
func (r *Review) Holds(v Verdict) (holds []Hold) {
	if v.Obstacle == nil {
		return nil
	}
	add := func(obstacle *Obstacle, pod *corev1.Pod) {
		if obstacle != nil && !slices.ContainsFunc(holds, func(h Hold) bool { return h.Text == obstacle.Text }) {
			holds = append(holds, Hold{obstacle, pod})
		}
	}
	r.state.mu.Lock()
	defer r.state.mu.Unlock()
	if node, allowance := v.Node, r.Allowances[v.Node.Pool]; allowance != nil && node.Initialized {
		add(r.options.policyObstacle(node, allowance.Pool, v.Reason), nil)
		add(r.guard.protection(node, nil, v.Reason), nil)
		// The node's own annotation would hide those of its pods.
		bare := *node
		bare.Node = &corev1.Node{}
		for _, pod := range node.Pods {
			add(r.guard.protection(&bare, []*corev1.Pod{pod}, v.Reason), pod)
		}
		add(r.placementObstacle(node, allowance.Pool), nil)
		add(r.activityObstacle(node), nil)
		if v.Reason != engine.Drifted {
			add(r.unsettled(node), nil)
		}
	}
	add(v.Obstacle, nil)
	return holds
}

// Protection returns what keeps a pod from being evicted now, or nil.
func (s *State) Protection(pod *corev1.Pod) *Obstacle {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newGuard().protection(&Node{Node: &corev1.Node{}, Claim: &karpv1.NodeClaim{}}, []*corev1.Pod{pod}, engine.Empty)
}

// Size compares a node's type with the others of its pool. It returns nil if the pool launches nothing for pods.
func (r *Review) Size(node *Node) *engine.Sizing {
	at := slices.IndexFunc(r.snapshot.Pools, func(pool *engine.Pool) bool { return pool.Name == node.Pool })
	if at < 0 {
		return nil
	}
	var pods Snapshot
	r.state.mu.Lock()
	pods.addPending(r.state.movable(node))
	r.state.mu.Unlock()
	return new(engine.Size(&r.snapshot.Snapshot, r.snapshot.Pools[at], node.engine, pods.Pending))
}

// openingHorizon spans a monthly window.
const openingHorizon = 32 * 24 * time.Hour

// NextOpening returns the first minute from now in which a pool's budgets allow
// anything for the reason, and false if there is none within a month.
func NextOpening(pool *karpv1.NodePool, reason engine.Reason, now time.Time) (time.Time, bool) {
	opens := func(pool *karpv1.NodePool, at time.Time) bool {
		allowed, _ := pool.AllowedDisruptions(at, 1, karpv1.DisruptionReason(reason))
		return allowed > 0
	}
	standing := new(*pool)
	standing.Spec.Disruption.Budgets = slices.DeleteFunc(slices.Clone(pool.Spec.Disruption.Budgets), func(b karpv1.Budget) bool {
		_, err := b.IsActive(now)
		return b.Schedule != "" && err == nil
	})
	if !opens(standing, now) {
		return time.Time{}, false
	}
	for at := now; at.Sub(now) < openingHorizon; at = at.Truncate(time.Minute).Add(time.Minute) {
		if opens(pool, at) {
			return at, true
		}
	}
	return time.Time{}, false
}
