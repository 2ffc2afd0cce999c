// Package leader closes the gaps that a Lease leaves at a change of leader: the
// old one may not know yet, and the new one may not know what the old one did.
package leader

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// trustFor is the election's renew deadline. Others wait 15 s before they take
// the Lease, which leaves 5 s for a write that is on its way.
const trustFor = 10 * time.Second

// ErrFenced is the answer to a write by a process that may no longer lead.
var ErrFenced = errors.New("not sent, since another replica may hold the Lease")

// Fence lets writes to the API server through only while the Lease is known to
// be ours. The election alone allows a leader that wakes from a pause 10 s of
// attempts to renew, beside its successor.
//
// That also fences EC2: a launch needs a write first, and a termination follows
// from a deletion, which no successor undoes.
type Fence struct {
	clock clock.PassiveClock

	mu    sync.Mutex
	until time.Time
}

// NewFence returns a Fence that is closed until the Lease has been won through it.
func NewFence(clock clock.PassiveClock) *Fence { return &Fence{clock: clock} }

// Wrap is for rest.Config.Wrap, on the configuration that the election uses too.
func (f *Fence) Wrap(next http.RoundTripper) http.RoundTripper { return fenced{f, next} }

type fenced struct {
	*Fence
	next http.RoundTripper
}

// WrappedRoundTripper lets client-go cancel requests.
func (f fenced) WrappedRoundTripper() http.RoundTripper { return f.next }

func (f fenced) RoundTrip(request *http.Request) (*http.Response, error) {
	switch resource := namespacedResource(request.URL.Path); {
	case request.Method == http.MethodGet, resource == "events":
	case resource == "leases":
		return f.renew(request)
	case !f.open():
		if request.Body != nil {
			_ = request.Body.Close() // A RoundTripper must, and it was not read.
		}
		return nil, ErrFenced
	}
	return f.next.RoundTrip(request)
}

// renew counts from before the request, as its reply may have been long on the way.
func (f fenced) renew(request *http.Request) (*http.Response, error) {
	sent := f.clock.Now()
	response, err := f.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		f.until = sent.Add(trustFor)
	case http.StatusConflict, http.StatusNotFound:
		f.until = time.Time{}
	}
	return response, nil
}

func (f *Fence) open() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.clock.Now().Before(f.until)
}

// namespacedResource returns the resource in .../namespaces/NAME/RESOURCE/..., or "".
func namespacedResource(path string) string {
	_, rest, _ := strings.Cut(path, "/namespaces/")
	if parts := strings.Split(rest, "/"); len(parts) > 1 {
		return parts[1]
	}
	return ""
}
