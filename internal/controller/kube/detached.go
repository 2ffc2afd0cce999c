package kube

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Detached runs each reconciliation on a goroutine of its own, for a
// controller with many workers. They take turns, so each would otherwise keep
// a stack deep enough for an AWS call.
func Detached(reconciler reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer func() {
				// Handed to the worker, which logs it, counts it and lives on.
				if cause := recover(); cause != nil {
					err = panicked{fmt.Errorf("%v\n%s", cause, debug.Stack())}
				}
			}()
			result, err = reconciler.Reconcile(ctx, request)
		}()
		<-done
		if cause, ok := errors.AsType[panicked](err); ok {
			panic(cause)
		}
		return result, err
	})
}

type panicked struct{ error }
