package controller

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/dovetail/dovetail/internal/controller/options"
)

func TestASignalEndsAControllerThatCannotReadTheCluster(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	mgr, feed, err := newManager(&rest.Config{Host: server.URL}, &options.Options{DisableLeaderElection: true}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	var synced atomic.Bool
	defer synced.Store(true) // Lets the manager go.
	feed.delivered = append(feed.delivered, synced.Load)

	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(200*time.Millisecond, cancel)
	done := make(chan error, 1)
	go func() { done <- (&process{mgr: mgr, feed: feed}).run(ctx) }()
	select {
	case err := <-done:
		if err != nil {
			t.Error(err)
		}
	case <-time.After(10 * time.Second):
		t.Error("the controller is still running")
	}
}

func TestClusterDNS(t *testing.T) {
	services := corev1.Resource("services")
	for name, c := range map[string]struct {
		address, want string
		answer        error
		fails         bool
	}{
		"present":   {address: "fd00::a", want: "fd00::a"},
		"headless":  {address: corev1.ClusterIPNone},
		"missing":   {answer: apierrors.NewNotFound(services, "kube-dns")},
		"forbidden": {answer: apierrors.NewForbidden(services, "kube-dns", nil)},
		"outage":    {answer: apierrors.NewServiceUnavailable("restarting"), fails: true},
	} {
		dns := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-dns"}, Spec: corev1.ServiceSpec{ClusterIP: c.address}}
		builder := fake.NewClientBuilder().WithObjects(dns)
		if c.answer != nil {
			builder.WithInterceptorFuncs(interceptor.Funcs{
				Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
					return c.answer
				},
			})
		}
		if got, err := clusterDNS(t.Context(), builder.Build(), slog.New(slog.DiscardHandler)); got != c.want || (err != nil) != c.fails {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
