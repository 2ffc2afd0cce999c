package terminal

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Command spells out a command for a person to paste. A shell takes each word as it is.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		// Only a NUL cannot be quoted, and no argument can hold one.
		quoted[i], _ = syntax.Quote(strings.ReplaceAll(word, "\x00", ""), syntax.LangBash)
		// The = of a flag or a label calls for quotes only in a command's first word.
		if bare := strings.ReplaceAll(word, "=", "-"); i > 0 && word != "" && word[0] != '=' && Command(bare) == bare {
			quoted[i] = word
		}
	}
	return strings.Join(quoted, " ")
}
