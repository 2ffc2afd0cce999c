// Package cli defines Dovetail's commands and flags.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// exitError ends a command that has said all it has to with a status other than 0.
type exitError struct{ code int }

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", e.code) }

// Main runs the command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return execute(ctx, newRootCommand())
}

func execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	var exit exitError
	switch {
	case err == nil:
		return 0
	case errors.As(err, &exit):
		return exit.code
	default:
		root.PrintErrln("dovetail:", err)
		return 1
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "dovetail",
		Short:         "A Kubernetes node autoscaler for EC2 that serves Karpenter's API",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newCatalogCommand(),
		newControllerCommand(),
		newPlanCommand(),
		newSandboxCommand(),
		newVersionCommand(),
	)
	return root
}
