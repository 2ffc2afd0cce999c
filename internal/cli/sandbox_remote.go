package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dovetail/dovetail/internal/sandbox"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// newRemoteCommand returns a command that acts on a sandbox that another process is running.
func newRemoteCommand(use, short string, run func(*cobra.Command, *awssim.Remote) error) *cobra.Command {
	var flag string
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir := cmp.Or(flag, os.Getenv(sandbox.DirVariable))
			if dir == "" {
				return errors.New("which sandbox? Source its env file, or pass --dir")
			}
			remote, err := sandbox.Connect(dir)
			if err != nil {
				return err
			}
			return run(cmd, remote)
		},
	}
	cmd.Flags().StringVar(&flag, "dir", "", "the sandbox's `folder` (default: the one whose env file was sourced)")
	return cmd
}

func newSandboxInstancesCommand() *cobra.Command {
	return newRemoteCommand("instances", "List a running sandbox's instances and what they cost", func(cmd *cobra.Command, remote *awssim.Remote) error {
		instances, err := remote.Instances(cmd.Context())
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "INSTANCE\tNODE\tTYPE\tZONE\tCAPACITY\tSTATE\tUSD/H")
		for _, i := range instances {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%.4f\n", i.ID, i.PrivateDNSName, i.Type, i.Zone, i.CapacityType, i.State, i.PricePerHour)
		}
		return table.Flush()
	})
}

func newSandboxCallsCommand() *cobra.Command {
	return newRemoteCommand("calls", "Count the AWS calls made in a running sandbox", func(cmd *cobra.Command, remote *awssim.Remote) error {
		calls, err := remote.Calls(cmd.Context())
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "CALLER\tACTION\tTOTAL\tFAILED\tTHROTTLED")
		for _, c := range calls {
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\n", c.Caller, c.Action, c.Total, c.Failed, c.Throttled)
		}
		return table.Flush()
	})
}
