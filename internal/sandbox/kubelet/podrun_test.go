package kubelet

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func script(text string) corev1.Container {
	return corev1.Container{Image: "busybox", Command: []string{"/bin/sh", "-c"}, Args: []string{text}}
}

func containers(all ...corev1.Container) []corev1.Container { return all }

// timeline follows a pod from one change to the next for its first 100 seconds.
func timeline(spec corev1.PodSpec) []string {
	pod := &corev1.Pod{Spec: spec}
	run := newPodRun(pod, epoch)
	run.mounted = true
	var lines []string
	for now := epoch; !now.IsZero() && now.Sub(epoch) < 100*time.Second; {
		next := run.advance(now)
		pod.Status = run.status(pod, now)
		line := fmt.Sprint(now.Sub(epoch).Seconds(), " ", pod.Status.Phase)
		if hasCondition(pod.Status.Conditions, corev1.PodReady) {
			line += " ready"
		}
		if restarts := pod.Status.ContainerStatuses[0].RestartCount; restarts > 0 {
			line += fmt.Sprint(" restarts=", restarts)
		}
		lines, now = append(lines, line), next
	}
	return lines
}

func TestPodTimelines(t *testing.T) {
	server := corev1.Container{Image: "nginx"}
	sidecar := corev1.Container{Image: "envoy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
	probed := func(image string) corev1.Container {
		return corev1.Container{Image: image, ReadinessProbe: &corev1.Probe{
			InitialDelaySeconds: 7, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{}},
		}}
	}
	const never, onFailure = corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure
	for name, test := range map[string]struct {
		spec corev1.PodSpec
		want []string
	}{
		"server":         {corev1.PodSpec{Containers: containers(server)}, []string{"0 Running ready"}},
		"unknown script": {corev1.PodSpec{RestartPolicy: never, Containers: containers(script("sleep 1; ./serve"))}, []string{"0 Running ready"}},
		"job": {corev1.PodSpec{RestartPolicy: onFailure, Containers: containers(script("echo hi && sleep 30"))},
			[]string{"0 Running ready", "30 Succeeded"}},
		"failed job": {corev1.PodSpec{RestartPolicy: never, Containers: containers(script("sleep 5; exit 3"))},
			[]string{"0 Running ready", "5 Failed"}},
		"crash loop": {corev1.PodSpec{Containers: containers(script("sleep 30"))},
			[]string{"0 Running ready", "30 Running ready restarts=1", "60 Running restarts=1", "70 Running ready restarts=2"}},
		"init containers in turn, and a sidecar that does not hold up the end": {corev1.PodSpec{
			RestartPolicy:  never,
			InitContainers: containers(script("sleep 5"), sidecar, server, script("sleep 5")),
			Containers:     containers(script("sleep 1")),
		}, []string{"0 Pending", "5 Pending", "10 Running ready", "11 Succeeded"}},
		"failed init": {corev1.PodSpec{RestartPolicy: never, InitContainers: containers(script("false")), Containers: containers(server)},
			[]string{"0 Failed"}},
		"probe":           {corev1.PodSpec{Containers: containers(probed("nginx"))}, []string{"0 Running", "7 Running ready"}},
		"probe of pause":  {corev1.PodSpec{Containers: containers(probed("registry.k8s.io/pause:3.10"))}, []string{"0 Running"}},
		"readiness gates": {corev1.PodSpec{Containers: containers(server), ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "x"}}}, []string{"0 Running"}},
	} {
		if diff := cmp.Diff(test.want, timeline(test.spec)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestPodsStopWithinTheirGracePeriod(t *testing.T) {
	withHook := func(command ...string) corev1.Container {
		return corev1.Container{Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}}}
	}
	for name, test := range map[string]struct {
		container corev1.Container
		seconds   float64
		exitCode  int32
	}{
		"server":               {corev1.Container{}, 0, exitTerminated},
		"short hook":           {withHook("sleep", "10"), 10, exitTerminated},
		"long hook":            {withHook("sh", "-c", "sleep 300"), 30, exitKilled},
		"ignores the signal":   {script("sleep 1000"), 30, exitKilled},
		"finishes in its time": {script("sleep 20"), 20, 0},
	} {
		run := newPodRun(&corev1.Pod{Spec: corev1.PodSpec{Containers: containers(test.container)}}, epoch)
		run.mounted, run.deletedAt = true, epoch
		run.advance(epoch)
		var ended time.Time
		for now := epoch; !now.IsZero(); now = run.stop(30*time.Second, now) {
			ended = now
		}
		if seconds, code := ended.Sub(epoch).Seconds(), run.main[0].lastExit.ExitCode; seconds != test.seconds || code != test.exitCode {
			t.Errorf("%s: ended after %v s with %d, want %v s and %d", name, seconds, code, test.seconds, test.exitCode)
		}
	}
}
