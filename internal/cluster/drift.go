package cluster

import (
	"maps"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/catalog"
)

// PoolDrift returns the first way in which a launched claim differs from what
// its pool would launch now, or "". Hashes of different versions say nothing.
func PoolDrift(pool *karpv1.NodePool, claim *karpv1.NodeClaim) string {
	version := pool.Annotations[karpv1.AnnotationNodePoolHashVersion]
	want, have := pool.Annotations[karpv1.AnnotationNodePoolHash], claim.Annotations[karpv1.AnnotationNodePoolHash]
	switch {
	case version != "" && version == claim.Annotations[karpv1.AnnotationNodePoolHashVersion] && want != "" && have != "" && want != have:
		return karpv1.ReasonNodePoolDrifted
	case !catalog.Requirements(pool.Spec.Template.Spec.Requirements).Matches(withStableKeys(maps.Clone(claim.Labels))):
		return karpv1.ReasonRequirementsDrifted
	default:
		return ""
	}
}
