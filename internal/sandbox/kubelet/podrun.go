package kubelet

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// podRun is a kubelet's record of a pod. Only the worker that holds the pod's
// key touches it, except for uid and supervisor, which never change.
type podRun struct {
	uid        types.UID
	host       *host
	hostIP, ip netip.Addr
	admittedAt time.Time
	// mounted is set once the volumes are there and containers may start.
	mounted    bool
	init, main []*simulated
	// supervisor, if set, runs the first container, in place of main[0].
	supervisor *supervisor
	deletedAt  time.Time
	// touchesNode is set if the pod has a part in its Node's status.
	touchesNode bool
}

func newPodRun(pod *corev1.Pod, now time.Time) *podRun {
	run := &podRun{uid: pod.UID, admittedAt: now}
	add := func(spec *corev1.Container, policy corev1.RestartPolicy, task bool) *simulated {
		return &simulated{
			container:  container{spec: spec, policy: policy, waiting: corev1.ContainerStateWaiting{Reason: "ContainerCreating"}},
			program:    containerProgram(spec),
			readyAfter: readinessDelay(spec),
			task:       task,
		}
	}
	for i := range pod.Spec.InitContainers {
		spec, policy := &pod.Spec.InitContainers[i], corev1.RestartPolicyOnFailure
		sidecar := spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
		if sidecar {
			policy = corev1.RestartPolicyAlways
		} else if pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
			policy = corev1.RestartPolicyNever
		}
		run.init = append(run.init, add(spec, policy, !sidecar))
	}
	for i := range pod.Spec.Containers {
		run.main = append(run.main, add(&pod.Spec.Containers[i], pod.Spec.RestartPolicy, false))
	}
	if len(run.init) > 0 {
		for _, c := range run.all() {
			c.waiting.Reason = "PodInitializing"
		}
	}
	return run
}

func (r *podRun) all() []*simulated { return slices.Concat(r.init, r.main) }

func (r *podRun) simulatedMain() []*simulated {
	if r.supervisor != nil {
		return r.main[1:]
	}
	return r.main
}

// advance brings the simulated containers up to now and returns when one next changes.
func (r *podRun) advance(now time.Time) time.Time {
	var next time.Time
	if !r.mounted {
		return next
	}
	for _, c := range r.init {
		next = earliest(next, c.advance(now))
		if c.task && !c.succeeded() {
			break
		}
	}
	if r.initialized() {
		for _, c := range r.simulatedMain() {
			next = earliest(next, c.advance(now))
		}
	}
	if phase := r.phase(); phase == corev1.PodSucceeded || phase == corev1.PodFailed {
		for _, c := range r.init {
			if !c.task {
				c.kill(exitTerminated, now)
			}
		}
		return time.Time{}
	}
	return next
}

// stop ends the simulated containers of a deleted pod, all at once when the last
// is due. Until then it returns that time.
func (r *podRun) stop(grace time.Duration, now time.Time) time.Time {
	containers, deadline := slices.Concat(r.init, r.simulatedMain()), r.deletedAt.Add(grace)
	for _, c := range containers {
		if at, _ := c.stopsAt(r.deletedAt, deadline); c.running() && now.Before(at) {
			return at
		}
	}
	for _, c := range containers {
		at, code := c.stopsAt(r.deletedAt, deadline)
		c.kill(code, at)
	}
	return time.Time{}
}

func (r *podRun) initialized() bool {
	return !slices.ContainsFunc(r.init, func(c *simulated) bool {
		return (c.task && !c.succeeded()) || (!c.running() && c.lastExit == nil)
	})
}

func (r *podRun) phase() corev1.PodPhase {
	switch {
	case slices.ContainsFunc(r.init, func(c *simulated) bool { return c.task && c.finished && !c.succeeded() }):
		return corev1.PodFailed
	case every(r.main, (*simulated).succeeded):
		return corev1.PodSucceeded
	case every(r.main, func(c *simulated) bool { return c.finished }):
		return corev1.PodFailed
	case every(r.main, func(c *simulated) bool { return c.running() || c.lastExit != nil }):
		return corev1.PodRunning
	default:
		return corev1.PodPending
	}
}

// status returns the pod's status with the kubelet's fields brought up to date.
func (r *podRun) status(pod *corev1.Pod, now time.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase = r.phase()
	if status.StartTime == nil {
		status.StartTime = new(timestamp(r.admittedAt))
	}
	status.HostIP, status.HostIPs = r.hostIP.String(), []corev1.HostIP{{IP: r.hostIP.String()}}
	if r.mounted {
		status.PodIP, status.PodIPs = r.ip.String(), []corev1.PodIP{{IP: r.ip.String()}}
	}
	status.InitContainerStatuses, status.ContainerStatuses = statuses(r.init), statuses(r.main)

	finished := status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
	containersReady := every(r.all(), func(c *simulated) bool { return c.ready })
	gatesOpen := every(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return hasCondition(status.Conditions, gate.ConditionType)
	})
	notReady := "ContainersNotReady"
	if finished {
		notReady = "PodCompleted"
	} else if containersReady {
		notReady = "ReadinessGatesNotReady"
	}
	setCondition(&status, corev1.PodReadyToStartContainers, r.mounted && !finished, "", now)
	setCondition(&status, corev1.PodInitialized, r.initialized(), "ContainersNotInitialized", now)
	setCondition(&status, corev1.PodReady, containersReady && gatesOpen, notReady, now)
	setCondition(&status, corev1.ContainersReady, containersReady, notReady, now)
	setCondition(&status, corev1.PodScheduled, true, "", now)
	return status
}

func statuses(containers []*simulated) []corev1.ContainerStatus {
	var all []corev1.ContainerStatus
	for _, c := range containers {
		all = append(all, c.status())
	}
	return all
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reasonIfNot string, now time.Time) {
	want := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: timestamp(now)}
	if !holds {
		want.Status, want.Reason = corev1.ConditionFalse, reasonIfNot
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		status.Conditions = append(status.Conditions, want)
	case status.Conditions[i].Status != want.Status:
		status.Conditions[i] = want
	default:
		status.Conditions[i].Reason = want.Reason
	}
}

func hasCondition(conditions []corev1.PodCondition, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
