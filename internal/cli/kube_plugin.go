package cli

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// The names by which kubectl finds a plugin, and the program that completes its arguments.
const (
	pluginName    = "kubectl-dovetail"
	completerName = "kubectl_complete-dovetail"
)

// ownName finds the program's name where an example runs it.
var ownName = regexp.MustCompile(`(?m)(^\s*|\| |\$\()dovetail `)

// invokedAs gives root the arguments of a process, and makes it a kubectl plugin if that is its name.
func invokedAs(root *cobra.Command, argv []string) *cobra.Command {
	name, args := strings.TrimSuffix(filepath.Base(argv[0]), ".exe"), argv[1:]
	if name == completerName {
		args = slices.Concat([]string{cobra.ShellCompRequestCmd}, args)
	}
	root.SetArgs(args)
	if name == pluginName || name == completerName {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl dovetail"}
		// kubectl's own completion script does that job.
		root.CompletionOptions.DisableDefaultCmd = true
		root.Example, _, _ = strings.Cut(root.Example, "\n  source ")
		renameExamples(root)
	}
	return root
}

func renameExamples(cmd *cobra.Command) {
	cmd.Example = ownName.ReplaceAllString(cmd.Example, "${1}kubectl dovetail ")
	for _, child := range cmd.Commands() {
		renameExamples(child)
	}
}
