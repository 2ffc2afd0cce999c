// Package kube is the plumbing that all reconcilers share: patches, events,
// indexes and trimmed caches.
package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Patch writes what changed from before to after, status aside, and does
// nothing if they are equal. It fails with a conflict if the object has changed
// since it was read. On success after holds the server's copy.
func Patch(ctx context.Context, c client.Client, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return c.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// PatchStatus is Patch for the status subresource.
func PatchStatus(ctx context.Context, c client.Client, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return c.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// Delete deletes the object unless it is gone, on its way out, or has been
// replaced by another of the same name.
func Delete(ctx context.Context, c client.Client, object client.Object) error {
	if Deleting(object) {
		return nil
	}
	uid := object.GetUID()
	return client.IgnoreNotFound(c.Delete(ctx, object, client.Preconditions{UID: &uid}))
}

// Deleting reports whether the object only waits for its finalizers.
func Deleting(object client.Object) bool {
	return !object.GetDeletionTimestamp().IsZero()
}

// Result ends a reconciliation that wants to run again after wait, or only on
// the next event if wait is 0. Reading a cache makes conflicts and vanished
// objects routine, so they are retried shortly without being logged.
func Result(wait time.Duration, err error) (reconcile.Result, error) {
	switch {
	case err == nil:
		return reconcile.Result{RequeueAfter: wait}, nil
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: 250 * time.Millisecond}, nil
	default:
		return reconcile.Result{}, err
	}
}
