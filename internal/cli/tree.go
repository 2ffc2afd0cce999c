package cli

import "github.com/spf13/cobra"

// Tree returns all commands with their flags, for the manual's reference.
func Tree() *cobra.Command {
	root := newRootCommand()
	root.InitDefaultCompletionCmd()
	return root
}
