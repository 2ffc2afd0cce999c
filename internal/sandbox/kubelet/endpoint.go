package kubelet

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubelet/pkg/cri/streaming/portforward"
)

const (
	followPeriod          = 200 * time.Millisecond
	streamIdleTimeout     = 4 * time.Hour
	streamCreationTimeout = 30 * time.Second
)

// serveEndpoint serves the kubelet API of all nodes until ctx ends.
func (s *Simulator) serveEndpoint(ctx context.Context) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", s.serveLogs)
	mux.HandleFunc("/portForward/{namespace}/{pod}", s.servePortForward)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "simulated nodes serve only logs and port-forward", http.StatusNotImplemented)
	})
	clientCAs := s.config.ClientCAs
	if clientCAs == nil { // Trust nobody, where nil would trust the system's roots.
		clientCAs = x509.NewCertPool()
	}
	server := &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: streamCreationTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		TLSConfig: &tls.Config{
			MinVersion:   tls.VersionTLS12,
			Certificates: []tls.Certificate{s.config.ServingCert},
			ClientAuth:   tls.RequireAndVerifyClientCert,
			ClientCAs:    clientCAs,
		},
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ServeTLS(s.listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		s.log.Error("the kubelet endpoint failed", "error", err)
	}
	_ = s.listener.Close()
}

// requestedPod returns the pod that a request names, or answers that there is none.
func (s *Simulator) requestedPod(w http.ResponseWriter, r *http.Request) *podRun {
	key := r.PathValue("namespace") + "/" + r.PathValue("pod")
	run := s.podRun(key)
	if run == nil {
		http.Error(w, fmt.Sprintf("pod %q does not run on this node", key), http.StatusNotFound)
	}
	return run
}

func (s *Simulator) serveLogs(w http.ResponseWriter, r *http.Request) {
	pod := s.requestedPod(w, r)
	if pod == nil {
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if pod.supervisor == nil || pod.supervisor.state().spec.Name != r.PathValue("container") {
		_, _ = io.WriteString(w, "This container is simulated: its command never ran.\n")
		return
	}
	query := r.URL.Query()
	number := func(name string) int64 {
		if n, err := strconv.ParseInt(query.Get(name), 10, 64); err == nil && n >= 0 {
			return n
		}
		return math.MaxInt64
	}
	run := pod.supervisor.run(query.Get("previous") == "true")
	if run == nil {
		http.Error(w, "the container has no such run", http.StatusBadRequest)
		return
	}
	file, err := openTail(run.LogPath(), number("tailLines"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer file.Close()

	content := &io.LimitedReader{R: file, N: number("limitBytes")}
	for following := query.Get("follow") == "true"; ; {
		if _, err := io.Copy(w, content); err != nil || !following || content.N == 0 {
			return
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-r.Context().Done():
			return
		case <-run.ended:
			following = false
		case <-time.After(followPeriod):
		}
	}
}

// openTail opens a file at the start of its last lines.
func openTail(path string, lines int64) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil || lines == math.MaxInt64 {
		return file, err
	}
	content, err := io.ReadAll(file)
	if err == nil {
		start := len(content)
		for ; lines > 0 && start > 0; lines-- {
			start = bytes.LastIndexByte(content[:start-1], '\n') + 1
		}
		_, err = file.Seek(int64(start), io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (s *Simulator) servePortForward(w http.ResponseWriter, r *http.Request) {
	pod := s.requestedPod(w, r)
	if pod == nil {
		return
	}
	options, err := portforward.NewV4Options(r)
	if err == nil && pod.supervisor == nil {
		err = errors.New("the pod is simulated: nothing listens on its ports")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	portforward.ServePortForward(w, r, pod.supervisor, r.PathValue("pod"), pod.uid, options,
		streamIdleTimeout, streamCreationTimeout, portforward.SupportedProtocols)
}

// PortForward connects a stream to a port of the running process.
func (s *supervisor) PortForward(ctx context.Context, _ string, _ types.UID, port int32, stream io.ReadWriteCloser) error {
	run := s.run(false)
	if run == nil || run.Address(port) == "" {
		return fmt.Errorf("nothing listens on port %d", port)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", run.Address(port))
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, stream)
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	}()
	_, err = io.Copy(stream, conn)
	return err
}
