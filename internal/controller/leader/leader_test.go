package leader

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
)

// server answers every request alike.
type server struct {
	status int
	delay  time.Duration
}

func (s *server) RoundTrip(*http.Request) (*http.Response, error) {
	time.Sleep(s.delay)
	return &http.Response{StatusCode: s.status, Body: http.NoBody}, nil
}

func TestWritesPassOnlyWhileTheLeaseIsFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &server{}
		transport := NewFence(clock.RealClock{}).Wrap(api)
		passes := func(method, path string) bool {
			response, err := transport.RoundTrip(httptest.NewRequest(method, path, nil))
			if err == nil {
				_ = response.Body.Close()
			}
			return !errors.Is(err, ErrFenced)
		}
		renew := func(answer server) {
			*api = answer
			if !passes(http.MethodPut, "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/lock") {
				t.Fatal("the election is fenced")
			}
			*api = server{status: http.StatusOK}
		}
		want := func(open bool, when string) {
			t.Helper()
			for _, path := range []string{"/apis/karpenter.sh/v1/nodeclaims", "/api/v1/namespaces/events/pods/leases/eviction"} {
				if passes(http.MethodPost, path) != open {
					t.Errorf("%s: a write to %s passes: %t", when, path, !open)
				}
			}
			if !passes(http.MethodGet, "/api/v1/nodes") || !passes(http.MethodPost, "/api/v1/namespaces/default/events") {
				t.Errorf("%s: a read or an event is fenced", when)
			}
		}

		want(false, "as a standby")
		renew(server{status: http.StatusOK})
		time.Sleep(trustFor - time.Second)
		renew(server{status: http.StatusInternalServerError})
		want(true, "after a failed renewal")
		time.Sleep(time.Second)
		want(false, "after a pause")
		renew(server{status: http.StatusOK, delay: trustFor})
		want(false, "after a late reply")
		renew(server{status: http.StatusOK})
		want(true, "after a renewal")
		renew(server{status: http.StatusConflict})
		want(false, "after another has written the Lease")
	})
}

// elected is a manager that has just won.
type elected struct {
	manager.Manager
	cache, live *envtest.World
}

func (e elected) GetLogger() klog.Logger      { return klog.Logger{} }
func (e elected) GetClient() client.Client    { return e.cache.Client }
func (e elected) GetAPIReader() client.Reader { return e.live.Client }
func (e elected) Add(runnable manager.Runnable) error {
	e.cache.Run(runnable.Start)
	return nil
}

func TestNewLeaderWaitsForItsCache(t *testing.T) {
	launch := func(w *envtest.World) {
		envtest.Edit(w, envtest.Claim("a"), func(c *karpv1.NodeClaim) { c.Status.ProviderID = envtest.ProviderID("launched") })
	}
	for name, c := range map[string]struct {
		meanwhile func(cache *envtest.World)
		took      time.Duration
	}{
		"until it shows the last change": {launch, lookEvery},
		"but not for ever":               {func(*envtest.World) {}, catchUpTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				world := func() *envtest.World {
					claim, node := envtest.Machine("a")
					return envtest.New(t, claim, node)
				}
				mgr := elected{cache: world(), live: world()}
				launch(mgr.live)
				var started atomic.Bool
				mgr.cache.Must(AfterCatchingUp(mgr).Add(manager.RunnableFunc(func(context.Context) error {
					started.Store(true)
					return nil
				})))
				time.Sleep(12 * time.Second)
				if started.Load() {
					t.Fatal("work has begun on a stale cache")
				}
				c.meanwhile(mgr.cache)
				time.Sleep(c.took)
				synctest.Wait()
				if !started.Load() {
					t.Error("work has not begun")
				}
			})
		})
	}
}
