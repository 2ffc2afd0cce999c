package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
	"github.com/dovetail/dovetail/internal/sandbox/kubelet"
	"github.com/dovetail/dovetail/internal/sandbox/process"
)

// Where the controller's Deployment is.
const (
	ControllerNamespace = "kube-system"
	ControllerName      = "karpenter"
)

const (
	instanceLabel = "app.kubernetes.io/instance"
	leaderLease   = "karpenter-leader-election"
	tokenLifetime = 365 * 24 * time.Hour // nothing renews it; it ends with its pod
)

// controllerRunner runs the controller's pods as local processes. It runs its own command whatever image, command
// or arguments the pod names.
type controllerRunner struct {
	sandbox *Sandbox
	latest  atomic.Pointer[controllerProcess]

	mu      sync.Mutex
	command []string
	runs    int
}

// controllerProcess is one run of the controller's container.
type controllerProcess struct {
	*process.Process
	log     string
	metrics netip.AddrPort
	// addresses maps the ports that the pod believes it has to those that the process got.
	addresses map[string]string
}

func (p *controllerProcess) Wait() int                 { return p.ExitCode() }
func (p *controllerProcess) LogPath() string           { return p.log }
func (p *controllerProcess) Address(port int32) string { return p.addresses[strconv.Itoa(int(port))] }

// Runs picks out the pods of the controller's Deployment.
func (r *controllerRunner) Runs(pod *corev1.Pod) bool {
	return pod.Namespace == ControllerNamespace && pod.Labels[instanceLabel] == ControllerName
}

// Start runs the controller with the pod's variables and its ServiceAccount's token.
func (r *controllerRunner) Start(ctx context.Context, pod *corev1.Pod) (kubelet.Process, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs++
	run, err := r.start(ctx, pod, fmt.Sprintf("controller-%d", r.runs))
	if err != nil {
		if r.latest.Load() == nil { // it has never run, so trying again will not help
			r.sandbox.fail(fmt.Errorf("starting the controller: %w", err))
		}
		return nil, err
	}
	r.latest.Store(run)
	return run, nil
}

func (r *controllerRunner) start(ctx context.Context, pod *corev1.Pod, runName string) (*controllerProcess, error) {
	s := r.sandbox
	settings, err := podEnv(pod)
	if err != nil {
		return nil, err
	}
	home := s.workspace.run(runName)
	if err := r.writeKubeconfig(ctx, pod, filepath.Join(home, "kubeconfig")); err != nil {
		return nil, err
	}
	if unelected, _ := strconv.ParseBool(settings["DISABLE_LEADER_ELECTION"]); unelected {
		if err := r.recordLeader(ctx, pod); err != nil {
			return nil, err
		}
	}
	free, err := process.FreeAddresses(2)
	if err != nil {
		return nil, err
	}
	metrics, probes := free[0], free[1]

	var env []string
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	// Later entries win, so the pod cannot override these.
	env = append(env,
		"HOME="+home,
		"KUBECONFIG="+filepath.Join(home, "kubeconfig"),
		"BIND_ADDRESS="+metrics.Addr().String(),
		"METRICS_PORT="+strconv.Itoa(int(metrics.Port())),
		"HEALTH_PROBE_PORT="+strconv.Itoa(int(probes.Port())),
	)
	run := &controllerProcess{
		log:     s.workspace.logs(runName + ".log"),
		metrics: metrics,
		addresses: map[string]string{
			cmp.Or(settings["METRICS_PORT"], "8080"):      metrics.String(),
			cmp.Or(settings["HEALTH_PROBE_PORT"], "8081"): probes.String(),
		},
	}
	run.Process, err = process.StartLogged(process.Spec{
		Path: r.command[0],
		Args: r.command[1:],
		Env:  append(env, s.awsEnv(awssim.Controller)...),
		Dir:  home,
	}, run.log)
	if err != nil {
		return nil, err
	}
	if err := r.publish(run); err != nil {
		run.Kill()
		return nil, err
	}
	return run, nil
}

func (r *controllerRunner) writeKubeconfig(ctx context.Context, pod *corev1.Pod, path string) error {
	request, err := r.sandbox.Kube.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			ExpirationSeconds: new(int64(tokenLifetime.Seconds())),
			BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
		}}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("requesting the ServiceAccount's token: %w", err)
	}
	return r.sandbox.plane.WriteKubeconfig(path, request.Status.Token)
}

// recordLeader names the pod in the Lease, where tools look for the active controller. A controller's own election
// would record this machine's host name there, which is no pod's.
func (r *controllerRunner) recordLeader(ctx context.Context, pod *corev1.Pod) error {
	lease := coordinationapply.Lease(leaderLease, pod.Namespace).
		WithSpec(coordinationapply.LeaseSpec().WithHolderIdentity(pod.Name + "_" + string(pod.UID)))
	_, err := r.sandbox.Kube.CoordinationV1().Leases(pod.Namespace).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "sandbox", Force: true})
	return err
}

// publish puts the run's process id and log at fixed paths, for scripts.
func (r *controllerRunner) publish(run *controllerProcess) error {
	w := r.sandbox.workspace
	pidDraft, logDraft := w.run("controller.pid.new"), w.run("controller.log.new")
	return errors.Join(
		os.WriteFile(pidDraft, fmt.Appendln(nil, run.PID()), 0o600),
		os.Rename(pidDraft, w.run("controller.pid")),
		os.Symlink(filepath.Base(run.log), logDraft),
		os.Rename(logDraft, r.sandbox.ControllerLog()),
	)
}

// awaitController waits for the controller's first run to be ready. If that run ends, the sandbox has failed.
func (s *Sandbox) awaitController(ctx context.Context) error {
	return s.plane.Await(ctx, "the controller", func(ctx context.Context) error {
		if run := s.runner.latest.Load(); run != nil {
			select {
			case <-run.Done():
				s.fail(fmt.Errorf("the controller exited with status %d; %s", run.ExitCode(), process.LogExcerpt(run.log)))
			default:
			}
		}
		deployment, err := s.Kube.AppsV1().Deployments(ControllerNamespace).Get(ctx, ControllerName, metav1.GetOptions{})
		if err == nil && deployment.Status.ReadyReplicas == 0 {
			return errors.New("its pod is not ready")
		}
		return err
	})
}

// SwitchController deletes the controller's pod, and has its successors run another command, given as in
// Options.Controller. It waits for neither. The two processes overlap, as in a rolling update, so leader election must be on.
func (s *Sandbox) SwitchController(ctx context.Context, command ...string) error {
	command, err := resolveController(command)
	if err != nil {
		return err
	}
	s.runner.mu.Lock()
	s.runner.command = command
	s.runner.mu.Unlock()
	return s.Kube.CoreV1().Pods(ControllerNamespace).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: instanceLabel + "=" + ControllerName})
}

// ControllerPID returns the process id of the controller's latest run.
func (s *Sandbox) ControllerPID() int { return s.runner.latest.Load().PID() }

// ControllerMetricsURL returns where the controller's latest run serves its metrics.
func (s *Sandbox) ControllerMetricsURL() string {
	return "http://" + s.runner.latest.Load().metrics.String() + "/metrics"
}

// ControllerLog returns the path of a link to the log of the controller's latest run.
func (s *Sandbox) ControllerLog() string { return s.workspace.logs("controller.log") }

// ControllerRequests counts the controller's requests to the API server so far. It needs Options.AuditController.
func (s *Sandbox) ControllerRequests() (int, error) { return s.plane.AuditedRequests() }
