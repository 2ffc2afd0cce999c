package metrics

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/transport"
)

// KubeRequests registers the Kubernetes client's series, and returns the wrapper that feeds them.
func KubeRequests(registry prometheus.Registerer) transport.WrapperFunc {
	f := &factory{registry: registry}
	total := f.counter("client_go_request_total", "Requests to the API server.", "code", "method")
	duration := f.histogram("client_go_request_duration_seconds", "Time until the API server answers a request other than a watch.",
		prometheus.ExponentialBuckets(0.001, 1.5, 20), "verb", "group", "version", "kind", "subresource")
	return func(next http.RoundTripper) http.RoundTripper { return &kubeRequests{next, total, duration} }
}

type kubeRequests struct {
	next     http.RoundTripper
	total    *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

// WrappedRoundTripper lets client-go reach the connections, to close them.
func (k *kubeRequests) WrappedRoundTripper() http.RoundTripper { return k.next }

func (k *kubeRequests) RoundTrip(request *http.Request) (*http.Response, error) {
	start, code := time.Now(), "<error>"
	response, err := k.next.RoundTrip(request)
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	k.total.WithLabelValues(code, request.Method).Inc()
	if values := describeRequest(request); values != nil {
		k.duration.WithLabelValues(values...).Observe(time.Since(start).Seconds())
	}
	return response, err
}

// describeRequest returns verb, group, version, resource and subresource, or nil for a watch or for discovery.
func describeRequest(request *http.Request) []string {
	path := request.URL.Path
	if before, core, found := strings.Cut(path, "/api/v1/"); found && !strings.Contains(before, "/apis/") {
		path = "/apis//v1/" + core
	}
	_, path, _ = strings.Cut(path, "/apis/")
	parts := strings.Split(path, "/")
	if len(parts) < 3 || request.URL.Query().Has("watch") {
		return nil
	}
	group, version, rest := parts[0], parts[1], parts[2:]
	if rest[0] == "namespaces" && len(rest) > 2 {
		rest = rest[2:]
	}
	rest = append(rest, "", "")
	verb := request.Method
	switch {
	case verb == http.MethodPost:
		verb = "CREATE"
	case verb == http.MethodPut:
		verb = "UPDATE"
	case verb == http.MethodGet && rest[1] == "":
		verb = "LIST"
	}
	return []string{verb, group, version, rest[0], rest[2]}
}
