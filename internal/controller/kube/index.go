package kube

import (
	"context"
	"errors"
	"path"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

// The fields by which the cache can be listed.
const (
	ByNodeName   = "spec.nodeName"
	ByProviderID = "providerID"
	ByInstanceID = "instanceID"
)

// AddIndexes indexes pods and volume attachments ByNodeName, Nodes and NodeClaims
// ByProviderID, and NodeClaims ByInstanceID.
func AddIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		index(ctx, indexer, &corev1.Pod{}, ByNodeName, func(p *corev1.Pod) string { return p.Spec.NodeName }),
		index(ctx, indexer, &storagev1.VolumeAttachment{}, ByNodeName, func(a *storagev1.VolumeAttachment) string { return a.Spec.NodeName }),
		index(ctx, indexer, &corev1.Node{}, ByProviderID, func(n *corev1.Node) string { return n.Spec.ProviderID }),
		index(ctx, indexer, &karpv1.NodeClaim{}, ByProviderID, func(c *karpv1.NodeClaim) string { return c.Status.ProviderID }),
		index(ctx, indexer, &karpv1.NodeClaim{}, ByInstanceID, func(c *karpv1.NodeClaim) string {
			_, id := path.Split(c.Status.ProviderID)
			return id
		}),
	)
}

func index[T client.Object](ctx context.Context, indexer client.FieldIndexer, kind T, field string, value func(T) string) error {
	return indexer.IndexField(ctx, kind, field, func(object client.Object) []string {
		if typed, ok := object.(T); ok && value(typed) != "" {
			return []string{value(typed)}
		}
		return nil
	})
}

// Nomination is the node that an unbound pod is nominated to, or "".
func Nomination(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" {
		return ""
	}
	return pod.Status.NominatedNodeName
}

// PodsOn lists the pods that are bound to a node. They are read-only.
func PodsOn(ctx context.Context, reader client.Reader, node string) ([]*corev1.Pod, error) {
	var list corev1.PodList
	err := reader.List(ctx, &list, client.MatchingFields{ByNodeName: node}, client.UnsafeDisableDeepCopy)
	return pointers(list.Items), err
}

// NodesOf lists the Nodes of an instance. They are read-only.
func NodesOf(ctx context.Context, cache client.Reader, providerID string) ([]*corev1.Node, error) {
	var list corev1.NodeList
	err := cache.List(ctx, &list, client.MatchingFields{ByProviderID: providerID}, client.UnsafeDisableDeepCopy)
	return pointers(list.Items), err
}

// Claims lists NodeClaims. They are read-only.
func Claims(ctx context.Context, reader client.Reader, filters ...client.ListOption) ([]*karpv1.NodeClaim, error) {
	var list karpv1.NodeClaimList
	err := reader.List(ctx, &list, append([]client.ListOption{client.UnsafeDisableDeepCopy}, filters...)...)
	return pointers(list.Items), err
}

// Pools lists the NodePools that refer to an EC2NodeClass. They are read-only.
func Pools(ctx context.Context, reader client.Reader) ([]*karpv1.NodePool, error) {
	var list karpv1.NodePoolList
	err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy)
	var pools []*karpv1.NodePool
	for _, pool := range pointers(list.Items) {
		if pool.Spec.Template.Spec.NodeClassRef.IsEC2NodeClass() {
			pools = append(pools, pool)
		}
	}
	return pools, err
}

// Find returns the object with that key, read-only, or nil if there is none.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, key, object, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Named is the key of a cluster-scoped object.
func Named(name string) client.ObjectKey { return client.ObjectKey{Name: name} }

func pointers[T any](items []T) []*T {
	result := make([]*T, len(items))
	for i := range items {
		result[i] = &items[i]
	}
	return result
}
