package metrics

import (
	"bufio"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

func TestPrometheusReadsAPageBack(t *testing.T) {
	const awkward = "a \"quoted\" back\\slash\nand a line"
	var text strings.Builder
	p := &page{out: bufio.NewWriter(&text)}
	p.gauge("empty", "Has no sample.")
	p.gauge("full", "Has two.")
	p.sample(1.5, labels{}.with("reason", awkward), "type", "")
	p.sample(1e21, nil)
	if err := p.out.Flush(); err != nil {
		t.Fatal(err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text.String()))
	if err != nil || len(families) != 1 {
		t.Fatalf("got %v from\n%s", err, &text)
	}
	samples := families["full"].GetMetric()
	if samples[0].GetLabel()[0].GetValue() != awkward || samples[0].GetGauge().GetValue() != 1.5 || samples[1].GetGauge().GetValue() != 1e21 {
		t.Errorf("got %v", samples)
	}
}

func TestAScrapeIsCompressedOnRequest(t *testing.T) {
	registry := prometheus.NewRegistry()
	New(registry)
	request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", "gzip")
	Handler(registry, nil).ServeHTTP(response, request)
	unzipped, err := gzip.NewReader(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(unzipped); err != nil || !strings.Contains(string(text), "karpenter_build_info{") || response.Header().Get("Content-Encoding") != "gzip" {
		t.Errorf("got %v, %v and\n%s", err, response.Header(), text)
	}
}

func TestDescribeRequest(t *testing.T) {
	for request, want := range map[string]string{
		"POST /api/v1/namespaces/default/pods/web/eviction":        "CREATE,,v1,pods,eviction",
		"GET /api/v1/namespaces":                                   "LIST,,v1,namespaces,",
		"GET /api/v1/namespaces/default":                           "GET,,v1,namespaces,",
		"PATCH /apis/karpenter.sh/v1/nodeclaims/a/status":          "PATCH,karpenter.sh,v1,nodeclaims,status",
		"PUT /apis/coordination.k8s.io/v1/namespaces/api/leases/a": "UPDATE,coordination.k8s.io,v1,leases,",
		"GET /behind/a/proxy/api/v1/nodes":                         "LIST,,v1,nodes,",
		"GET /api/v1/pods?watch=true":                              "",
		"GET /apis/apps/v1":                                        "",
		"GET /version":                                             "",
	} {
		method, target, _ := strings.Cut(request, " ")
		if got := strings.Join(describeRequest(httptest.NewRequest(method, target, nil)), ","); got != want {
			t.Errorf("%s is %q, want %q", request, got, want)
		}
	}
}
