// Package terminal writes for a person's screen: colour and progress only where
// there is a terminal, and text from elsewhere always as text.
package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable spells out, as Go would, every character that a terminal could
// take for a command. Line breaks and tabs are among them.
func Printable(text string) string {
	return replaceUnprintable(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

func replaceUnprintable(text string, replacement func(rune) string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(replacement(r))
		}
	}
	return out.String()
}

// WriteJSON writes a value indented, and safe to show.
func WriteJSON[T any](w io.Writer, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	// JSON lets a string hold control characters above ASCII, which terminals obey.
	escaped := replaceUnprintable(string(encoded), func(r rune) string {
		var units strings.Builder
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&units, `\u%04x`, unit)
		}
		return units.String()
	})
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(escaped+"\n"), "", "  "); err != nil {
		return err
	}
	_, err = indented.WriteTo(w)
	return err
}
