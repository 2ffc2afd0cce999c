package userdata

import (
	"strconv"
	"strings"
	"time"

	"github.com/dovetail/dovetail/internal/sandbox/kubelet/shell"
)

// scriptCommands returns the commands of all scripts, in order. A script that
// does not parse is left out, as cloud-init goes on after one that fails; the
// error is that of the last such script.
func scriptCommands(parts []part) ([]shell.Command, error) {
	var (
		all     []shell.Command
		lastErr error
	)
	for _, part := range parts {
		if part.mediaType != scriptType && part.mediaType != boothookType {
			continue
		}
		commands, err := shell.Commands(string(part.body))
		if err != nil {
			lastErr = err
		}
		all = append(all, commands...)
	}
	return all, lastErr
}

// applyScripts notes the few effects of scripts that can be seen from a cluster.
func (s *Settings) applyScripts(commands []shell.Command) {
	var elapsed time.Duration
	for _, command := range commands {
		if length, ok := command.Sleep(); ok && !command.Conditional {
			elapsed = min(elapsed+length, shell.Forever)
			if !command.Background {
				s.Delay = min(s.Delay+length, shell.Forever)
			}
		}
		switch {
		case command.Name() == "sysctl":
			for _, arg := range command.Args[1:] {
				name, value, _ := strings.Cut(arg, "=")
				s.setSysctl(name, value)
			}
		case command.Name() != "echo" || len(command.Args) != 2:
		case command.Output == "/proc/sysrq-trigger":
			if command.Args[1] == "c" && !command.Conditional && s.CrashAfter == nil {
				s.CrashAfter = new(elapsed)
			}
		default:
			s.writeKernelFile(command.Output, command.Args[1])
		}
	}
}

func (s *Settings) setSysctl(name, value string) {
	s.writeKernelFile("/proc/sys/"+strings.ReplaceAll(name, ".", "/"), value)
}

func (s *Settings) writeKernelFile(file, value string) {
	pages, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return
	}
	switch file {
	case "/proc/sys/vm/nr_hugepages", "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages":
		s.HugePages2Mi = int64(pages)
	case "/sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages":
		s.HugePages1Gi = int64(pages)
	}
}
