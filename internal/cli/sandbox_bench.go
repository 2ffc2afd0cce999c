package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/dovetail/dovetail/internal/sandbox/bench"
	"github.com/dovetail/dovetail/internal/sandbox/trial"
	"github.com/dovetail/dovetail/internal/workload"
)

type benchFlags struct {
	sandbox        sandboxFlags
	peer, file     string
	records        string
	family         string
	pods           int
	seed           uint64
	scenarios      []string
	quiet, timeout time.Duration
}

func newSandboxBenchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure Dovetail, alone or side by side with another controller",
		Long: `Run each scenario in a fresh sandbox for each controller in turn, and print one table.
A ratio is Dovetail's figure divided by the peer's, so below 1 is better.

A scenario ends when nothing has changed for --quiet, which should be well above the pools' consolidateAfter.`,
		Example: `  dovetail sandbox bench
  dovetail sandbox bench --peer ./karpenter -f workload.yaml --scenario scale-up,shrink`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := f.resolve()
			if err != nil {
				return err
			}
			options.Progress = cmd.ErrOrStderr()
			return unlessInterrupted(cmd, bench.Run(cmd.Context(), options, cmd.OutOrStdout()))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.peer, "peer", "", "also measure this `binary`, run with no arguments")
	flags.StringVarP(&f.file, "filename", "f", "", "the workload's `file`; the example pool is added if it has none (default: a generated workload)")
	flags.StringVar(&f.family, "family", string(workload.Services), fmt.Sprint("the `kind` of workload to generate, one of ", workload.Families()))
	flags.IntVar(&f.pods, "pods", 200, "how many pods to generate")
	flags.Uint64Var(&f.seed, "seed", 1, "which workload of the family to generate")
	for _, name := range []string{"family", "pods", "seed"} {
		cmd.MarkFlagsMutuallyExclusive("filename", name)
	}
	flags.StringSliceVar(&f.scenarios, "scenario", bench.ScenarioNames(), "the `names` of the scenarios to run")
	flags.DurationVar(&f.quiet, "quiet", 45*time.Second, "how long nothing must change for a cluster to count as settled")
	flags.DurationVar(&f.timeout, "timeout", 15*time.Minute, "how long to wait for a cluster to settle")
	flags.StringVar(&f.records, "records", "", "keep each run in this `folder`, and reuse those of the same binary, workload and settings")
	f.sandbox.register(flags)
	return cmd
}

func (f *benchFlags) resolve() (options bench.Options, err error) {
	options.Quiet, options.Timeout, options.Records = f.quiet, f.timeout, f.records
	if options.Sandbox, err = f.sandbox.resolve(); err != nil {
		return options, err
	}
	if options.Scenarios, err = bench.FindScenarios(f.scenarios); err != nil {
		return options, err
	}
	options.Controllers = []bench.Controller{{
		Name:    filepath.Base(cmp.Or(f.sandbox.controller, "dovetail")),
		Command: options.Sandbox.Controller,
	}}
	if f.peer != "" {
		if _, err := exec.LookPath(f.peer); err != nil {
			return options, fmt.Errorf("--peer cannot be run: %w", err)
		}
		options.Controllers = append(options.Controllers, bench.Controller{Name: filepath.Base(f.peer), Command: []string{f.peer}})
	}
	options.Workload, err = f.readWorkload()
	return options, err
}

func (f *benchFlags) readWorkload() (*trial.Workload, error) {
	if f.file == "" {
		manifests, err := bench.GenerateManifests(workload.Family(f.family), f.pods, f.seed)
		if err != nil {
			return nil, err
		}
		return trial.ReadWorkload(manifests)
	}
	manifests, err := os.ReadFile(f.file)
	if err != nil {
		return nil, fmt.Errorf("reading the workload: %w", err)
	}
	parsed, err := trial.ReadWorkload(manifests)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.file, err)
	}
	return parsed, nil
}
