// Package stamp writes the hash annotations by which claims drift from their
// NodePool or EC2NodeClass.
package stamp

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// Recipe names a pair of annotations, and the version of the hash that we compute.
type Recipe struct{ HashKey, VersionKey, Version string }

// Apply annotates an owner without writing it.
func (r Recipe) Apply(owner client.Object, hash string) {
	owner.SetAnnotations(labels.Merge(owner.GetAnnotations(), labels.Set{r.HashKey: hash, r.VersionKey: r.Version}))
}

// Migrate restamps the claims of an owner whose hash was computed another way,
// so that a new way of hashing drifts nothing. A claim that had already drifted
// keeps its old hash, and so stays drifted. Call it before Apply.
func (r Recipe) Migrate(ctx context.Context, c client.Client, owner client.Object, hash string, claims []*karpv1.NodeClaim) error {
	ownerHash, ownerVersion := owner.GetAnnotations()[r.HashKey], owner.GetAnnotations()[r.VersionKey]
	if ownerVersion == r.Version {
		return nil
	}
	for _, stored := range claims {
		oldHash, oldVersion := stored.Annotations[r.HashKey], stored.Annotations[r.VersionKey]
		if oldVersion == r.Version {
			continue
		}
		behindOwner := oldVersion != "" && oldVersion == ownerVersion && oldHash != ownerHash
		claim := stored.DeepCopy()
		if behindOwner || condition.Get(claim, karpv1.ConditionDrifted) != nil {
			r.Apply(claim, oldHash)
		} else {
			r.Apply(claim, hash)
		}
		if err := kube.Patch(ctx, c, stored, claim); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("restamping NodeClaim %s: %w", claim.Name, err)
		}
	}
	return nil
}
