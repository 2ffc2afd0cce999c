// Package glob matches the wildcards of EC2 filters and IAM policies. Unlike in
// path.Match, * crosses slashes and brackets are ordinary characters.
package glob

import "unicode/utf8"

// Match reports whether text fits the pattern, in which * stands for any run of
// characters, ? for any one, and a backslash makes the next one literal.
func Match(pattern, text string) bool {
	// Only the last * ever needs to be tried again, so this takes no more than
	// len(pattern) * len(text) steps.
	var starPattern, starText string
	var starred bool
	for pattern != "" || text != "" {
		if pattern != "" && pattern[0] == '*' {
			pattern = pattern[1:]
			starred, starPattern, starText = true, pattern, text
			continue
		}
		var ok bool
		if pattern, text, ok = step(pattern, text); ok {
			continue
		}
		if !starred || starText == "" {
			return false
		}
		_, size := utf8.DecodeRuneInString(starText)
		starText = starText[size:]
		pattern, text = starPattern, starText
	}
	return true
}

// step matches one character and returns what is left of both strings.
func step(pattern, text string) (restOfPattern, restOfText string, ok bool) {
	if pattern == "" || text == "" {
		return "", "", false
	}
	wild := pattern[0] == '?'
	if pattern[0] == '\\' && len(pattern) > 1 {
		pattern = pattern[1:]
	}
	want, patternSize := utf8.DecodeRuneInString(pattern)
	got, textSize := utf8.DecodeRuneInString(text)
	return pattern[patternSize:], text[textSize:], wild || want == got
}

// MatchAny reports whether text fits one of the patterns.
func MatchAny(patterns []string, text string) bool {
	for _, pattern := range patterns {
		if Match(pattern, text) {
			return true
		}
	}
	return false
}
