package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/dovetail/dovetail/internal/controller"
	"github.com/dovetail/dovetail/internal/controller/options"
)

func newControllerCommand() *cobra.Command {
	var settings options.Options
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Launch and remove the nodes of a cluster",
		Long: `Launch EC2 nodes for pending pods, and remove them when they are no longer needed.

It takes Karpenter's settings. Each flag has an environment variable, in upper
case with underscores (--cluster-name is CLUSTER_NAME), and the flag wins. The
cluster comes from KUBECONFIG or the pod's service account, and AWS credentials
and region from the SDK's usual sources.

With --observe it runs beside Karpenter: it takes no Lease, writes nothing to
Kubernetes or AWS, and reports what it would launch, remove and save.`,
		Example: "  dovetail controller --cluster-name prod --leader-election-namespace kube-system",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := settings.Resolve(cmd.Flags(), os.Getenv); err != nil {
				return err
			}
			return controller.Run(cmd.Context(), &settings, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	settings.Register(cmd.Flags())
	return cmd
}
