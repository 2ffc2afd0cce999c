package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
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

// Count is a number and its noun, such as "1 pod" or "12,000 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return thousands(strconv.Itoa(n)) + " " + noun
}

func dollars(amount float64, decimals int) string {
	whole, fraction, _ := strings.Cut(fmt.Sprintf("%.*f", decimals, amount), ".")
	return strings.TrimSuffix(thousands(whole)+"."+fraction, ".")
}

func thousands(digits string) string {
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
