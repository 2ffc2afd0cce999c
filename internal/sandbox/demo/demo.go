// Package demo shows the controller at work in a throwaway sandbox.
package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dovetail/dovetail/examples"
	"github.com/dovetail/dovetail/internal/sandbox"
	"github.com/dovetail/dovetail/internal/sandbox/trial"
)

const (
	stepTimeout = 5 * time.Minute
	// shrinkQuiet is how long the demo waits for the controller's next move.
	shrinkQuiet = 20 * time.Second
)

type step struct {
	title  string
	change func(context.Context, *trial.Trial) error
	done   func(*trial.View, *trial.Progress) bool
}

var steps = []step{
	{
		title:  "Apply the example workload: its pods have nowhere to run",
		change: func(ctx context.Context, t *trial.Trial) error { return t.Deploy(ctx) },
		done:   func(v *trial.View, _ *trial.Progress) bool { return v.AllRunning },
	},
	{
		title:  "Scale every Deployment to two fifths",
		change: func(ctx context.Context, t *trial.Trial) error { return t.Scale(ctx, trial.TwoFifths) },
		done: func(v *trial.View, p *trial.Progress) bool {
			return v.AllRunning && v.Steady() && p.Quiet() >= shrinkQuiet
		},
	},
	{
		title:  "Scale every Deployment to zero",
		change: func(ctx context.Context, t *trial.Trial) error { return t.Scale(ctx, func(int) int { return 0 }) },
		done:   func(v *trial.View, _ *trial.Progress) bool { return len(v.Machines) == 0 && v.Terminating == 0 },
	},
}

// Run starts a sandbox, takes the example workload up and down again, and cleans up.
func Run(ctx context.Context, options sandbox.Options, out io.Writer) error {
	workload, err := trial.ReadWorkload(examples.Workload)
	if err != nil {
		return err
	}
	options.Progress = out
	return trial.Run(ctx, options, workload, func(ctx context.Context, t *trial.Trial) error {
		fmt.Fprintln(out, "Applying the example NodePool and EC2NodeClass")
		if err := t.Prepare(ctx); err != nil {
			return err
		}
		for i, step := range steps {
			fmt.Fprintf(out, "\n%d. %s\n\n", i+1, step.title)
			if err := step.run(ctx, t, newScreen(out)); err != nil {
				return fmt.Errorf("step %d: %w", i+1, err)
			}
		}
		fmt.Fprintln(out, "\nNo instance is left. Stopping the sandbox.")
		return nil
	})
}

func (s step) run(ctx context.Context, t *trial.Trial, screen *screen) error {
	ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, fmt.Errorf("not finished after %s", stepTimeout))
	defer cancel()
	start := t.Look()
	progress := trial.NewProgress(start)
	if err := s.change(ctx, t); err != nil {
		return err
	}
	return t.Watch(ctx, func(view *trial.View) bool {
		progress.Add(view)
		done := s.done(view, progress)
		screen.show(view, view.Time.Sub(start.Time), done)
		return done
	})
}
