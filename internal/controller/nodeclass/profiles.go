package nodeclass

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

const profilePeriod = 30 * time.Minute

func (r *Reconciler) keepCollectingProfiles(ctx context.Context) error {
	for r.Sleep(ctx, profilePeriod) {
		if err := r.CollectProfiles(ctx); err != nil {
			r.Log.ErrorContext(ctx, "cleaning up instance profiles failed", "error", err)
		}
	}
	return nil
}

// CollectProfiles deletes the instance profiles that changes of role have left behind.
func (r *Reconciler) CollectProfiles(ctx context.Context) error {
	var classes awsv1.EC2NodeClassList
	if err := r.Client.List(ctx, &classes); err != nil {
		return fmt.Errorf("listing EC2NodeClasses: %w", err)
	}
	claims, err := kube.Claims(ctx, r.Client)
	if err != nil {
		return fmt.Errorf("listing NodeClaims: %w", err)
	}
	inUse := sets.New[string]()
	for i := range classes.Items {
		inUse.Insert(classes.Items[i].Status.InstanceProfile)
	}
	for _, claim := range claims {
		inUse.Insert(claim.Annotations[awsv1.AnnotationInstanceProfile])
	}
	return r.Cloud.CollectProfiles(ctx, inUse)
}
