package nodeclass_test

import (
	"testing"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
)

func TestUnreadableClaimHoldsOnlyTheClassOfItsInstance(t *testing.T) {
	w := newWorld(t)
	class, other := w.settled(nil), w.settled(nil)
	claim, _ := envtest.Machine("unreadable")
	claim.Spec.NodeClassRef = karpv1.EC2NodeClassRef(class.Name)
	w.reconciler.Live = envtest.WithUnreadable(w.kube, claim)

	w.must(w.kube.Delete(w.ctx, class))
	w.must(w.kube.Delete(w.ctx, other))
	w.must(w.try(class))
	w.must(w.try(other))
	if w.gone(class) || !w.gone(other) {
		t.Fatalf("the claim's class is gone: %t, and the other: %t", w.gone(class), w.gone(other))
	}

	claim.Finalizers, claim.Status = nil, karpv1.NodeClaimStatus{}
	w.must(w.try(class))
	if !w.gone(class) {
		t.Error("the class waits for a claim that can never launch")
	}
}
