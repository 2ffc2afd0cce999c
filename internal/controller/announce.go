package controller

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/env"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// announcer has the leader record the changes that others make too: those to a
// Node's conditions, and the finalizers that leave a Node, claim or pool.
func announcer(e *env.Env, elected <-chan struct{}) observer {
	return func(before, after client.Object) {
		select {
		case <-elected:
		default:
			return
		}
		if !e.ConditionEvents {
			return
		}
		switch before.(type) {
		case *corev1.Node:
			e.Events.ConditionChanges(after, kube.Conditions(before), kube.Conditions(after))
		case *karpv1.NodeClaim, *karpv1.NodePool:
		default:
			return
		}
		for _, finalizer := range before.GetFinalizers() {
			if after == nil || !slices.Contains(after.GetFinalizers(), finalizer) {
				e.Events.Normal(before, "Finalized", "Finalized "+finalizer)
			}
		}
	}
}
