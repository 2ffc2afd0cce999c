// Package live tests the dovetail binary from the outside, in a sandbox: on a
// real control plane, against simulated AWS and nodes.
package live

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/dovetail/dovetail/internal/sandbox"
)

// The tests share one binary and, as far as they can, one sandbox.
var (
	workDir string
	binary  string
	shared  *sandbox.Sandbox
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if !testing.Short() {
		if workDir, err = os.MkdirTemp("", "dovetail-live-"); err != nil {
			return err
		}
		binary = filepath.Join(workDir, "dovetail")
		if output, err := exec.Command("go", "build", "-o", binary, "../../cmd/dovetail").CombinedOutput(); err != nil {
			return fmt.Errorf("building dovetail: %w\n%s", err, output)
		}
	}
	failed := m.Run() != 0
	if err := stopShared(); err != nil || failed {
		return errors.Join(err, fmt.Errorf("the sandbox's logs are kept under %s", workDir))
	}
	return os.RemoveAll(workDir)
}

func needSandbox(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a sandbox")
	}
}

// sharedSandbox starts the sandbox unless it runs.
func sharedSandbox(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	needSandbox(t)
	if shared == nil {
		startShared(t, sandbox.Options{BootDelay: time.Second, BootJitter: 3 * time.Second})
	}
	return shared
}

// startShared replaces the sandbox. A test that gives it unusual options stops it again.
func startShared(t *testing.T, options sandbox.Options) {
	t.Helper()
	if err := stopShared(); err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp(workDir, "sandbox-")
	if err != nil {
		t.Fatal(err)
	}
	options.Dir, options.Controller, options.Progress = dir, []string{binary, "controller"}, t.Output()
	if shared, err = sandbox.Start(context.WithoutCancel(t.Context()), options); err != nil {
		t.Fatal(err)
	}
}

func stopShared() error {
	if shared == nil {
		return nil
	}
	defer func() { shared = nil }()
	return shared.Stop()
}
