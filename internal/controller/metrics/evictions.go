package metrics

import (
	"cmp"
	"maps"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/cluster"
)

// evictions counts evicted pods by why their node goes. A claim records that
// only for a voluntary disruption, so the other reasons are remembered here.
type evictions struct {
	drained, evicted *prometheus.CounterVec

	mu      sync.Mutex
	reasons map[types.UID]string
}

func newEvictions(f *factory) *evictions {
	return &evictions{
		drained: f.counter(prefix+"pods_drained_total", "Pods evicted, by the voluntary disruption that caused it.", "reason"),
		evicted: f.counter(own+"evictions_total", "Pods evicted, by why their node is removed.", "reason", "nodepool"),
		reasons: map[types.UID]string{},
	}
}

// Retiring notes why a claim is about to be deleted. The empty reason takes that back.
func (m *Metrics) Retiring(claim *karpv1.NodeClaim, reason string) {
	m.evictions.mu.Lock()
	defer m.evictions.mu.Unlock()
	m.evictions.reasons[claim.UID] = reason
}

// Evicted counts a pod of the node, which may be nil.
func (m *Metrics) Evicted(node *cluster.Node) {
	e := m.evictions
	var pool, voluntary, remembered string
	if node != nil && node.Claim != nil {
		e.mu.Lock()
		pool, remembered = node.Pool, e.reasons[node.Claim.UID]
		e.mu.Unlock()
		if condition.IsTrue(node.Claim, karpv1.ConditionDisruptionReason) {
			voluntary = condition.Get(node.Claim, karpv1.ConditionDisruptionReason).Reason
		}
	}
	e.drained.WithLabelValues(cmp.Or(voluntary, "Forceful Termination")).Inc()
	e.evicted.WithLabelValues(cmp.Or(remembered, strings.ToLower(voluntary), "deleted"), pool).Inc()
}

func (e *evictions) keep(claims sets.Set[types.UID]) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.reasons, func(claim types.UID, _ string) bool { return !claims.Has(claim) })
}
