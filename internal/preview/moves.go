package preview

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/report"
)

// markDrifted does for the input's claims what the controller would once their
// pools were applied. Drift from a class takes the account to see, so there the
// claim's own condition stands.
func (c *Cluster) markDrifted() {
	stamped := map[string]*karpv1.NodePool{}
	for _, pool := range c.pools {
		pool = new(*pool)
		pool.Annotations = labels.Set{karpv1.AnnotationNodePoolHash: pool.Hash(), karpv1.AnnotationNodePoolHashVersion: karpv1.NodePoolHashVersion}
		stamped[pool.Name] = pool
	}
	for _, object := range c.verbatim {
		claim, isClaim := object.(*karpv1.NodeClaim)
		if !isClaim || claim.Status.ProviderID == "" || stamped[claim.Labels[karpv1.LabelNodePool]] == nil {
			continue
		}
		if reason := cluster.PoolDrift(stamped[claim.Labels[karpv1.LabelNodePool]], claim); reason != "" {
			claim = claim.DeepCopy()
			condition.Set(claim, karpv1.ConditionDrifted, metav1.ConditionTrue, reason, reason, c.Clock.Now())
			c.State.Set(claim)
		}
	}
}

// disrupt adds the moves that the controller would start now.
func (p *preview) disrupt(poolsGiven bool) {
	switch {
	case !p.hasClaims || len(p.nodes) == 0:
		return
	case !poolsGiven:
		p.note("No node is considered for removal, since the input has no NodePool to say which may go.")
		return
	case !slices.ContainsFunc(p.barePods, func(pod *corev1.Pod) bool { return p.nodes.Has(pod.Spec.NodeName) }):
		p.note("No node is considered for removal, since the input has none of their pods.")
		return
	}
	start := p.Clock.Now()
	review := p.State.Review(p.Catalogs, cluster.ReviewOptions{MinSaving: p.MinSaving, SpotToSpot: p.SpotToSpot, StaticPools: true})
	outcome := review.Decide(0)
	p.solving += p.Clock.Since(start)

	for _, move := range outcome.Moves {
		p.reportMove(move)
	}
	if len(outcome.NextInLine) > 0 {
		var names []string
		for _, node := range outcome.NextInLine {
			names = append(names, node.Name)
		}
		p.note("Next in line, once the disruption budgets allow: %s.", report.Few(names))
	}
	var kept []string
	for _, v := range slices.Concat(outcome.Stranded, review.Verdicts) {
		if v.Obstacle != nil && v.Obstacle.Kind != cluster.ByPolicy && (v.Obstacle.Kind != cluster.ByActivity || v.Reason == engine.Drifted) {
			kept = append(kept, fmt.Sprintf("%s (%s)", v.Node.Name, v.Obstacle.Text))
		}
	}
	if len(kept) > 0 {
		p.note("Cannot be removed now: %s.", report.Few(kept))
	}
}

func (p *preview) reportMove(move *cluster.Move) {
	var names []string
	for _, node := range move.Remove {
		names = append(names, node.Name)
		p.plan.Remove = append(p.plan.Remove, report.Removal{Node: node.Name, Reason: string(move.Reason)})
		p.plan.CostPerHour.After -= node.Price
	}
	for i := range move.Launches {
		p.reportLaunch(&move.Launches[i])
		p.plan.Launch[len(p.plan.Launch)-1].Replaces = names
	}
	for _, placement := range move.Placements {
		p.reportPlacement(placement)
	}
}
