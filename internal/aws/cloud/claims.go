package cloud

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/fleet"
)

// AnnotationLaunch records on a claim that EC2 is about to be called for it.
const AnnotationLaunch = fleet.AnnotationLaunch

// Claims is where launches are written down, to outlast the process.
type Claims = fleet.Claims

// LaunchID returns the id of the last call that was made for a claim, or "".
// An instance with the same LaunchID may be waiting for the claim to adopt it.
func LaunchID(claim *karpv1.NodeClaim) string { return fleet.LaunchID(claim) }

const annotateTries = 3

// KubeClaims keeps Claims in the API server.
type KubeClaims struct{ Client client.Client }

// Annotate leaves the given copy of the claim as it is.
func (k KubeClaims) Annotate(ctx context.Context, claim *karpv1.NodeClaim, annotations map[string]string) error {
	// The UID makes the patch fail on a successor of the same name.
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: claim.UID, Annotations: annotations}})
	if err != nil {
		return err
	}
	// If only the reply was lost, the claim would name a call that it is left out
	// of, and after a restart wait minutes for that call's instance.
	for range annotateTries {
		err = k.Client.Patch(ctx, &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}}, client.RawPatch(types.MergePatchType, patch))
		if client.IgnoreNotFound(err) == nil {
			break
		}
	}
	return err
}

// ProviderIDs returns the instances that claims hold.
func (k KubeClaims) ProviderIDs(ctx context.Context) (sets.Set[string], error) {
	var claims karpv1.NodeClaimList
	if err := k.Client.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	held := sets.New[string]()
	for i := range claims.Items {
		held.Insert(claims.Items[i].Status.ProviderID)
	}
	return held, nil
}
