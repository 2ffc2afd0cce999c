package kube_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/dovetail/dovetail/internal/controller/kube"
)

func TestDetachedHandsBackResultsAndPanics(t *testing.T) {
	reconciler := kube.Detached(reconcile.Func(func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
		if request.Name == "bad" {
			panic("a bug")
		}
		return reconcile.Result{RequeueAfter: time.Second}, io.EOF
	}))
	if result, err := reconciler.Reconcile(t.Context(), reconcile.Request{}); result.RequeueAfter != time.Second || err == nil {
		t.Errorf("got %v, %v", result, err)
	}
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, "a bug") || !strings.Contains(cause, "detached_test.go") {
			t.Errorf("the worker recovered %s", cause)
		}
	}()
	_, err := reconciler.Reconcile(t.Context(), reconcile.Request{NamespacedName: kube.Named("bad")})
	t.Errorf("there was no panic, but %v", err)
}
