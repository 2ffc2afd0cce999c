package live

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// descendants maps the ids of a process's children, and of theirs, to their programs.
func descendants(t *testing.T, root int) map[int]string {
	t.Helper()
	table, err := exec.CommandContext(t.Context(), "ps", "-A", "-o", "pid=,ppid=,comm=").Output()
	if err != nil {
		t.Fatal(err)
	}
	parents, programs := map[int]int{}, map[int]string{}
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		pid, _ := strconv.Atoi(fields[0])
		parents[pid], _ = strconv.Atoi(fields[1])
		programs[pid] = fields[2]
	}
	found := map[int]string{}
	for pid := range parents {
		for ancestor := parents[pid]; ancestor > 0; ancestor = parents[ancestor] {
			if ancestor == root {
				found[pid] = programs[pid]
			}
		}
	}
	return found
}

func TestInterruptedSandboxLeavesNoProcess(t *testing.T) {
	needSandbox(t)
	if err := stopShared(); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	up := exec.CommandContext(t.Context(), binary, "sandbox", "up", "--dir", dir)
	up.Cancel = func() error { return up.Process.Signal(syscall.SIGTERM) }
	up.Stdout, up.Stderr = t.Output(), t.Output()
	if err := up.Start(); err != nil {
		t.Fatal(err)
	}
	var exit error
	exited := make(chan struct{})
	go func() { exit = up.Wait(); close(exited) }()
	t.Cleanup(func() { <-exited })

	for deadline := time.After(patience); ; {
		if _, err := os.Stat(filepath.Join(dir, "env")); err == nil {
			break
		}
		select {
		case <-exited:
			t.Fatalf("the sandbox ended by itself: %v", exit)
		case <-deadline:
			t.Fatal("the sandbox did not come up")
		case <-time.After(200 * time.Millisecond):
		}
	}
	children := descendants(t, up.Process.Pid)
	if len(children) < 5 {
		t.Errorf("the sandbox runs %v, want a control plane of four and the controller", children)
	}

	if err := up.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if <-exited; exit != nil {
		t.Errorf("the sandbox ended with %v", exit)
	}
	for pid, program := range children {
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("%s (%d) is still there", program, pid)
		}
	}
}
