// Package repair replaces nodes that have been unhealthy for too long.
package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/env"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

const (
	// unhealthyPercent of a pool, rounded up, may be unhealthy. More points to a
	// common cause, which new nodes would suffer from too.
	unhealthyPercent = 20
	recheckPeriod    = time.Minute
	blockedQuiet     = 15 * time.Minute
)

// symptom is a node condition that calls for repair once it has lasted.
type symptom struct {
	condition corev1.NodeConditionType
	status    corev1.ConditionStatus
	tolerated time.Duration
	// label names the condition in metrics.
	label string
}

// The kubelet reports Ready, and the EKS node monitoring agent the others.
var symptoms = []symptom{
	{corev1.NodeReady, corev1.ConditionFalse, 30 * time.Minute, "ready"},
	{corev1.NodeReady, corev1.ConditionUnknown, 30 * time.Minute, "ready"},
	{"AcceleratedHardwareReady", corev1.ConditionFalse, 10 * time.Minute, "accelerated_hardware_ready"},
	{"ContainerRuntimeReady", corev1.ConditionFalse, 30 * time.Minute, "container_runtime_ready"},
	{"KernelReady", corev1.ConditionFalse, 30 * time.Minute, "kernel_ready"},
	{"NetworkingReady", corev1.ConditionFalse, 30 * time.Minute, "networking_ready"},
	{"StorageReady", corev1.ConditionFalse, 30 * time.Minute, "storage_ready"},
}

// diagnose returns the node's symptom that is due first, or nil.
func diagnose(node *corev1.Node) (first *symptom, due time.Time) {
	for _, c := range node.Status.Conditions {
		i := slices.IndexFunc(symptoms, func(s symptom) bool { return s.condition == c.Type && s.status == c.Status })
		// A condition that does not say since when cannot be known to have lasted.
		if i < 0 || c.LastTransitionTime.IsZero() {
			continue
		}
		if at := c.LastTransitionTime.Add(symptoms[i].tolerated); first == nil || at.Before(due) {
			first, due = &symptoms[i], at
		}
	}
	return first, due
}

func isUnhealthy(node *corev1.Node) bool {
	found, _ := diagnose(node)
	return found != nil
}

// Reconciler reconciles unhealthy Nodes.
type Reconciler struct{ *env.Env }

// Setup runs the reconciler under mgr.
func (r *Reconciler) Setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("node.health").WithOptions(controller.Options{MaxConcurrentReconciles: 10}).
		WatchesRawSource(source.Kind(mgr.GetCache(), &corev1.Node{},
			&handler.TypedEnqueueRequestForObject[*corev1.Node]{}, predicate.NewTypedPredicateFuncs(isUnhealthy))).
		Complete(r)
}

// Reconcile removes the node, without regard for budgets or pods, once it is due.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	node, err := kube.Find[corev1.Node](ctx, r.Client, request.NamespacedName)
	if node == nil {
		return kube.Result(0, err)
	}
	found, due := diagnose(node)
	if found == nil {
		return reconcile.Result{}, nil
	}
	if wait := due.Sub(r.Clock.Now()); wait > 0 {
		return kube.Result(wait, nil)
	}
	claims, err := kube.Claims(ctx, r.Client, client.MatchingFields{kube.ByProviderID: node.Spec.ProviderID})
	if len(claims) != 1 || !claims[0].Spec.NodeClassRef.IsEC2NodeClass() {
		return kube.Result(0, err)
	}
	claim := r.Freshest(claims[0])
	if r.Overdue(claim) {
		return reconcile.Result{}, nil
	}

	pool := claim.Labels[karpv1.LabelNodePool]
	if hold := r.hold(pool); hold != "" {
		r.Events.Record(node, kube.Event{Warning: true, Reason: "NodeRepairBlocked", Message: hold, Quiet: blockedQuiet})
		return kube.Result(recheckPeriod, nil)
	}
	if err := r.RetireNow(ctx, claim, "unhealthy"); err != nil {
		return kube.Result(0, err)
	}
	if !kube.Deleting(claim) {
		r.Metrics.ClaimsRepaired.WithLabelValues(found.label, pool, claim.Labels[karpv1.LabelCapacityType], claim.Status.ImageID).Inc()
	}
	r.Events.Warning(node, "NodeRepair", fmt.Sprintf("Removing the node: %s has been %s for %.0f minutes", found.condition, found.status, found.tolerated.Minutes()))
	return reconcile.Result{}, nil
}

// hold says why no node of the pool may be repaired, or returns "". A node
// without a pool goes by the whole cluster.
func (r *Reconciler) hold(pool string) string {
	total, unhealthy := 0, 0
	for _, member := range r.State.Nodes() {
		if member.Node == nil || pool != "" && member.Pool != pool {
			continue
		}
		total++
		if isUnhealthy(member.Node) {
			unhealthy++
		}
	}
	if unhealthy <= (total*unhealthyPercent+99)/100 {
		return ""
	}
	scope := "the cluster"
	if pool != "" {
		scope = "NodePool " + pool
	}
	return fmt.Sprintf("Not replaced while more than %d%% of the nodes of %s are unhealthy", unhealthyPercent, scope)
}
