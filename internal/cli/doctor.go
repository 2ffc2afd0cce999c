package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/internal/aws/sdk"
	"github.com/dovetail/dovetail/internal/doctor"
	"github.com/dovetail/dovetail/internal/terminal"
)

// exitUnhealthy tells a failed check from a doctor that could not start.
const exitUnhealthy = 3

type doctorFlags struct {
	kube       kubeFlags
	output     outputFlag
	controller string
	options    doctor.Options
}

func newDoctorCommand() *cobra.Command {
	var flags doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the cluster and its AWS account for what the controller needs",
		Long: `Check the cluster and its AWS account for what the controller needs: its Deployment,
the CRDs, its ServiceAccount's permissions, IAM by dry run, selectors that match
nothing, subnets' free addresses and the interruption queue. Each finding has its fix.

Doctor changes nothing and reads no message from the queue. It takes the controller's
settings from its Deployment, and AWS credentials from where the aws command does.

It exits with 0 if no check fails, 3 if any does, and 1 on bad usage.`,
		Example: `  dovetail doctor
  AWS_PROFILE=prod dovetail doctor --context prod
  dovetail doctor -o json | jq '.findings[] | select(.status != "ok")'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.kube.register(cmd)
	flags.output.register(cmd, "table", "json")
	cmd.Flags().Lookup("namespace").Usage = "namespace of --controller, if that names none"
	cmd.Flags().StringVar(&flags.controller, "controller", "", "the controller's Deployment, as NAME or NAMESPACE/NAME (default: search the cluster)")
	cmd.Flags().StringVar(&flags.options.ClusterName, "cluster-name", "", "name of the cluster (default: the controller's setting)")
	cmd.Flags().StringVar(&flags.options.Queue, "interruption-queue", "", "name of the SQS queue (default: the controller's setting)")
	completeFlag(cmd, "controller", func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return flags.kube.completeNames(cmd, appsv1.SchemeGroupVersion.WithResource("deployments"), flags.kube.namespace())
	})
	completeFlag(cmd, "cluster-name", cobra.NoFileCompletions)
	completeFlag(cmd, "interruption-queue", cobra.NoFileCompletions)
	return cmd
}

func (f *doctorFlags) run(cmd *cobra.Command) error {
	write, err := choose("output", f.output.format, map[string]func(io.Writer, *doctor.Report) error{
		"table": doctor.WriteTable, "json": terminal.WriteJSON[*doctor.Report],
	})
	if err != nil {
		return err
	}
	o := f.options
	if o.Deployment, err = f.deployment(); err != nil {
		return err
	}
	if o.Config, err = f.kube.config(); err != nil {
		return err
	}
	o.Kubectl, o.Clock = append([]string{"kubectl"}, f.kube.selection()...), clock.RealClock{}
	o.AWS = func(ctx context.Context, region string) (aws.Config, error) {
		return sdk.LoadConfig(ctx, config.WithRegion(region))
	}
	findings, err := withProgress(cmd, func(progress *terminal.Progress) (*doctor.Report, error) {
		o.Progress = progress.Set
		return doctor.Run(cmd.Context(), o), nil
	})
	if err == nil {
		err = write(cmd.OutOrStdout(), findings)
	}
	if err == nil && findings.Count(doctor.Failed) > 0 {
		return exitError{code: exitUnhealthy}
	}
	return err
}

func (f *doctorFlags) deployment() (client.ObjectKey, error) {
	namespace, name, qualified := strings.Cut(f.controller, "/")
	switch {
	case !qualified:
		return client.ObjectKey{Namespace: f.kube.namespace(), Name: f.controller}, nil
	case namespace == "" || name == "" || strings.Contains(name, "/"):
		return client.ObjectKey{}, fmt.Errorf("--controller is %q, but must be NAME or NAMESPACE/NAME", f.controller)
	default:
		return client.ObjectKey{Namespace: namespace, Name: name}, nil
	}
}
