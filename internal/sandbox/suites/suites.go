// Package suites runs Ginkgo test binaries that were built elsewhere, each in a fresh sandbox.
package suites

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dovetail/dovetail/internal/sandbox"
	"github.com/dovetail/dovetail/internal/sandbox/process"
)

const (
	binarySuffix = ".test"
	// cleanupTime is what Ginkgo gives each clean-up step after a timeout, and overrun what we give it for all of them.
	cleanupTime = 15 * time.Second
	overrun     = 5 * time.Minute
)

// Suite is a Ginkgo test binary.
type Suite struct {
	// Name is the binary's, without ".test".
	Name string
	Path string
}

// Find returns the suites with the given names in a folder, or all of them if no name is given.
func Find(folder string, names []string) ([]Suite, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var present []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), binarySuffix); ok && name != "" && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			present = append(present, name)
		}
	}
	if len(present) == 0 {
		return nil, fmt.Errorf("%s holds no suite: expected binaries named NAME%s, as `go test -c` makes", folder, binarySuffix)
	}
	if len(names) == 0 {
		names = present
	}
	var suites []Suite
	for _, name := range names {
		if !slices.Contains(present, name) {
			return nil, fmt.Errorf("%s holds no suite %q, only %s", folder, name, strings.Join(present, ", "))
		}
		suites = append(suites, Suite{Name: name, Path: filepath.Join(folder, name+binarySuffix)})
	}
	return suites, nil
}

// Options says how to run a suite.
type Options struct {
	// Sandbox describes the sandbox. Each suite gets a folder of its own name under Sandbox.Dir.
	Sandbox sandbox.Options
	// Sources, if set, has a folder of each suite's name, in which the suite runs and finds its testdata. Otherwise it
	// runs beside its binary.
	Sources string
	// Focus and Skip are regular expressions, matched against the full text of each spec.
	Focus, Skip []string
	// Timeout bounds the whole suite.
	Timeout time.Duration
	// Args are passed to the binary after ours.
	Args []string
}

// Run starts a sandbox, runs the suite against it and stops it. Failed specs are a result, not an error.
func (s Suite) Run(ctx context.Context, options Options) (result Result, err error) {
	workDir := filepath.Dir(s.Path)
	if options.Sources != "" {
		workDir = filepath.Join(options.Sources, s.Name)
		if _, err := os.Stat(workDir); err != nil {
			return Result{}, fmt.Errorf("looking for the suite's sources: %w", err)
		}
	}
	options.Sandbox.Dir = filepath.Join(options.Sandbox.Dir, s.Name)
	box, err := sandbox.Start(ctx, options.Sandbox)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()

	log, report := filepath.Join(box.LogDir(), "suite.log"), filepath.Join(box.LogDir(), "suite.json")
	if options.Sandbox.Progress != nil {
		fmt.Fprintf(options.Sandbox.Progress, "Running %s; its output is in %s\n", s.Name, log)
	}
	run, err := process.StartLogged(process.Spec{Path: s.Path, Args: options.ginkgoFlags(report), Env: box.Env(), Dir: workDir}, log)
	if err != nil {
		return Result{}, err
	}
	defer run.Kill()
	select {
	case <-run.Done():
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	case <-box.Done():
		return Result{}, box.Err()
	case <-time.After(options.Timeout + overrun):
		return Result{}, fmt.Errorf("the suite ignored its timeout; %s", process.LogExcerpt(log))
	}

	content, err := os.ReadFile(report)
	if err != nil {
		return Result{}, fmt.Errorf("the suite exited with status %d and no report; %s", run.ExitCode(), process.LogExcerpt(log))
	}
	return parseReport(content)
}

func (o Options) ginkgoFlags(report string) []string {
	flags := []string{
		"-test.timeout=0",
		"-ginkgo.timeout=" + o.Timeout.String(),
		"-ginkgo.grace-period=" + cleanupTime.String(),
		"-ginkgo.poll-progress-after=3m",
		"-ginkgo.json-report=" + report,
		"-ginkgo.v", "-ginkgo.no-color", "-ginkgo.silence-skips",
	}
	for _, pattern := range o.Focus {
		flags = append(flags, "-ginkgo.focus="+pattern)
	}
	for _, pattern := range o.Skip {
		flags = append(flags, "-ginkgo.skip="+pattern)
	}
	return append(flags, o.Args...)
}
