package manifest

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// chunk is a piece of a file that parses on its own.
type chunk struct {
	span
	// header is set if the text is one object in valid JSON. Otherwise the text is YAML.
	header *header
	// err is a fault that was found while cutting.
	err error
}

// span is text and the place where it starts.
type span struct {
	text   []byte
	source Source
}

// from drops the first n bytes.
func (s span) from(n int) span {
	s.source.Line += bytes.Count(s.text[:n], []byte("\n"))
	s.text = s.text[n:]
	return s
}

// cut returns the first n bytes and the rest.
func (s span) cut(n int) (span, span) {
	return span{text: s.text[:n], source: s.source}, s.from(n)
}

func (s span) fault(cause string) error {
	return &Error{Source: s.source, Cause: cause}
}

// split cuts a file into documents, and Lists into their items, without parsing them.
func split(f file) []chunk {
	var chunks []chunk
	for _, document := range splitDocuments(span{text: f.text, source: Source{File: f.name, Line: 1}}) {
		switch {
		case len(bytes.TrimSpace(document.text)) == 0:
		case looksLikeJSON(document.text):
			chunks = append(chunks, splitJSON(document)...)
		default:
			chunks = append(chunks, splitYAMLList(document)...)
		}
	}
	return chunks
}

// splitDocuments cuts at YAML's document markers, which cannot occur inside a value of either format.
func splitDocuments(rest span) []span {
	var documents []span
	length := 0
	for line := range bytes.Lines(rest.text) {
		marker := 0
		switch {
		case startsWithWord(line, "---"), startsWithWord(line, "..."):
			marker = len("---")
		case startsWithWord(line, "%YAML"):
			marker = len(line)
		default:
			length += len(line)
			continue
		}
		var document span
		document, rest = rest.cut(length)
		documents = append(documents, document)
		rest, length = rest.from(marker), len(line)-marker
	}
	return append(documents, rest)
}

func startsWithWord(line []byte, word string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(word))
	return ok && (len(rest) == 0 || isSpace(rest[0]))
}

// looksLikeJSON tells JSON from YAML in flow style, whose keys are rarely quoted.
func looksLikeJSON(text []byte) bool {
	rest, isObject := bytes.CutPrefix(bytes.TrimLeft(text, "[ \t\r\n"), []byte("{"))
	return isObject && bytes.HasPrefix(rest[skipSpace(rest, 0):], []byte(`"`))
}

// splitJSON cuts a stream of JSON values into objects.
func splitJSON(rest span) []chunk {
	var chunks []chunk
	for {
		rest = rest.from(skipSpace(rest.text, 0))
		if len(rest.text) == 0 {
			return chunks
		}
		// A YAML stream may hold JSON, with comments after it.
		if rest.text[0] == '#' {
			rest = rest.atLine(2)
			continue
		}
		end, depth := scanValue(rest.text, 0)
		var value span
		value, rest = rest.cut(end)
		if depth > MaxDepth {
			return append(chunks, chunk{err: value.fault(causeTooDeep)})
		}
		if err := checkJSON(value); err != nil {
			return append(chunks, chunk{err: err})
		}
		chunks = appendItems(chunks, value, metav1.TypeMeta{})
	}
}
