// Package process runs programs that cannot outlive their parent.
package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// watchdogScript kills its own process group once standard input closes. Only we hold the other end of that pipe, so
// the kernel closes it however we end, SIGKILL included. Unlike a parent-death signal, this also works on macOS and
// reaches the program's own children.
const watchdogScript = "read _; kill -s KILL 0"

// Spec says what to run.
type Spec struct {
	Path string
	Args []string
	// Env is the whole environment; nothing is inherited.
	Env []string
	Dir string
	// Output receives both standard output and standard error.
	Output io.Writer
}

// Process is a running program in a process group of its own, which a terminal's Ctrl-C does not reach.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start runs a program.
func Start(spec Spec) (*Process, error) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	watchdog.Env = []string{}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}
	killGroup := func() {
		_ = lifeline.Close()
		_ = watchdog.Wait() // it always ends by its own SIGKILL
	}

	cmd := exec.Command(spec.Path, spec.Args...)
	cmd.Env = append([]string{}, spec.Env...)
	cmd.Dir = spec.Dir
	cmd.Stdout, cmd.Stderr = spec.Output, spec.Output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	cmd.WaitDelay = time.Second // a child of the program may keep the output pipe open
	if err := cmd.Start(); err != nil {
		killGroup()
		return nil, err
	}

	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			p.err = err
		}
		killGroup()
	}()
	return p, nil
}

// StartLogged runs a program with its output appended to a file.
func StartLogged(spec Spec, logPath string) (*Process, error) {
	if err := os.MkdirAll(filepath.Dir(logPath), 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close() // the program has its own descriptor
	spec.Output = log
	return Start(spec)
}

// PID returns the program's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the program has ended and whatever it started has been killed.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait blocks until the program ends, and returns nil if it succeeded.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// ExitCode waits for the program and returns its status as a container runtime would: 128+N after signal N.
func (p *Process) ExitCode() int {
	<-p.done
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends the program a signal, and fails if it has ended.
func (p *Process) Signal(signal syscall.Signal) error { return p.cmd.Process.Signal(signal) }

// Stop sends SIGTERM, and kills the program if it is still there after the grace period.
func (p *Process) Stop(grace time.Duration) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has already ended
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

// Kill ends the program and its children at once, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}
