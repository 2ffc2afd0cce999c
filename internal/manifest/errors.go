package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/dovetail/dovetail/internal/terminal"
)

const (
	maxErrorsShown = 10
	// maxErrorRunes keeps a huge value from burying the message that quotes it.
	maxErrorRunes = 1000
)

// Error is one fault in the input.
type Error struct {
	Source Source
	// Object is the kind and name, if they are known.
	Object string
	// Cause starts with the field, if one is at fault.
	Cause string
}

// Error is one line, safe to print on a terminal whatever the input held.
func (e *Error) Error() string {
	text := e.Source.File + ": "
	if e.Source.Line > 0 {
		text = e.Source.String() + ": "
	}
	if e.Object != "" {
		text += e.Object + ": "
	}
	return printable(text + e.Cause)
}

func describeObject(kind, namespace, name string) string {
	switch {
	case name == "":
		return kind
	case namespace == "":
		return kind + " " + strconv.Quote(name)
	default:
		return kind + " " + strconv.Quote(namespace+"/"+name)
	}
}

func joinErrors(errs []error) error {
	if len(errs) > maxErrorsShown {
		errs = append(errs[:maxErrorsShown], fmt.Errorf("stopped after %d errors", maxErrorsShown))
	}
	return errors.Join(errs...)
}

func printable(text string) string {
	runes := []rune(text)
	if len(runes) > maxErrorRunes {
		runes = []rune(string(runes[:maxErrorRunes/2]) + " ... " + string(runes[len(runes)-maxErrorRunes/2:]))
	}
	return terminal.Printable(string(runes))
}

// placeholder matches the marks of Helm, Jinja, envsubst, Terraform and <fill-me-in>.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{\{[^\n]{0,80}?\}\}|\{%[^\n]{0,80}?%\}|[$%]\{[^}\n]{1,80}\}|\$\(?[A-Z][A-Z0-9_]+\)?|<[A-Za-z][-\w .]{0,60}>`)
})

// templateCause explains a fault by a placeholder in the text at fault, or
// returns "". Placeholders elsewhere are left alone: scripts are full of them.
func templateCause(text []byte) string {
	found := placeholder().Find(text)
	if found == nil {
		return ""
	}
	return unfilledTemplate(string(found))
}

func unfilledTemplate(mark string) string {
	return "unfilled template " + mark + "; render the file first, for example with helm template or envsubst"
}
