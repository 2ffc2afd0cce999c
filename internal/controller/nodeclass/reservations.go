package nodeclass

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// followReservations drains the nodes of a capacity block that is about to end,
// and relabels those whose reservation has let them go.
func (r *Reconciler) followReservations(ctx context.Context, class *awsv1.EC2NodeClass, claims []*karpv1.NodeClaim) error {
	if !r.Cloud.UsesReservations() {
		return nil
	}
	// All at once, so that one call describes them.
	var group errgroup.Group
	for _, claim := range claims {
		if claim.Labels[karpv1.LabelCapacityType] != karpv1.CapacityTypeReserved || claim.Status.ProviderID == "" || kube.Deleting(claim) {
			continue
		}
		expiring := slices.ContainsFunc(class.Status.CapacityReservations, func(reservation awsv1.CapacityReservation) bool {
			return reservation.ID == claim.Labels[awsv1.LabelCapacityReservationID] && reservation.State == awsv1.CapacityReservationStateExpiring
		})
		group.Go(func() error {
			if expiring {
				return r.Retire(ctx, claim, "capacity_reservation_expired")
			}
			return r.demoteIfReleased(ctx, claim)
		})
	}
	return group.Wait()
}

func (r *Reconciler) demoteIfReleased(ctx context.Context, stored *karpv1.NodeClaim) error {
	instance, err := r.Cloud.Get(ctx, stored.Status.ProviderID)
	if errors.Is(err, cloud.ErrNotFound) {
		return nil
	}
	if err != nil || instance.Terminating() || instance.CapacityType != karpv1.CapacityTypeOnDemand {
		return err
	}
	// The claim goes last, as its label is what brings us back here after a failure.
	nodes, err := kube.NodesOf(ctx, r.Client, stored.Status.ProviderID)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if _, err := r.EditNode(ctx, node, func(node *corev1.Node) { demote(node.Labels) }); err != nil {
			return err
		}
	}
	claim := stored.DeepCopy()
	demote(claim.Labels)
	if err := kube.Patch(ctx, r.Client, stored, claim); err != nil {
		return fmt.Errorf("relabelling NodeClaim %s: %w", claim.Name, err)
	}
	r.Log.InfoContext(ctx, "instance left its capacity reservation", "nodeClaim", claim.Name, "reservation", stored.Labels[awsv1.LabelCapacityReservationID])
	return nil
}

func demote(labels map[string]string) {
	if labels[karpv1.LabelCapacityType] == karpv1.CapacityTypeReserved {
		labels[karpv1.LabelCapacityType] = karpv1.CapacityTypeOnDemand
	}
	delete(labels, awsv1.LabelCapacityReservationID)
	delete(labels, awsv1.LabelCapacityReservationType)
	delete(labels, awsv1.LabelCapacityReservationInterruptible)
}
