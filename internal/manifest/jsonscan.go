package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
)

// The functions in this file find the bounds of values without decoding them.
// That is many times faster than a decoding pass, and keeps line numbers.

var causeTooDeep = fmt.Sprintf("nesting is past the limit of %d levels", MaxDepth)

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func skipSpace(text []byte, i int) int {
	for i < len(text) && isSpace(text[i]) {
		i++
	}
	return i
}

// scanValue returns the end of the value that starts at i, and how deeply it
// nests. For text that is not JSON, the end is still after i and within the text.
func scanValue(text []byte, i int) (end, maxDepth int) {
	depth := 0
	for ; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
			maxDepth = max(maxDepth, depth)
		case '}', ']':
			depth--
		default:
			if depth > 0 || i+1 < len(text) && strings.IndexByte(",]} \t\r\n", text[i+1]) < 0 {
				continue
			}
		}
		if depth <= 0 {
			return min(i+1, len(text)), maxDepth
		}
	}
	return len(text), maxDepth
}

func checkJSON(value span) error {
	if json.Valid(value.text) {
		return nil
	}
	err := json.Unmarshal(value.text, &json.RawMessage{})
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before, after := value.cut(max(0, int(syntax.Offset)-1))
		if last := len(bytes.TrimRight(before.text, " \t\r\n")) - 1; last > 0 && before.text[last] == ',' && bytes.ContainsAny(after.text[:1], "]}") {
			return value.from(last).fault("invalid JSON: a comma after the last item; remove it")
		}
		value = after
	}
	return value.fault("invalid JSON: " + err.Error())
}

// child is a member of an object or an item of an array.
type child struct {
	span
	// key is the member's name, or "" for an item.
	key string
	// line is where the key is, which for a nested value is above the value.
	line int
}

// children yields what a valid JSON object or array holds, and nothing for other values.
func children(parent span) iter.Seq2[int, child] {
	return func(yield func(int, child) bool) {
		if !parent.isObject() && !parent.isArray() {
			return
		}
		// after steps over one punctuation mark and the space around it.
		after := func(s span) span { return s.from(skipSpace(s.text, skipSpace(s.text, 0)+1)) }
		rest := after(parent)
		for i := 0; len(rest.text) > 1; i++ {
			next := child{line: rest.source.Line}
			if parent.isObject() {
				end, _ := scanValue(rest.text, 0)
				next.key = unquote(rest.text[:end])
				rest = after(rest.from(end))
			}
			end, _ := scanValue(rest.text, 0)
			next.span, rest = rest.cut(end)
			if !yield(i, next) {
				return
			}
			rest = after(rest)
		}
	}
}

func (s span) isObject() bool { return startsWith(s.text, '{') }
func (s span) isArray() bool  { return startsWith(s.text, '[') }
func (s span) isNull() bool   { return startsWith(s.text, 'n') }

func startsWith(text []byte, first byte) bool { return len(text) > 0 && text[0] == first }

// unquote returns the value of a valid JSON string, and "" for other values.
func unquote(text []byte) string {
	if !startsWith(text, '"') {
		return ""
	}
	if bytes.IndexByte(text, '\\') < 0 {
		return string(text[1 : len(text)-1])
	}
	var value string
	_ = json.Unmarshal(text, &value) // The text is known to be valid.
	return value
}

// blankZeroFractions rewrites numbers like 3.0 as 3, in place, and reports
// whether there were any. kubectl takes them for whole numbers, and Go does not.
func blankZeroFractions(value span) bool {
	changed := false
	for _, next := range children(value) {
		changed = blankZeroFractions(next.span) || changed
	}
	// Only a number can end in a point and zeros.
	if whole, ok := bytes.CutSuffix(bytes.TrimRight(value.text, "0"), []byte(".")); ok {
		copy(value.text[len(whole):], bytes.Repeat([]byte(" "), len(value.text)))
		return true
	}
	return changed
}

// find follows a field path, such as spec.containers[0].name, as far as the
// JSON has it. It reports whether that was all the way.
func find(root span, path string) (child, bool) {
	found := child{span: root, line: root.source.Line}
	for rest := "." + path; rest != ""; {
		var best child
		longest := 0
		for i, next := range children(found.span) {
			name := next.key
			if found.isArray() {
				name = strconv.Itoa(i)
			}
			// Keys may hold dots themselves, so the longest match wins.
			for _, step := range []string{"." + name, "[" + name + "]"} {
				tail, ok := strings.CutPrefix(rest, step)
				if ok && len(step) >= longest && (tail == "" || tail[0] == '.' || tail[0] == '[') {
					best, longest = next, len(step)
				}
			}
		}
		if longest == 0 {
			return found, false
		}
		found, rest = best, rest[longest:]
	}
	return found, true
}
