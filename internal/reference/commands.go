package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func commandsPage(root *cobra.Command) string {
	var index [][]string
	var sections strings.Builder
	for _, command := range descendants(root) {
		index = append(index, []string{link(command.CommandPath()), prose(command.Short)})
		sections.WriteString(commandSection(command))
	}
	return "# Commands and flags\n\n`--help` after any command says the same, and adds a description and examples.\n" +
		table([]string{"Command", "What it does"}, index) + sections.String()
}

// descendants are the commands that do something. The shells of completion count as one.
func descendants(parent *cobra.Command) []*cobra.Command {
	var commands []*cobra.Command
	for _, command := range parent.Commands() {
		switch {
		case !command.IsAvailableCommand():
		case command.Name() == "completion":
			commands = append(commands, command)
		case command.Runnable():
			commands = append(append(commands, command), descendants(command)...)
		default:
			commands = append(commands, descendants(command)...)
		}
	}
	return commands
}

func commandSection(command *cobra.Command) string {
	usage := command.UseLine()
	if !command.Runnable() {
		var choices []string
		for _, child := range command.Commands() {
			choices = append(choices, child.Name())
		}
		usage += " " + strings.Join(choices, "|")
	}
	var rows [][]string
	add := func(flag *pflag.Flag) {
		if !flag.Hidden {
			rows = append(rows, flagRow(flag))
		}
	}
	command.LocalFlags().VisitAll(add)
	command.InheritedFlags().VisitAll(add)
	return fmt.Sprintf("\n## %s\n\n    %s\n%s", command.CommandPath(), usage, table([]string{"Flag", "Default", "Meaning"}, rows))
}

func flagRow(flag *pflag.Flag) []string {
	argument, usage := pflag.UnquoteUsage(flag)
	name := code(strings.TrimSpace("--" + flag.Name + " " + argument))
	if flag.Shorthand != "" {
		name = code("-"+flag.Shorthand) + ", " + name
	}
	preset := flag.DefValue
	if slices.Contains([]string{"false", "0", "0s", "[]"}, preset) {
		preset = ""
	}
	return []string{name, code(strings.Trim(preset, "[]")), prose(usage)}
}
