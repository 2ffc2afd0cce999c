package nodeclaim

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// podEventSpacing keeps a busy node from rewriting its claim for every pod.
const podEventSpacing = 10 * time.Second

// Activity knows when each node last gained or lost a pod, ahead of the claim's
// lastPodEventTime. The zero value is ready for use.
type Activity struct {
	mu   sync.Mutex
	last map[string]time.Time
}

// isPodEvent reports whether a pod other than a daemon has bound, begun to
// terminate, finished or vanished. One of before and after may be nil.
func isPodEvent(before, after *corev1.Pod) bool {
	running := func(pod *corev1.Pod) bool {
		return pod != nil && pod.Spec.NodeName != "" && !cluster.IsDaemon(pod) && !kube.Deleting(pod) && !cluster.IsTerminal(pod)
	}
	return running(before) != running(after)
}

func (a *Activity) record(node string, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.last == nil {
		a.last = map[string]time.Time{}
	}
	a.last[node] = now
}

func (a *Activity) forget(node string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.last, node)
}

func (a *Activity) lastPodEvent(claim *karpv1.NodeClaim) time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	if seen := a.last[claim.Status.NodeName]; seen.After(claim.Status.LastPodEventTime.Time) {
		return seen
	}
	return claim.Status.LastPodEventTime.Time
}

// ConsolidatableAt returns when the claim's node will have been left alone for
// the pool's consolidateAfter, and false if it is never to be consolidated.
func (a *Activity) ConsolidatableAt(claim *karpv1.NodeClaim, pool *karpv1.NodePool) (time.Time, bool) {
	if pool == nil || pool.IsStatic() || !condition.IsTrue(claim, karpv1.ConditionInitialized) {
		return time.Time{}, false
	}
	quiet, ok := pool.Spec.Disruption.ConsolidateAfter.Value()
	since := a.lastPodEvent(claim)
	if since.IsZero() {
		since = condition.Get(claim, karpv1.ConditionInitialized).LastTransitionTime.Time
	}
	return since.Add(quiet), ok
}

// update brings lastPodEventTime and Consolidatable up to date. An event that
// comes too soon after the last is written later, not dropped.
func (a *Activity) update(m *machine) {
	written := m.claim.Status.LastPodEventTime.Time
	if seen := a.lastPodEvent(m.claim).Truncate(time.Second); seen.After(written) && m.reached(written.Add(podEventSpacing)) {
		m.claim.Status.LastPodEventTime = metav1.NewTime(seen)
	}
	if from, ever := a.ConsolidatableAt(m.claim, m.pool); ever && m.reached(from) {
		condition.SetTrue(m.claim, karpv1.ConditionConsolidatable, m.now)
	} else {
		condition.Clear(m.claim, karpv1.ConditionConsolidatable, m.now)
	}
}
