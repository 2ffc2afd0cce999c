package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

// fakeRunner stands in an HTTP server for each process.
type fakeRunner struct {
	dir     string
	runs    int
	started chan *fakeProcess
}

type fakeProcess struct {
	server *httptest.Server
	log    string
	ready  atomic.Bool
	grace  atomic.Int64
	exit   chan int
}

func (r *fakeRunner) Runs(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Name, "real") }

func (r *fakeRunner) Start(context.Context, *corev1.Pod) (Process, error) {
	r.runs++
	p := &fakeProcess{log: fmt.Sprintf("%s/%d.log", r.dir, r.runs), exit: make(chan int, 1)}
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !p.ready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, "hello")
	}))
	r.started <- p
	return p, os.WriteFile(p.log, fmt.Appendf(nil, "starting\nrun %d\n", r.runs), 0o600)
}

func (p *fakeProcess) Wait() int {
	defer p.server.Close()
	return <-p.exit
}

func (p *fakeProcess) Stop(grace time.Duration) {
	p.grace.Store(int64(grace))
	p.exit <- 0
}

func (p *fakeProcess) Address(port int32) string {
	return map[int32]string{8080: p.server.Listener.Addr().String()}[port]
}

func (p *fakeProcess) LogPath() string { return p.log }

func (c *testCluster) testProcess(t *testing.T, runner *fakeRunner) {
	check(t, c.AddSystemNode(t.Context(), testMachine(t, "system", "c5.4xlarge")))
	c.join(t, "worker")
	c.createPod(t, "real-elsewhere", "worker", corev1.Container{Image: "app"})
	c.awaitPod(t, "real-elsewhere", isSettled)
	if len(runner.started) > 0 {
		t.Fatal("a process was started for a pod on an ordinary node")
	}

	c.createPod(t, "real", "system", corev1.Container{
		Image:          "app",
		Ports:          []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromString("http")}}},
	})
	c.awaitPod(t, "real", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && !isSettled(pod) })
	(<-runner.started).exit <- 1
	c.awaitPod(t, "real", func(pod *corev1.Pod) bool { return pod.Status.ContainerStatuses[0].RestartCount == 1 })
	second := <-runner.started
	second.ready.Store(true)
	c.awaitPod(t, "real", isSettled)

	pods := c.Kube.CoreV1().Pods("default")
	for want, options := range map[string]corev1.PodLogOptions{
		"starting\nrun 2\n": {},
		"run 1\n":           {Previous: true, TailLines: new(int64(1))},
		"start":             {Follow: true, LimitBytes: new(int64(5))},
	} {
		if got := must(pods.GetLogs("real", &options).DoRaw(t.Context()))(t); string(got) != want {
			t.Errorf("logs = %q, want %q", got, want)
		}
	}
	if got := c.getThroughPortForward(t, "real"); got != "hello" {
		t.Errorf("port-forward gave %q", got)
	}

	followed := must(pods.GetLogs("real", &corev1.PodLogOptions{Follow: true}).Stream(t.Context()))(t)
	defer followed.Close()
	check(t, os.WriteFile(second.log, []byte("starting\nrun 2\nbye\n"), 0o600))
	check(t, pods.Delete(t.Context(), "real", *metav1.NewDeleteOptions(17)))
	eventually(t, "the pod is gone", func() bool { return c.podIsGone(t, "real") })
	if grace := time.Duration(second.grace.Load()); grace != 17*time.Second {
		t.Errorf("the process was given %s to stop", grace)
	}
	if got := must(io.ReadAll(followed))(t); !strings.HasSuffix(string(got), "bye\n") {
		t.Errorf("followed logs = %q", got)
	}
}

func (c *testCluster) getThroughPortForward(t *testing.T, pod string) string {
	t.Helper()
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	check(t, err)
	url := c.Kube.CoreV1().RESTClient().Post().Namespace("default").Resource("pods").Name(pod).SubResource("portforward").URL()
	dialer := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder := must(portforward.NewOnAddresses(dialer, []string{"127.0.0.1"}, []string{":8080"}, t.Context().Done(), ready, nil, nil))(t)
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case <-ready:
	case err := <-failed:
		t.Fatal(err)
	}
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d", must(forwarder.GetPorts())(t)[0].Local))
	check(t, err)
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body))(t))
}

func (c *testCluster) testEndpointNeedsACertificate(t *testing.T) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.Config.CAData)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	response, err := client.Get("https://" + c.listener.Addr().String() + "/containerLogs/default/witness/main")
	if err == nil {
		response.Body.Close()
		t.Errorf("a client without a certificate got %s", response.Status)
	}
}
