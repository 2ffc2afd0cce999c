package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dovetail/dovetail/internal/sandbox/trial"
)

// goal reports whether the cluster has reached what a change asked for.
type goal func(*trial.View) bool

// Scenario is one change to a cluster.
type Scenario struct {
	Name string
	// milestone completes "Seconds until". It is empty if the controller has no part in reaching the goal.
	milestone string
	// fromEmpty is set if the workload is not to be running before the change.
	fromEmpty bool
	change    func(context.Context, *trial.Trial) (goal, error)
}

func allRunning(view *trial.View) bool { return view.AllRunning && view.Running > 0 }

var scenarios = []Scenario{
	{Name: "scale-up", milestone: "all pods run", fromEmpty: true, change: func(ctx context.Context, t *trial.Trial) (goal, error) {
		return allRunning, t.Deploy(ctx)
	}},
	{Name: "shrink", change: func(ctx context.Context, t *trial.Trial) (goal, error) {
		return allRunning, t.Scale(ctx, trial.TwoFifths)
	}},
	{Name: "rolling-update", milestone: "all new pods run", change: func(ctx context.Context, t *trial.Trial) (goal, error) {
		return allRunning, t.Restart(ctx)
	}},
	{Name: "ami-change", milestone: "all pods run on the new AMI", change: func(ctx context.Context, t *trial.Trial) (goal, error) {
		released, err := t.ChangeImages(ctx)
		outdated := func(m trial.Machine) bool { return m.Billed() && !slices.Contains(released, m.Image.ID) }
		return func(view *trial.View) bool { return allRunning(view) && !slices.ContainsFunc(view.Machines, outdated) }, err
	}},
}

// ScenarioNames lists all scenarios.
func ScenarioNames() []string {
	var names []string
	for _, scenario := range scenarios {
		names = append(names, scenario.Name)
	}
	return names
}

// FindScenarios returns the scenarios with the given names.
func FindScenarios(names []string) ([]Scenario, error) {
	var found []Scenario
	for _, name := range names {
		i := slices.Index(ScenarioNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q; choose from %s", name, strings.Join(ScenarioNames(), ", "))
		}
		found = append(found, scenarios[i])
	}
	return found, nil
}
