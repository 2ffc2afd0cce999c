// Package awstest runs tests against the AWS simulator, through the real SDK
// and under the standard IAM policy.
package awstest

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	clocktesting "k8s.io/utils/clock/testing"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/aws/sdk"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// Cluster is the name of the simulated cluster.
const Cluster = "sandbox"

// Account is a simulated AWS account whose time stands still until Clock moves it.
type Account struct {
	*awssim.Simulator
	Clock *clocktesting.FakeClock
	// EC2 may do anything.
	EC2 *ec2.Client

	t   *testing.T
	url string

	mu        sync.Mutex
	requests  []url.Values
	intercept func(url.Values, http.ResponseWriter) bool
}

// New starts an account in which, unless opts say otherwise, everything is immediate.
func New(t *testing.T, opts awssim.Options) *Account {
	t.Helper()
	a := &Account{t: t, Clock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second))}
	opts.ClusterEndpoint = "https://cluster.example.com"
	if opts.Delays == nil {
		opts.Delays = &awssim.Delays{}
	}
	if opts.Clock == nil {
		// Buckets would never refill.
		opts.Clock, opts.Unthrottled = a.Clock, true
	}
	var err error
	if a.Simulator, err = awssim.New(opts); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(a.serve))
	t.Cleanup(func() {
		a.Close()
		server.Close()
	})
	a.url = server.URL
	a.EC2 = ec2.NewFromConfig(a.Config(awssim.Admin))
	return a
}

func (a *Account) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if form, _ := url.ParseQuery(string(body)); form.Has("Action") {
		a.mu.Lock()
		a.requests = append(a.requests, form)
		intercept := a.intercept
		a.mu.Unlock()
		if intercept != nil && intercept(form, w) {
			return
		}
	}
	a.ServeHTTP(w, r)
}

// Intercept lets answer see each EC2 or IAM request first, and reply in the
// simulator's stead by returning true. Nil ends that.
func (a *Account) Intercept(answer func(url.Values, http.ResponseWriter) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercept = answer
}

// Requests returns the parameters of each EC2 or IAM request with that action, dry runs aside.
func (a *Account) Requests(action string) []url.Values {
	a.mu.Lock()
	defer a.mu.Unlock()
	var found []url.Values
	for _, form := range a.requests {
		if form.Get("Action") == action && !form.Has("DryRun") {
			found = append(found, form)
		}
	}
	return found
}

// Last returns the latest of Requests.
func (a *Account) Last(action string) url.Values {
	a.t.Helper()
	found := a.Requests(action)
	if len(found) == 0 {
		a.t.Fatalf("no %s request was made", action)
	}
	return found[len(found)-1]
}

// Config is that of a client which retries as often as the SDK does, but at once.
func (a *Account) Config(caller awssim.Caller) aws.Config {
	cfg := awssim.ClientConfig(a.url, caller)
	cfg.HTTPClient = sdk.SteadyClient{HTTPClient: awshttp.NewBuildableClient()}
	cfg.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff, o.RateLimiter = time.Nanosecond, ratelimit.None })
	}
	return cfg
}

// Options are those of a controller with its default settings.
func (a *Account) Options(claims cloud.Claims) cloud.Options {
	return cloud.Options{
		ClusterName: Cluster, ClusterCABundle: "Q0E=", ClusterDNS: "10.100.0.10",
		ReservedCapacity: true, VMMemoryOverhead: 0.075, Claims: claims, Clock: a.Clock, Log: a.Log(),
	}
}

// Log writes to the test's output.
func (a *Account) Log() *slog.Logger { return slog.New(slog.NewTextHandler(a.t.Output(), nil)) }

// Cloud connects as the controller.
func (a *Account) Cloud(opts cloud.Options) *cloud.Cloud {
	a.t.Helper()
	c, err := cloud.New(context.Background(), a.Config(awssim.Controller), opts)
	if err != nil {
		a.t.Fatal(err)
	}
	return c
}

// Add seeds resources, and returns them with their ids.
func (a *Account) Add(resources awssim.Resources) awssim.Resources {
	a.t.Helper()
	seeded, err := a.Seed(resources)
	if err != nil {
		a.t.Fatal(err)
	}
	return seeded
}

// Break injects a fault.
func (a *Account) Break(fault awssim.Fault) {
	a.t.Helper()
	if _, err := a.Inject(fault); err != nil {
		a.t.Fatal(err)
	}
}

// Class returns an unresolved AL2023 class that selects the account's own network and role.
func (a *Account) Class(name string) *awsv1.EC2NodeClass {
	discovery := map[string]string{"karpenter.sh/discovery": Cluster}
	return &awsv1.EC2NodeClass{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: uuid.NewUUID(), Generation: 1, CreationTimestamp: metav1.NewTime(a.Clock.Now())},
		Spec: awsv1.EC2NodeClassSpec{
			Role:                       a.NodeRole(),
			AMISelectorTerms:           []awsv1.AMISelectorTerm{{Alias: "al2023@latest"}},
			SubnetSelectorTerms:        []awsv1.SubnetSelectorTerm{{Tags: discovery}},
			SecurityGroupSelectorTerms: []awsv1.SecurityGroupSelectorTerm{{Tags: discovery}},
		},
	}
}
