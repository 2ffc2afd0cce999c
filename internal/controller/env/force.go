package env

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// RetireNow is Retire with a deadline of now, so that the drain waits for no
// pod. It also hurries a claim that is already draining.
func (e *Env) RetireNow(ctx context.Context, claim *karpv1.NodeClaim, reason string) error {
	// The deadline comes second. Left on a claim that lives on, it would make a
	// later, voluntary drain pass over PodDisruptionBudgets.
	if err := e.Retire(ctx, claim, reason); err != nil || e.Overdue(claim) {
		return err
	}
	stamped := claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&stamped.ObjectMeta, karpv1.AnnotationTerminationTimestamp, e.Clock.Now().UTC().Format(time.RFC3339))
	err := e.Client.Patch(ctx, stamped, client.MergeFrom(claim))
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("setting the deadline of NodeClaim %s: %w", claim.Name, err)
	}
	e.State.Set(stamped)
	return nil
}

// Overdue reports whether the claim is being deleted and its deadline has come.
func (e *Env) Overdue(claim *karpv1.NodeClaim) bool {
	deadline, err := time.Parse(time.RFC3339, claim.Annotations[karpv1.AnnotationTerminationTimestamp])
	return kube.Deleting(claim) && err == nil && !deadline.After(e.Clock.Now())
}

// Freshest returns State's version of a cached claim, which shows at once that
// we have retired it.
func (e *Env) Freshest(claim *karpv1.NodeClaim) *karpv1.NodeClaim {
	if known := e.State.NodeOfClaim(claim.Name); known != nil && known.Claim != nil && known.Claim.UID == claim.UID {
		return known.Claim
	}
	return claim
}
