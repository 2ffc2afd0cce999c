package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func commandsPage(root *cobra.Command) string {
	var links []string
	var sections strings.Builder
	for _, command := range offered(root) {
		links = append(links, link(command.CommandPath()))
		writeCommand(&sections, command, "##")
	}
	return "# Commands and flags\n\n" + strings.Join(links, ", ") + ".\n\n`--help` after any command adds a description and examples.\n" + sections.String()
}

func offered(parent *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(parent.Commands()), func(command *cobra.Command) bool { return !command.IsAvailableCommand() })
}

func writeCommand(out *strings.Builder, command *cobra.Command, level string) {
	children := offered(command)
	usage := command.UseLine()
	if len(children) > 0 {
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		usage = command.CommandPath() + " (" + strings.Join(names, " | ") + ")"
	}
	var rows [][]string
	// A parent's flags stand once, under the parent.
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			rows = append(rows, flagRow(flag))
		}
	})
	fmt.Fprintf(out, "\n%s %s\n\n%s: %s\n%s", level, command.CommandPath(), prose(command.Short), code(usage), table([]string{"Flag", "Default", "Meaning"}, rows))
	// The shells of completion differ only in name.
	if command.Name() != "completion" {
		for _, child := range children {
			writeCommand(out, child, level+"#")
		}
	}
}

func flagRow(flag *pflag.Flag) []string {
	argument, usage := pflag.UnquoteUsage(flag)
	name := code(strings.TrimSpace("--" + flag.Name + " " + strings.TrimSuffix(argument, "Array")))
	if flag.Shorthand != "" {
		name = code("-"+flag.Shorthand) + ", " + name
	}
	preset := flag.DefValue
	if slices.Contains([]string{"false", "0", "0s", "[]"}, preset) {
		preset = ""
	}
	return []string{name, strings.ReplaceAll(code(strings.Trim(preset, "[]")), ",", "`, `"), prose(usage)}
}
