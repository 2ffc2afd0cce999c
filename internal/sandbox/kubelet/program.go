package kubelet

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail/dovetail/internal/sandbox/kubelet/shell"
)

// program is what a command would do, as far as reading it can tell.
type program struct {
	// known is set for commands that only sleep, print and exit. Anything else is
	// taken for a server, which runs until it is told to stop.
	known    bool
	duration time.Duration
	exitCode int32
}

func readProgram(argv []string) program {
	commands := commandsOf(argv)
	if len(commands) == 0 {
		return program{}
	}
	p := program{known: true}
	for _, command := range commands {
		if command.Conditional || command.Background {
			return program{}
		}
		p.exitCode = 0
		if length, ok := command.Sleep(); ok {
			p.duration = min(p.duration+length, shell.Forever)
			continue
		}
		switch command.Name() {
		case "echo", "printf", "date", "true", ":", "set":
		case "false":
			p.exitCode = 1
		case "exit":
			if code, err := strconv.ParseUint(command.Args[len(command.Args)-1], 10, 8); err == nil {
				p.exitCode = int32(code)
			}
			return p
		default:
			return program{}
		}
	}
	return p
}

func commandsOf(argv []string) []shell.Command {
	if len(argv) == 0 {
		return nil
	}
	isShell := slices.Contains([]string{"sh", "bash", "ash", "dash"}, path.Base(argv[0]))
	if !isShell || len(argv) < 3 || !strings.HasPrefix(argv[1], "-") || !strings.Contains(argv[1], "c") {
		return []shell.Command{{Args: argv}}
	}
	commands, err := shell.Commands(argv[2])
	if err != nil {
		return nil
	}
	return commands
}

func containerProgram(container *corev1.Container) program {
	return readProgram(slices.Concat(container.Command, container.Args))
}

// preStopDuration returns how long a container's preStop hook takes.
func preStopDuration(container *corev1.Container) time.Duration {
	if container.Lifecycle == nil || container.Lifecycle.PreStop == nil {
		return 0
	}
	switch hook := container.Lifecycle.PreStop; {
	case hook.Sleep != nil:
		return time.Duration(hook.Sleep.Seconds) * time.Second
	case hook.Exec != nil:
		return readProgram(hook.Exec.Command).duration
	default:
		return 0
	}
}

// readinessDelay returns how long after its start a container passes its probes.
func readinessDelay(container *corev1.Container) time.Duration {
	var delay time.Duration
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe} {
		if probe == nil {
			continue
		}
		if probeFails(probe, container.Image) {
			return shell.Forever
		}
		delay = max(delay, time.Duration(probe.InitialDelaySeconds)*time.Second)
	}
	return delay
}

func probeFails(probe *corev1.Probe, image string) bool {
	if probe.Exec != nil {
		return readProgram(probe.Exec.Command).exitCode != 0
	}
	// The pause image is the one known not to listen on any port.
	name, _, _ := strings.Cut(path.Base(image), ":")
	return name == "pause"
}
