// Package overlay puts NodeOverlays into force, and reports on each whether it is.
package overlay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/api/karpenter/v1alpha1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/env"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// period catches conflicts over instance types that EC2 has added since.
const period = 6 * time.Hour

// Reconciler evaluates all overlays at once, since each may conflict with any other.
type Reconciler struct {
	*env.Env
	Cloud *cloud.Cloud
}

// Setup runs the reconciler under mgr.
func (r *Reconciler) Setup(mgr manager.Manager) error {
	everything := reconcile.Request{NamespacedName: kube.Named("overlays")}
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{everything} })
	onEdit := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).Named("nodeoverlay").
		Watches(&v1alpha1.NodeOverlay{}, all, onEdit).
		Watches(&karpv1.NodePool{}, all, onEdit).
		Watches(&awsv1.EC2NodeClass{}, all).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			queue.Add(everything)
			return nil
		})).
		Complete(r)
}

// Reconcile ignores which object has changed.
func (r *Reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list v1alpha1.NodeOverlayList
	if err := r.Client.List(ctx, &list); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing NodeOverlays: %w", err)
	}
	overlays := slices.DeleteFunc(list.Items, func(o v1alpha1.NodeOverlay) bool { return kube.Deleting(&o) })
	pools, err := r.pools(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	failures := r.Cloud.SetOverlays(overlays, pools)

	var errs []error
	for i := range overlays {
		after := overlays[i].DeepCopy()
		if failure, dropped := failures[after.Name]; dropped {
			condition.SetFalse(after, v1alpha1.ConditionValidationSucceeded, failure.Reason, failure.Message, r.Clock.Now())
		} else {
			condition.SetTrue(after, v1alpha1.ConditionValidationSucceeded, r.Clock.Now())
		}
		errs = append(errs, r.SaveStatus(ctx, &overlays[i], after))
	}
	return kube.Result(period, errors.Join(errs...))
}

// pools returns those whose class has been resolved far enough to have instance types.
func (r *Reconciler) pools(ctx context.Context) ([]cloud.PoolClass, error) {
	pools, err := kube.Pools(ctx, r.Client)
	if err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	var resolved []cloud.PoolClass
	for _, pool := range pools {
		class, err := kube.Find[awsv1.EC2NodeClass](ctx, r.Client, kube.Named(pool.Spec.Template.Spec.NodeClassRef.Name))
		if err != nil {
			return nil, fmt.Errorf("reading the class of NodePool %s: %w", pool.Name, err)
		}
		if class != nil && len(class.Status.AMIs) > 0 && len(class.Status.Subnets) > 0 {
			resolved = append(resolved, cloud.PoolClass{Pool: pool, Class: class})
		}
	}
	return resolved, nil
}
