package live

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/dovetail/dovetail/examples"
	"github.com/dovetail/dovetail/internal/sandbox"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

var churnFor = flag.Duration("churn", 0, "how long TestChurn watches the controller's process for growth; 0 skips it")

// holdings is what the controller holds when the cluster has no pods and no nodes.
type holdings struct{ heapMiB, goroutines, series float64 }

// TestChurn repeats a workload's life under new names: it scales, rolls, loses a node and goes.
func TestChurn(t *testing.T) {
	if *churnFor == 0 {
		t.Skip("-churn is not set")
	}
	needSandbox(t)
	startShared(t, sandbox.Options{BootDelay: time.Second, BootJitter: 3 * time.Second, InstantShutdown: true,
		ControllerEnv: map[string]string{"ENABLE_PROFILING": "true"}})
	c := newCluster(t)
	defer c.tidy()
	launched, pid := c.box.AWS.Watch(t.Context()), c.box.ControllerPID()
	c.apply(examples.Pool)

	var samples []holdings
	random := rand.New(rand.NewPCG(1, 1))
	for start := time.Now(); time.Since(start) < *churnFor; {
		c.churn(len(samples), random)
		samples = append(samples, c.holdings())
		t.Logf("after %s: %+v", time.Since(start).Round(time.Second), samples[len(samples)-1])
	}
	t.Logf("%d rounds launched %d instances", len(samples), countInstances(launched))
	if c.box.ControllerPID() != pid || len(samples) < 8 {
		t.Fatal("the controller was restarted, or -churn is too short for eight rounds")
	}

	// The first quarter is warm-up. After it only caches of bounded size still fill, and slowly.
	quarter := len(samples) / 4
	early, late := leastOf(samples[quarter:2*quarter]), leastOf(samples[len(samples)-quarter:])
	t.Logf("the second quarter held at least %+v, and the last %+v", early, late)
	if late.heapMiB > 1.05*early.heapMiB || late.goroutines > early.goroutines+5 || late.series > 1.1*early.series {
		t.Error("the controller has grown")
	}
}

func leastOf(samples []holdings) holdings {
	least := samples[0]
	for _, s := range samples {
		least = holdings{min(least.heapMiB, s.heapMiB), min(least.goroutines, s.goroutines), min(least.series, s.series)}
	}
	return least
}

func (c *cluster) churn(round int, random *rand.Rand) {
	namespace := fmt.Sprint("--namespace=round-", round)
	settle := func() { c.kubectl(nil, namespace, "rollout", "status", "deployments", "--timeout", patience.String()) }
	scale := func(replicas int) {
		c.kubectl(nil, namespace, "scale", "deployments", "--all", fmt.Sprint("--replicas=", replicas))
		settle()
	}
	c.kubectl(nil, "create", "namespace", fmt.Sprint("round-", round))
	c.kubectl(examples.Workload, namespace, "apply", "-f", "-")
	settle()
	scale(10 + random.IntN(10))
	ids := c.instanceIDs()
	victim := ids[random.IntN(len(ids))]
	c.inject(awssim.Fault{Kind: awssim.Maintenance, Instance: victim})
	c.kubectl(nil, namespace, "rollout", "restart", "deployments")
	settle()
	before := c.price()
	scale(2)
	c.await(func() string {
		if c.price() > 0.7*before || slices.Contains(c.instanceIDs(), victim) {
			return "the fleet has not shrunk"
		}
		return ""
	})
	c.kubectl(nil, "delete", "namespace", fmt.Sprint("round-", round), "--wait=false")
	c.awaitNoNodes()
}

func (c *cluster) holdings() (h holdings) {
	// Asking for a heap profile collects garbage. Pools empty at the second collection.
	for range 2 {
		c.fetch(strings.TrimSuffix(c.box.ControllerMetricsURL(), "/metrics") + "/debug/pprof/heap?gc=1")
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(c.fetch(c.box.ControllerMetricsURL())))
	if err != nil {
		c.Fatal(err)
	}
	for _, family := range families {
		h.series += float64(len(family.GetMetric()))
	}
	gauge := func(name string) float64 { return families[name].GetMetric()[0].GetGauge().GetValue() }
	h.heapMiB, h.goroutines = gauge("go_gc_heap_live_bytes")/(1<<20), gauge("go_goroutines")
	return h
}

func (c *cluster) fetch(url string) string {
	c.Helper()
	request, err := http.NewRequestWithContext(c.Context(), http.MethodGet, url, nil)
	if err != nil {
		c.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		c.Fatalf("%s answered %s: %v", url, response.Status, err)
	}
	return string(body)
}
