package live

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/dovetail/dovetail/examples"
	"github.com/dovetail/dovetail/internal/sandbox"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// TestObservingBesideKarpenter gives the observer an administrator's rights, so that nothing but itself holds it back.
func TestObservingBesideKarpenter(t *testing.T) {
	c := newPeerCluster(t, sandbox.Options{BootDelay: time.Second})
	c.apply(examples.Pool, examples.Workload)
	c.kubectl(nil, "rollout", "status", "deployments", "--timeout", patience.String())
	c.kubectl(nil, "scale", "deployments", "--all", "--replicas=1")

	log, err := os.Create(filepath.Join(c.box.LogDir(), "observer.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	observer := exec.CommandContext(t.Context(), binary, "controller", "--observe")
	observer.Env = append(c.box.Env(), "KUBECONFIG="+c.kubeconfigThatFailsWrites(), "BIND_ADDRESS=127.0.0.1", "METRICS_PORT=0", "HEALTH_PROBE_PORT=0")
	observer.Stdout, observer.Stderr = log, log
	if err := observer.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = observer.Wait() }) // The test's context has killed it by then.
	awaitLog := func(text string) {
		c.await(func() string {
			if !strings.Contains(string(c.read(log.Name())), text) {
				return "the observer has not said " + text
			}
			return ""
		})
	}
	awaitLog("would remove")
	c.kubectl(nil, "scale", "deployments", "--all", "--replicas=30")
	awaitLog("would launch")
	c.kubectl(nil, "rollout", "status", "deployments", "--timeout", patience.String())

	reads := regexp.MustCompile(`(^|:)(Describe|Get|List)`)
	for _, call := range c.box.AWS.Calls() {
		if call.Caller == awssim.Admin && !reads.MatchString(call.Action) {
			t.Errorf("the observer called %s", call.Action)
		}
	}
}

// kubeconfigThatFailsWrites leads to the API server through a proxy at which any write fails the test.
func (c *cluster) kubeconfigThatFailsWrites() (path string) {
	server, err := url.Parse(c.box.Config.Host)
	if err != nil {
		c.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(server)
	if proxy.Transport, err = rest.TransportFor(c.box.Config); err != nil {
		c.Fatal(err)
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			c.Errorf("the observer sent %s %s", r.Method, r.URL)
		}
		proxy.ServeHTTP(w, r)
	}))
	c.Cleanup(front.Close)
	path = filepath.Join(c.TempDir(), "kubeconfig")
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: front.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, path)
	if err != nil {
		c.Fatal(err)
	}
	return path
}
