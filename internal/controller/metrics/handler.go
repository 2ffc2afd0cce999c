package metrics

import (
	"bufio"
	"compress/gzip"
	"io"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
)

// Handler serves the registry's series, followed by the cluster's gauges unless cluster is nil.
func Handler(registry prometheus.Gatherer, cluster *Cluster) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		families, err := registry.Gather()
		if err != nil {
			http.Error(w, "gathering metrics: "+err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		var body io.Writer = w
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // Only a wrong level is an error.
			defer zipped.Close()
			body = zipped
		}
		// A write fails only once the scraper has left, so there is nobody to tell.
		out := bufio.NewWriterSize(body, 64<<10)
		for _, family := range families {
			_, _ = expfmt.MetricFamilyToText(out, family)
		}
		if cluster != nil {
			cluster.write(&page{out: out})
		}
		_ = out.Flush()
	})
}
