package process

import (
	"fmt"
	"os"
	"strings"
	"unicode"
)

const excerptLines = 8

// LogExcerpt names a log file and quotes the lines most likely to say why its program ended: the start of a Go panic
// if there is one, and otherwise the end.
func LogExcerpt(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	text := strings.TrimSpace(string(content))
	if text == "" {
		return path + " is empty"
	}
	lines := strings.Split(text, "\n")
	first := max(0, len(lines)-excerptLines)
	for i, line := range lines {
		if strings.HasPrefix(line, "panic: ") {
			first = i
		}
	}
	excerpt := fmt.Sprintf("from %s:", path)
	for _, line := range lines[first:min(len(lines), first+excerptLines)] {
		excerpt += "\n  " + Printable(line)
	}
	return excerpt
}

// Printable replaces the control characters in another program's text, so that it cannot steer the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
