package manifest

import (
	"bytes"
	"fmt"
	"strings"
)

var (
	causeTooLarge     = fmt.Sprintf("the object is past the limit of %d MiB", MaxObjectBytes>>20)
	causeListTooLarge = fmt.Sprintf("a list that cannot be read item by item is past the limit of %d MiB; give it as JSON, or as documents", MaxWholeListBytes>>20)
)

// splitYAMLList cuts a List in block style into items, because a parsed YAML
// document takes some thirty times its size in memory. Any other document stays
// whole, as does one whose items refer to anchors.
func splitYAMLList(document span) []chunk {
	outline := outlineYAML(document.text)
	switch {
	case !outline.isSequence && !strings.HasSuffix(outline.kind, "List"):
		return []chunk{bounded(document, MaxObjectBytes, causeTooLarge)}
	case outline.kind != "List" || len(outline.starts) < 2 || mayHaveAlias(document.text):
		return []chunk{bounded(document, MaxWholeListBytes, causeListTooLarge)}
	}

	starts := outline.starts
	head, rest := document.cut(starts[0])
	var chunks []chunk
	for i := 1; i < len(starts); i++ {
		var item span
		item, rest = rest.cut(starts[i] - starts[i-1])
		chunks = append(chunks, bounded(item, MaxObjectBytes, causeTooLarge))
	}
	// What surrounds the items is parsed too, so that nothing in it goes unnoticed.
	if len(head.text)+len(rest.text) > MaxObjectBytes {
		return []chunk{{err: document.fault(causeTooLarge)}}
	}
	gap := bytes.Repeat([]byte("\n"), rest.source.Line-head.from(len(head.text)).source.Line)
	head.text = bytes.Join([][]byte{head.text, gap, rest.text}, nil)
	return append(chunks, chunk{span: head})
}

// bounded refuses long text before the parser has spent time and memory on it.
func bounded(text span, limit int, cause string) chunk {
	if len(text.text) > limit {
		return chunk{err: text.from(skipSpace(text.text, 0)).fault(cause)}
	}
	return chunk{span: text}
}

// outline is what the indentation of a YAML document shows.
type outline struct {
	kind string
	// isSequence is set if the document is a bare list.
	isSequence bool
	// starts are the offsets of the entries of items, and then of what follows the last.
	starts []int
}

func outlineYAML(text []byte) outline {
	var o outline
	offset, inItems, itemIndent := 0, false, 0
	for line := range bytes.Lines(text) {
		content := bytes.TrimLeft(line, " ")
		indent, isEntry := len(line)-len(content), startsWithWord(content, "-")
		switch {
		case len(content) == 0 || isSpace(content[0]) || content[0] == '#':
		case inItems && isEntry && (len(o.starts) == 0 || indent == itemIndent):
			o.starts, itemIndent = append(o.starts, offset), indent
		case indent > 0:
			inItems = inItems && len(o.starts) > 0
		default:
			if inItems {
				o.starts = append(o.starts, offset)
			}
			trimmed := bytes.TrimSpace(line)
			inItems = string(trimmed) == "items:" && len(o.starts) == 0
			o.isSequence = o.isSequence || isEntry && offset == skipSpace(text, 0)
			if kind, isKind := bytes.CutPrefix(trimmed, []byte("kind:")); isKind {
				o.kind = string(bytes.Trim(kind, ` "'`))
			}
		}
		offset += len(line)
	}
	if inItems {
		o.starts = append(o.starts, offset)
	}
	return o
}

// mayHaveAlias looks for &name and *name together. Either alone is common in shell scripts.
func mayHaveAlias(text []byte) bool {
	anchors := namesAfter('&', text)
	if len(anchors) == 0 {
		return false
	}
	for name := range namesAfter('*', text) {
		if anchors[name] {
			return true
		}
	}
	return false
}

func namesAfter(mark byte, text []byte) map[string]bool {
	names := map[string]bool{}
	for {
		_, rest, found := bytes.Cut(text, []byte{mark})
		if !found {
			return names
		}
		end := 0
		for end < len(rest) && (isWordByte(rest[end]) || rest[end] == '_') {
			end++
		}
		if end > 0 {
			names[string(rest[:end])] = true
		}
		text = rest[end:]
	}
}
