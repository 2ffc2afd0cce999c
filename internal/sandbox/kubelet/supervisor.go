package kubelet

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// minimumGrace is what a kubelet grants even to a pod deleted by force.
	minimumGrace = 2 * time.Second
	// eagerProbePeriod applies while a process is not ready, to keep rollouts short.
	eagerProbePeriod = 200 * time.Millisecond
	exitStartError   = 128
)

// supervisor keeps one container running as a Runner's process.
type supervisor struct {
	runner  Runner
	changed func()
	log     *slog.Logger

	mu        sync.Mutex
	container container
	// runs holds the latest run and the one before it.
	runs   [2]*processRun
	cancel context.CancelFunc // set once started
	grace  time.Duration
	ended  bool
}

type processRun struct {
	Process
	ended chan struct{}
}

func newSupervisor(runner Runner, c container, changed func(), log *slog.Logger) *supervisor {
	return &supervisor{runner: runner, container: c, changed: changed, log: log, grace: minimumGrace}
}

func (s *supervisor) state() container {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.container
}

// run returns the latest run or the one before it, or nil.
func (s *supervisor) run(previous bool) *processRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	if previous {
		return s.runs[1]
	}
	return s.runs[0]
}

func (s *supervisor) update(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	s.changed()
}

// start begins to supervise, unless it already has.
func (s *supervisor) start(ctx context.Context, pod *corev1.Pod, group *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancel != nil || s.ended {
		return
	}
	ctx, s.cancel = context.WithCancel(ctx)
	group.Go(func() {
		for ctx.Err() == nil && !s.state().finished {
			s.runOnce(ctx, pod)
			if state := s.state(); !state.finished {
				sleep(ctx, time.Until(state.restartAt))
			}
		}
		s.update(func() { s.container.finished, s.ended = true, true })
	})
}

// stop asks the process to end within grace, and reports whether it has.
func (s *supervisor) stop(grace time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grace = max(grace, minimumGrace)
	if s.cancel == nil {
		s.container.finished, s.ended = true, true
	} else {
		s.cancel()
	}
	return s.ended
}

func (s *supervisor) runOnce(ctx context.Context, pod *corev1.Pod) {
	// The process has to outlive ctx by its grace period.
	process, err := s.runner.Start(context.WithoutCancel(ctx), pod)
	if err != nil {
		s.log.Error("the container did not start", "error", err)
		s.update(func() {
			s.container.start(time.Now())
			s.container.exit(exitStartError, time.Now())
			s.container.lastExit.Reason, s.container.lastExit.Message = "StartError", err.Error()
		})
		return
	}
	run := &processRun{Process: process, ended: make(chan struct{})}
	s.update(func() {
		s.container.start(time.Now())
		s.runs = [2]*processRun{run, s.runs[0]}
	})

	probeCtx, stopProbing := context.WithCancel(ctx)
	var prober sync.WaitGroup
	prober.Go(func() { s.probe(probeCtx, process) })
	cancelStop := context.AfterFunc(ctx, func() {
		s.mu.Lock()
		grace := s.grace
		s.mu.Unlock()
		process.Stop(grace)
	})
	code := process.Wait()
	cancelStop()
	stopProbing()
	prober.Wait()
	close(run.ended)
	if ctx.Err() == nil {
		s.log.Warn("the container exited", "code", code, "log", process.LogPath())
	}
	s.update(func() { s.container.exit(int32(code), time.Now()) })
}

// probe keeps readiness in step with the container's HTTP readiness probe.
func (s *supervisor) probe(ctx context.Context, process Process) {
	spec := s.state().spec
	probe := spec.ReadinessProbe
	if probe == nil || probe.HTTPGet == nil {
		s.update(func() { s.container.ready = true })
		return
	}
	url := "http://" + process.Address(portNumber(spec, probe.HTTPGet.Port)) + "/" + strings.TrimPrefix(probe.HTTPGet.Path, "/")
	client := &http.Client{
		Timeout:       time.Duration(cmp.Or(probe.TimeoutSeconds, 1)) * time.Second,
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	ready, failures := false, int32(0)
	for wait := time.Duration(probe.InitialDelaySeconds) * time.Second; sleep(ctx, wait); {
		failures++
		if answersOK(ctx, client, url) {
			failures = 0
		}
		if nowReady := failures == 0 || (ready && failures < probe.FailureThreshold); nowReady != ready {
			ready = nowReady
			s.update(func() { s.container.ready = nowReady })
		}
		wait = eagerProbePeriod
		if ready {
			wait = time.Duration(cmp.Or(probe.PeriodSeconds, 10)) * time.Second
		}
	}
}

func answersOK(ctx context.Context, client *http.Client, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode < http.StatusBadRequest
}

func portNumber(container *corev1.Container, port intstr.IntOrString) int32 {
	for _, declared := range container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return declared.ContainerPort
		}
	}
	return port.IntVal
}

// sleep reports whether the whole duration passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
