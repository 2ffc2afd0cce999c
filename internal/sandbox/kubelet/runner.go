package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Runner backs chosen pods with local processes. Every other pod is simulated.
type Runner interface {
	// Runs reports whether the pod's first container is a local process. It is
	// asked only about pods on system nodes.
	Runs(pod *corev1.Pod) bool
	// Start starts that process. The pod's IP addresses are filled in. After an
	// exit it is called again, with back-off, as the restart policy asks.
	Start(ctx context.Context, pod *corev1.Pod) (Process, error)
}

// Process is one run of a container.
type Process interface {
	// Wait blocks until the process has ended and returns its exit code.
	Wait() int
	// Stop asks the process to end, kills it once grace has passed, and returns
	// when it has ended.
	Stop(grace time.Duration)
	// Address returns the loopback host:port that stands for a container port,
	// or "" if there is none. Probes and port-forwards go there.
	Address(containerPort int32) string
	// LogPath names the file that receives the process's output.
	LogPath() string
}
