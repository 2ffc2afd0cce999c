// Package faults runs the dovetail binary through a storm of faults in a sandbox. See docs/faults.md.
package faults

import (
	"flag"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dovetail/dovetail/internal/sandbox/storm"
)

var (
	seed       = flag.Uint64("seed", 1, "decides the faults and their order")
	length     = flag.Duration("storm", 20*time.Second, "how long faults are injected")
	controller = flag.String("controller", "", "a dovetail binary to test, such as one built with -race; by default one is built")
	keep       = flag.Bool("keep", false, "keep the logs of a run that passes too")
)

func TestStorm(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a sandbox")
	}
	binary := controllerBinary(t)
	dir, err := os.MkdirTemp("", "dovetail-faults-")
	if err != nil {
		t.Fatal(err)
	}
	// An interrupted run still says what it has found.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	report, err := storm.Run(ctx, storm.Options{Dir: dir, Controller: []string{binary, "controller"}, Seed: *seed, Length: *length})
	t.Logf("seed %d:\n%s", *seed, report)
	if err != nil {
		t.Error(err)
	}
	for _, violation := range report.Violations {
		t.Errorf("%s, after:\n%s", violation.What, strings.Join(violation.Before, "\n"))
	}
	if t.Failed() || *keep {
		t.Logf("the journal and logs are in %s; to repeat: go test ./test/faults -seed %d -storm %s", dir, *seed, *length)
	} else if err := os.RemoveAll(dir); err != nil {
		t.Error(err)
	}
}

func controllerBinary(t *testing.T) string {
	t.Helper()
	if *controller != "" {
		return *controller
	}
	binary := filepath.Join(t.TempDir(), "dovetail")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../cmd/dovetail").CombinedOutput(); err != nil {
		t.Fatalf("building dovetail: %v\n%s", err, output)
	}
	return binary
}
