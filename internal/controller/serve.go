package controller

import (
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dovetail/dovetail/internal/controller/options"
)

func address(o *options.Options, port uint16) string {
	return net.JoinHostPort(o.BindAddress, strconv.Itoa(int(port)))
}

// serveMetrics stands in for the manager's own server, whose /metrics cannot be replaced.
func serveMetrics(mgr manager.Manager, o *options.Options, metrics http.Handler) error {
	mux := http.NewServeMux()
	mux.Handle("/metrics", metrics)
	if o.EnableProfiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	listener, err := net.Listen("tcp", address(o, o.MetricsPort))
	if err != nil {
		return fmt.Errorf("--metrics-port (METRICS_PORT): %w", err)
	}
	return mgr.Add(&manager.Server{
		Name: "metrics", Listener: listener, ShutdownTimeout: new(2 * time.Second),
		Server: &http.Server{Handler: mux, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 90 * time.Second},
	})
}
