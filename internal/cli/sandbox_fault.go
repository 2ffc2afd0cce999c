package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// faultFlags adds some of the flags that fill in a fault.
type faultFlags func(*pflag.FlagSet, *awssim.Fault)

type faultCommand struct {
	kind           awssim.FaultKind
	short, example string
	flags          []faultFlags
}

func faultCommands() []faultCommand {
	calls, instances := []faultFlags{callFlags, limitFlags}, []faultFlags{poolFlags, instanceFlags}
	return []faultCommand{
		{awssim.SoldOut, "Fail launches for lack of capacity", "--instance-type 'm6a.*' --zone us-east-1a --for 10m", []faultFlags{poolFlags, codeFlag, limitFlags}},
		{awssim.FullSubnets, "Leave subnets with no free address", "--zone us-east-1b", []faultFlags{subnetFlags, limitFlags}},
		{awssim.NeverJoin, "Keep new instances from becoming nodes", "--count 1", []faultFlags{poolFlags, limitFlags}},
		{awssim.LateVisibility, "Deny for a while that new instances exist", "--delay 1m", []faultFlags{poolFlags, delayFlag, limitFlags}},
		{awssim.Throttle, "Refuse calls as too frequent", "--action CreateFleet --for 1m", calls},
		{awssim.ServerError, "Fail calls with a server error", "--action 'ec2:Describe*' --count 20", []faultFlags{callFlags, codeFlag, limitFlags}},
		{awssim.LostReply, "Carry calls out, then drop the connection", "--action CreateFleet --count 1", calls},
		{awssim.Slow, "Hold calls up before carrying them out", "--action CreateFleet --delay 10s", []faultFlags{callFlags, delayFlag, limitFlags}},
		{awssim.ZonalShift, "Shift the cluster away from a zone", "--zone us-east-1c --for 10m", []faultFlags{shiftFlags}},
		{awssim.SpotInterruption, "Warn of spot instances' end, and terminate them two minutes later", "--count 2", instances},
		{awssim.Rebalance, "Recommend rebalancing spot instances", "--zone us-east-1a", instances},
		{awssim.Maintenance, "Schedule instances for retirement", "--count 1", instances},
		{awssim.Crash, "Crash instances' operating systems", "--instance i-0123456789abcdef0", instances},
		{awssim.NewAMI, "Release a new version of every EKS-optimized image", "", nil},
	}
}

func poolFlags(flags *pflag.FlagSet, fault *awssim.Fault) {
	flags.StringVar(&fault.InstanceType, "instance-type", "", "only these instance types")
	flags.StringVar(&fault.Zone, "zone", "", "only these zones")
	flags.StringVar(&fault.CapacityType, "capacity-type", "", "only on-demand, spot or reserved")
}

func subnetFlags(flags *pflag.FlagSet, fault *awssim.Fault) {
	flags.StringVar(&fault.Subnet, "subnet", "", "only the subnets with these ids")
	flags.StringVar(&fault.Zone, "zone", "", "only the subnets in these zones")
}

func callFlags(flags *pflag.FlagSet, fault *awssim.Fault) {
	flags.StringVar(&fault.Action, "action", "", "only these calls, such as ec2:CreateFleet or Describe*")
	flags.StringVar((*string)(&fault.Caller), "caller", string(awssim.Controller), "whose calls: controller, admin, or empty for both")
}

func codeFlag(flags *pflag.FlagSet, fault *awssim.Fault) {
	flags.StringVar(&fault.Code, "code", "", "fail with this AWS error code instead")
}

func delayFlag(flags *pflag.FlagSet, fault *awssim.Fault) {
	flags.DurationVar(&fault.Delay, "delay", 5*time.Second, "how long each call is held up, or each instance hidden")
}

func shiftFlags(flags *pflag.FlagSet, fault *awssim.Fault) {
	flags.StringVar(&fault.Zone, "zone", "", "the zone to leave (required)")
	forFlag(flags, fault)
}

func limitFlags(flags *pflag.FlagSet, fault *awssim.Fault) {
	flags.IntVar(&fault.Skip, "skip", 0, "let this many matches pass first")
	flags.IntVar(&fault.Count, "count", 0, "end the fault once it has struck this many times (default: no limit)")
	forFlag(flags, fault)
}

func forFlag(flags *pflag.FlagSet, fault *awssim.Fault) {
	flags.DurationVar(&fault.For, "for", 0, "end the fault after this long (default: when cleared)")
}

func instanceFlags(flags *pflag.FlagSet, fault *awssim.Fault) {
	flags.StringVar(&fault.Instance, "instance", "", "only the instances with these ids")
	flags.IntVar(&fault.Count, "count", 0, "strike this many instances, oldest first (default: all that match)")
}

func newSandboxFaultCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fault",
		Short: "Make a running sandbox's AWS misbehave",
		Long:  "Make a running sandbox's AWS misbehave. Flags that select take the wildcards * and ?, and match everything if left out.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, fault := range faultCommands() {
		cmd.AddCommand(fault.command())
	}
	cmd.AddCommand(
		newRemoteCommand("list", "List the faults that are in force", listFaults),
		newRemoteCommand("clear", "End every fault", func(cmd *cobra.Command, remote *awssim.Remote) error {
			return remote.ClearFaults(cmd.Context())
		}),
	)
	return cmd
}

func (f faultCommand) command() *cobra.Command {
	fault := awssim.Fault{Kind: f.kind}
	cmd := newRemoteCommand(string(f.kind), f.short, func(cmd *cobra.Command, remote *awssim.Remote) error {
		struck, err := remote.Inject(cmd.Context(), fault)
		if err != nil {
			return err
		}
		for _, id := range struck {
			fmt.Fprintln(cmd.OutOrStdout(), id)
		}
		if len(struck) == 0 { // a fault that happens once strikes something or fails
			fmt.Fprintln(cmd.OutOrStdout(), "In force:", describeFault(fault))
		}
		return nil
	})
	cmd.Example = fmt.Sprintf("  dovetail sandbox fault %s %s", f.kind, f.example)
	for _, add := range f.flags {
		add(cmd.Flags(), &fault)
	}
	return cmd
}

func listFaults(cmd *cobra.Command, remote *awssim.Remote) error {
	faults, err := remote.Faults(cmd.Context())
	if err != nil {
		return err
	}
	if len(faults) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No fault is in force.")
	}
	for _, fault := range faults {
		fmt.Fprintln(cmd.OutOrStdout(), describeFault(fault))
	}
	return nil
}

func describeFault(fault awssim.Fault) string {
	words := []string{string(fault.Kind)}
	for _, selector := range [][2]string{
		{"instance-type", fault.InstanceType}, {"zone", fault.Zone}, {"capacity-type", fault.CapacityType},
		{"subnet", fault.Subnet}, {"action", fault.Action}, {"caller", string(fault.Caller)}, {"code", fault.Code},
	} {
		if selector[1] != "" {
			words = append(words, fmt.Sprintf("%s=%q", selector[0], selector[1]))
		}
	}
	if fault.Delay > 0 {
		words = append(words, "delay="+fault.Delay.String())
	}
	if fault.Skip > 0 {
		words = append(words, fmt.Sprintf("skip=%d", fault.Skip))
	}
	if fault.Count > 0 {
		words = append(words, fmt.Sprintf("count=%d", fault.Count))
	}
	if fault.For > 0 {
		words = append(words, "for="+fault.For.String())
	}
	return strings.Join(words, " ")
}
