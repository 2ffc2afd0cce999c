package envtest

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

// WithUnreadable is an API server that also stores the claim, with a request
// that the CRD accepts and no Go type can hold.
func WithUnreadable(live client.Reader, claim *karpv1.NodeClaim) client.Reader {
	return unreadable{live, claim}
}

type unreadable struct {
	client.Reader
	claim *karpv1.NodeClaim
}

func (u unreadable) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := u.Reader.List(ctx, list, options...)
	untyped, isUntyped := list.(*unstructured.UnstructuredList)
	if _, isClaims := list.(*karpv1.NodeClaimList); !isClaims && !isUntyped || err != nil {
		return err
	}
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(u.claim)
	if err := errors.Join(err, unstructured.SetNestedField(stored, "1e1.5", "spec", "resources", "requests", "cpu")); err != nil {
		return err
	}
	if !isUntyped {
		return runtime.DefaultUnstructuredConverter.FromUnstructured(stored, &karpv1.NodeClaim{})
	}
	untyped.Items = append(untyped.Items, unstructured.Unstructured{Object: stored})
	return nil
}
