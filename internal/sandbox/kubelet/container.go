package kubelet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	exitKilled     = 137
	exitTerminated = 143
)

// container is the state of one container, simulated or backed by a process.
type container struct {
	spec *corev1.Container
	// policy says what follows an exit.
	policy corev1.RestartPolicy

	restarts  int32
	startedAt time.Time // zero while it waits
	ready     bool
	// waiting says why it does not run, and restartAt until when.
	waiting   corev1.ContainerStateWaiting
	restartAt time.Time
	lastExit  *corev1.ContainerStateTerminated
	// finished is set once it will not run again.
	finished bool
	failures int
}

func (c *container) running() bool { return !c.startedAt.IsZero() }

func (c *container) start(now time.Time) {
	if c.lastExit != nil {
		c.restarts++
	}
	c.startedAt, c.restartAt = now, time.Time{}
}

// exit ends the current run, and plans the next if the policy asks for one.
func (c *container) exit(code int32, now time.Time) {
	const (
		firstBackoff = 10 * time.Second
		maxBackoff   = 5 * time.Minute
		backoffReset = 10 * time.Minute
	)
	reason := "Completed"
	if code != 0 {
		reason = "Error"
	}
	c.lastExit = &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: timestamp(c.startedAt), FinishedAt: timestamp(now)}
	if now.Sub(c.startedAt) >= backoffReset {
		c.failures = 0
	}
	c.startedAt, c.ready = time.Time{}, false
	c.finished = c.policy == corev1.RestartPolicyNever || (c.policy == corev1.RestartPolicyOnFailure && code == 0)

	c.restartAt = now // The first restart is immediate.
	if c.failures > 0 {
		c.restartAt = now.Add(min(firstBackoff<<min(c.failures-1, 5), maxBackoff))
	}
	c.failures++
	c.waiting = corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
}

// kill ends a container for good.
func (c *container) kill(code int32, now time.Time) {
	c.policy = corev1.RestartPolicyNever
	if c.running() {
		c.exit(code, now)
	}
	c.finished = true
}

func (c *container) status() corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		Name:         c.spec.Name,
		Image:        c.spec.Image,
		Ready:        c.ready,
		Started:      new(c.running()),
		RestartCount: c.restarts,
	}
	switch {
	case c.finished && c.lastExit != nil:
		status.State.Terminated = c.lastExit
		return status
	case c.running():
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: timestamp(c.startedAt)}
	default:
		status.State.Waiting = new(c.waiting)
	}
	status.LastTerminationState.Terminated = c.lastExit
	return status
}

// simulated is a container that follows its program on the clock.
type simulated struct {
	container
	program    program
	readyAfter time.Duration
	// task marks an init container that has to end before the next one starts.
	task bool
}

// advance brings the container up to now and returns when it next changes.
func (c *simulated) advance(now time.Time) time.Time {
	for !c.finished {
		if !c.running() {
			if now.Before(c.restartAt) {
				return c.restartAt
			}
			c.start(now)
		}
		endsAt := c.endsAt()
		if !endsAt.IsZero() && !now.Before(endsAt) {
			c.exit(c.program.exitCode, endsAt)
			continue
		}
		readyAt := c.startedAt.Add(c.readyAfter)
		if now.Before(readyAt) {
			return earliest(readyAt, endsAt)
		}
		c.ready = !c.task
		return endsAt
	}
	c.ready = c.task && c.succeeded()
	return time.Time{}
}

// endsAt returns when the current run ends by itself, or the zero time.
func (c *simulated) endsAt() time.Time {
	if !c.program.known && !c.task {
		return time.Time{}
	}
	return c.startedAt.Add(c.program.duration)
}

func (c *container) succeeded() bool {
	return c.finished && c.lastExit != nil && c.lastExit.ExitCode == 0
}

// stopsAt returns when and how a running container ends if its pod is deleted
// at since, and killed at deadline.
func (c *simulated) stopsAt(since, deadline time.Time) (time.Time, int32) {
	at, code := since.Add(preStopDuration(c.spec)), int32(exitTerminated)
	// As process 1, a shell or a sleep ignores the signal to terminate.
	if c.program.known {
		code = c.program.exitCode
		if end := c.endsAt(); end.After(at) {
			at = end
		}
	}
	if at.After(deadline) {
		return deadline, exitKilled
	}
	return at, code
}
