package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

// outlinePage bounds the memory that untyped objects take.
const outlinePage = 250

// ClaimOutlines lists NodeClaims from the API server, with only their name,
// annotations, finalizers, class and provider ID. Unlike Claims, it does not
// fail on a claim whose other fields do not fit their Go types.
func ClaimOutlines(ctx context.Context, live client.Reader) ([]*karpv1.NodeClaim, error) {
	var claims []*karpv1.NodeClaim
	for next := ""; ; {
		var page unstructured.UnstructuredList
		page.SetGroupVersionKind(karpv1.GroupVersion.WithKind(karpv1.KindNodeClaim + "List"))
		if err := live.List(ctx, &page, client.Limit(outlinePage), client.Continue(next)); err != nil {
			return nil, err
		}
		for i := range page.Items {
			claims = append(claims, outline(&page.Items[i]))
		}
		if next = page.GetContinue(); next == "" {
			return claims, nil
		}
	}
}

func outline(stored *unstructured.Unstructured) *karpv1.NodeClaim {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(stored.Object, path...) // The schema makes it a string.
		return value
	}
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: stored.GetName(), Annotations: stored.GetAnnotations(), Finalizers: stored.GetFinalizers()}}
	class := &claim.Spec.NodeClassRef
	class.Group, class.Kind, class.Name = text("spec", "nodeClassRef", "group"), text("spec", "nodeClassRef", "kind"), text("spec", "nodeClassRef", "name")
	claim.Status.ProviderID = text("status", "providerID")
	return claim
}
