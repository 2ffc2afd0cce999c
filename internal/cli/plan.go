package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/dovetail/dovetail/internal/preview"
	"github.com/dovetail/dovetail/internal/report"
	"github.com/dovetail/dovetail/internal/terminal"
)

// Exit statuses of plan, besides 0 and the 1 of any error.
const (
	exitUnplaced    = 3
	exitInterrupted = 130
)

func newPlanCommand() *cobra.Command {
	var source sourceFlags
	var output outputFlag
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
			source.paths = append(source.paths, args...)
			return runPlan(cmd, &source, &output)
		},
	}
	source.register(cmd)
	output.register(cmd, "table", "json")
	return cmd
}

func runPlan(cmd *cobra.Command, source *sourceFlags, output *outputFlag) error {
	write, err := choose("output", output.format, map[string]func(io.Writer, *report.Plan) error{"table": report.WriteTable, "json": report.WriteJSON})
	if err != nil {
		return err
	}
	plan, err := withProgress(cmd, func(progress *terminal.Progress) (*report.Plan, error) {
		in, err := source.read(cmd, progress)
		if err != nil {
			return nil, err
		}
		return preview.Plan(in.objects, in.options)
	})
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
