// Package bench measures controllers side by side: each scenario runs in a fresh
// sandbox for each controller in turn.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/dovetail/dovetail/internal/sandbox"
	"github.com/dovetail/dovetail/internal/sandbox/trial"
)

// defaultGates leaves every gate at its default, where a sandbox would turn all on.
const defaultGates = "ReservedCapacity=true"

// Controller is a program to measure.
type Controller struct {
	Name string
	// Command is as in sandbox.Options.Controller.
	Command []string
}

// Options describes a benchmark.
type Options struct {
	// Sandbox is the pattern for every sandbox. Its Dir and Controller are ignored.
	Sandbox     sandbox.Options
	Controllers []Controller
	Scenarios   []Scenario
	Workload    *trial.Workload
	// A cluster has settled once nothing has changed for Quiet. Timeout bounds the wait for that.
	Quiet, Timeout time.Duration
	// Records, if set, is a folder in which runs are kept, and from which they are taken instead of being repeated.
	Records string
	// Progress is told of each run.
	Progress io.Writer
}

// Run measures, and writes the table to out. A run that fails is marked there,
// and its error returned once all others are done.
func Run(ctx context.Context, options Options, out io.Writer) error {
	if options.Quiet <= 0 || options.Timeout <= options.Quiet {
		return fmt.Errorf("the quiet period (%s) must be positive, and shorter than the timeout (%s)", options.Quiet, options.Timeout)
	}
	var (
		results [][]*result
		errs    []error
	)
	for _, scenario := range options.Scenarios {
		row := make([]*result, len(options.Controllers))
		for i, controller := range options.Controllers {
			var err error
			if row[i], err = options.recallOrRun(ctx, scenario, controller); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				errs = append(errs, fmt.Errorf("%s with %s: %w", scenario.Name, controller.Name, err))
			}
		}
		results = append(results, row)
	}
	return errors.Join(append(errs, writeTable(out, options.Controllers, options.Scenarios, results))...)
}

func (o *Options) runOnce(ctx context.Context, scenario Scenario, controller Controller) (measured *result, err error) {
	fmt.Fprintf(o.Progress, "Running %s with %s\n", scenario.Name, controller.Name)
	box := o.Sandbox
	box.Controller, box.AuditController = controller.Command, true
	box.ControllerEnv = map[string]string{"FEATURE_GATES": defaultGates}
	maps.Copy(box.ControllerEnv, o.Sandbox.ControllerEnv)

	err = trial.Run(ctx, box, o.Workload, func(ctx context.Context, t *trial.Trial) error {
		if err := t.Prepare(ctx); err != nil {
			return err
		}
		began := time.Now()
		if !scenario.fromEmpty {
			if err := o.deploy(ctx, t); err != nil {
				return err
			}
		}
		deployed := time.Since(began)
		if measured, err = o.measure(ctx, t, scenario); err == nil {
			measured.DeployedAfter = deployed
		}
		return err
	})
	return measured, err
}

// deploy returns the moment all pods run, so that a scenario starts from the fleet that the controller first chose.
func (o *Options) deploy(ctx context.Context, t *trial.Trial) error {
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout, fmt.Errorf("the workload was not running after %s", o.Timeout))
	defer cancel()
	if err := t.Deploy(ctx); err != nil {
		return err
	}
	return t.Watch(ctx, allRunning)
}

func (o *Options) measure(ctx context.Context, t *trial.Trial, scenario Scenario) (*result, error) {
	before, err := readUsage(ctx, t)
	if err != nil {
		return nil, err
	}
	watch := newStopwatch(t.Look(), o.Quiet, o.Timeout)
	reached, err := scenario.change(ctx, t)
	if err != nil {
		return nil, err
	}
	if err := t.Watch(ctx, func(view *trial.View) bool { return watch.add(view, reached(view)) }); err != nil {
		return nil, err
	}
	after, err := readUsage(ctx, t)
	if err != nil {
		return nil, err
	}
	if after.pid != before.pid {
		return nil, errors.New("the controller exited during the run")
	}
	return &result{outcome: watch.outcome, usage: after.since(before)}, nil
}

type result struct {
	outcome
	usage
	// DeployedAfter is how long the scale-up before the change took.
	DeployedAfter time.Duration
}
