package glob

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatchAgreesWithARegularExpression(t *testing.T) {
	tokens := map[string]string{"*": ".*", "?": ".", `\*`: `\*`, `\\`: `\\`, "a": "a", "/": "/", "é": "é", "[": `\[`}
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"*", "?", `\*`, `\\`, "a", "/", "é", "["}), 0, 5).Draw(t, "pattern")
		text := rapid.StringOfN(rapid.RuneFrom([]rune(`aa/é*[\`)), 0, 5, -1).Draw(t, "text")
		var expression strings.Builder
		for _, part := range parts {
			expression.WriteString(tokens[part])
		}
		pattern := strings.Join(parts, "")
		if got, want := Match(pattern, text), regexp.MustCompile("^"+expression.String()+"$").MatchString(text); got != want {
			t.Fatalf("Match(%q, %q) = %t, want %t", pattern, text, got, want)
		}
	})
}

func TestMatchTriesAStarAgain(t *testing.T) {
	for text, want := range map[string]bool{"a/b/b-c": true, "ab-c": true, "a/b/b-cd": false, "a-c": false} {
		if got := Match("a*b-?", text); got != want {
			t.Errorf("Match(%q) = %t, want %t", text, got, want)
		}
	}
}
