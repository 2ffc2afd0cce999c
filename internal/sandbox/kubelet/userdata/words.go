package userdata

import (
	"fmt"
	"strings"
	"unicode"
)

// quoting describes a command-line syntax that, unlike a shell's, has nothing
// but words and quotes.
type quoting struct {
	// escape makes the next character literal, except within single quotes.
	escape rune
	// doubled says that a quote written twice within quotes stands for itself.
	doubled bool
}

var (
	// systemdQuoting is how the kubelet's unit splits its extra arguments.
	systemdQuoting    = quoting{escape: '\\'}
	powerShellQuoting = quoting{escape: '`', doubled: true}
)

func splitWords(line string, syntax quoting) ([]string, error) {
	var (
		words  []string
		word   strings.Builder
		inWord bool
		quote  rune
	)
	endWord := func() {
		if inWord {
			words = append(words, word.String())
		}
		word.Reset()
		inWord = false
	}
	runes := []rune(line)
	for i := 0; i < len(runes); i++ {
		r, more := runes[i], i+1 < len(runes)
		switch {
		case quote == 0 && unicode.IsSpace(r):
			endWord()
			continue
		case more && r == syntax.escape && quote != '\'',
			more && syntax.doubled && r == quote && runes[i+1] == quote:
			i++
			word.WriteRune(runes[i])
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		default:
			word.WriteRune(r)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c quote is never closed", quote)
	}
	endWord()
	return words, nil
}
