package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/dovetail/dovetail/internal/catalog/data"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/manifest"
	"github.com/dovetail/dovetail/internal/preview"
	"github.com/dovetail/dovetail/internal/report"
)

// Exit statuses of plan, besides 0 and the 1 of any error.
const (
	exitUnplaced    = 3
	exitInterrupted = 130
)

type planFlags struct {
	paths            []string
	output           string
	catalog          string
	preferencePolicy string
	minValuesPolicy  string
	minSaving        float64
	spotToSpot       bool
}

func newPlanCommand() *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use:   "plan -f PATH...",
		Short: "Show the nodes that a set of manifests needs, and what they cost",
		Long: `Show the nodes that a set of manifests needs, and what they cost.

Plan reads NodePools, EC2NodeClasses and workloads, and runs the controller's own
engine on them. It needs no cluster, network or credentials. Nodes, NodeClaims and
running pods in the input count as the cluster that exists already, and the plan
then also shows the nodes that the controller would remove or replace next.

It exits with 0 if every pod is placed, 3 if some are not, and 1 on bad input.`,
		Example: `  dovetail plan -f examples/
  helm template shop ./chart | dovetail plan -f - -f pool.yaml
  dovetail plan -f app.yaml -o json | jq .costPerHour.after`,
		RunE: func(cmd *cobra.Command, args []string) error {
			// The shell turns -f *.yaml into one flag and many arguments.
			flags.paths = append(flags.paths, args...)
			return runPlan(cmd, &flags)
		},
	}
	cmd.Flags().StringArrayVarP(&flags.paths, "filename", "f", nil, "YAML or JSON file, folder, or - for standard input; may be repeated")
	cmd.Flags().StringVarP(&flags.output, "output", "o", "table", "table or json")
	cmd.Flags().StringVar(&flags.catalog, "catalog", "", "instance types and prices from 'dovetail catalog pull' (default: built-in, us-east-1)")
	cmd.Flags().StringVar(&flags.preferencePolicy, "preference-policy", "Respect", "Respect or Ignore pods' preferred affinities and spreads")
	cmd.Flags().StringVar(&flags.minValuesPolicy, "min-values-policy", "Strict", "Strict, or BestEffort to launch with fewer values than minValues")
	cmd.Flags().Float64Var(&flags.minSaving, "consolidation-min-saving", engine.DefaultMinSaving, "fraction of the removed nodes' price that a consolidation has to save")
	cmd.Flags().BoolVar(&flags.spotToSpot, "spot-to-spot", false, "replace spot nodes by cheaper ones, as under the gate SpotToSpotConsolidation")
	return cmd
}

func runPlan(cmd *cobra.Command, flags *planFlags) error {
	write, err := choose("output", flags.output, map[string]func(io.Writer, *report.Plan) error{"table": report.WriteTable, "json": report.WriteJSON})
	if err != nil {
		return err
	}
	plan, err := interruptibly(cmd.Context(), func() (*report.Plan, error) { return planFiles(flags, cmd.InOrStdin()) })
	if err != nil {
		return err
	}
	if err := write(cmd.OutOrStdout(), plan); err != nil {
		return err
	}
	if len(plan.Unplaced) > 0 {
		return exitError{code: exitUnplaced}
	}
	return nil
}

// interruptibly returns on Ctrl-C, even while work waits for standard input.
// The work has no effects, so it can be left to end with the process.
func interruptibly(ctx context.Context, work func() (*report.Plan, error)) (*report.Plan, error) {
	var plan *report.Plan
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		plan, err = work()
	}()
	select {
	case <-done:
		return plan, err
	case <-ctx.Done():
		return nil, exitError{code: exitInterrupted}
	}
}

func planFiles(flags *planFlags, stdin io.Reader) (*report.Plan, error) {
	policies, err := flags.policies()
	if err != nil {
		return nil, err
	}
	if len(flags.paths) == 0 {
		return nil, errors.New("plan needs manifests: give -f a file, a folder, or - for standard input")
	}
	if !(flags.minSaving >= 0 && flags.minSaving < 1) {
		return nil, fmt.Errorf("--consolidation-min-saving is %v, but must be a fraction from 0 to below 1, such as 0.05", flags.minSaving)
	}
	options := preview.Options{Policies: policies, MinSaving: flags.minSaving, SpotToSpot: flags.spotToSpot, CatalogName: "the built-in catalog", Clock: clock.RealClock{}}
	if flags.catalog != "" {
		options.CatalogName = flags.catalog
	}
	// For a small input the catalog takes as long to load as the manifests.
	loaded := make(chan error, 1)
	go func() {
		var err error
		options.Catalog, err = data.Load(flags.catalog)
		loaded <- err
	}()
	set, err := manifest.Read(flags.paths, stdin)
	if err := errors.Join(err, <-loaded); err != nil {
		return nil, err
	}
	return preview.Plan(set, options)
}

func (f *planFlags) policies() (cluster.Options, error) {
	ignore, preferenceErr := choose("preference-policy", f.preferencePolicy, map[string]bool{"Respect": false, "Ignore": true})
	relax, minValuesErr := choose("min-values-policy", f.minValuesPolicy, map[string]bool{"Strict": false, "BestEffort": true})
	return cluster.Options{IgnorePreferences: ignore, RelaxMinValues: relax}, errors.Join(preferenceErr, minValuesErr)
}

func choose[T any](flag, value string, choices map[string]T) (T, error) {
	choice, known := choices[value]
	if !known {
		return choice, fmt.Errorf("--%s is %q, but must be one of %s", flag, value, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice, nil
}
