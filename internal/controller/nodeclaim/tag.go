package nodeclaim

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// tag names a registered claim's instance after its node. EC2 allows few tag
// calls a second, so they have a queue of their own and delay nothing else.
func (l *Lifecycle) tag(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	claim, err := kube.Find[karpv1.NodeClaim](ctx, l.Client, request.NamespacedName)
	if claim == nil || !needsTags(claim) {
		return kube.Result(0, err)
	}
	if err := l.Cloud.Tag(ctx, claim); errors.Is(err, cloud.ErrNotFound) {
		return reconcile.Result{}, nil
	} else if errors.Is(err, cloud.ErrZoneShifted) {
		return kube.Result(cloud.ShiftPeriod, nil)
	} else if err != nil {
		return reconcile.Result{}, fmt.Errorf("tagging %s: %w", claim.Status.ProviderID, err)
	}
	tagged := claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&tagged.ObjectMeta, awsv1.AnnotationTagged, "true")
	metav1.SetMetaDataAnnotation(&tagged.ObjectMeta, awsv1.AnnotationClusterNameTagged, "true")
	return kube.Result(0, l.Client.Patch(ctx, tagged, client.MergeFrom(claim)))
}

func needsTags(claim *karpv1.NodeClaim) bool {
	tagged := claim.Annotations[awsv1.AnnotationTagged] == "true" && claim.Annotations[awsv1.AnnotationClusterNameTagged] == "true"
	return !tagged && claim.Status.NodeName != "" && claim.Spec.NodeClassRef.IsEC2NodeClass() && !kube.Deleting(claim)
}
