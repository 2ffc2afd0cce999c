// Reference writes the manual's pages that list every field of the CRDs and every flag of the commands.
package main

//go:generate go run .

import (
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/dovetail/dovetail/api/crds"
	"github.com/dovetail/dovetail/internal/cli"
)

const (
	docsFolder = "../../docs"
	banner     = "<!-- Written by `make generate`. Do not edit. -->\n\n"
)

func main() {
	for name, text := range pages() {
		if err := os.WriteFile(filepath.Join(docsFolder, name), []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func pages() map[string]string {
	return map[string]string{
		"reference-api.md": banner + kindsPage(crds.All()),
		"reference-cli.md": banner + commandsPage(cli.Tree()),
	}
}

var markup = strings.NewReplacer(`\`, `\\`, "<", `\<`, "*", `\*`)

// prose makes text one line that Markdown shows as it is.
func prose(text string) string { return markup.Replace(strings.Join(strings.Fields(text), " ")) }

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func link(heading string) string {
	return "[" + heading + "](#" + strings.ToLower(strings.ReplaceAll(heading, " ", "-")) + ")"
}

// table is empty if there are no rows.
func table(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var out strings.Builder
	line := func(cells []string) {
		for _, cell := range cells {
			out.WriteString(strings.TrimRight("| "+strings.ReplaceAll(cell, "|", `\|`), " ") + " ")
		}
		out.WriteString("|\n")
	}
	out.WriteString("\n")
	line(header)
	out.WriteString(strings.Repeat("|---", len(header)) + "|\n")
	for _, row := range rows {
		line(row)
	}
	return out.String()
}
