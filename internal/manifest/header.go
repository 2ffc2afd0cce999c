package manifest

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// header is what is needed of an object to decide how to decode it.
type header struct {
	metav1.TypeMeta
	metadata, items span
	// repeated is a second one of these fields, the sign of two objects run together.
	repeated *child
}

func readHeader(object span) header {
	var h header
	var apiVersion, kind span
	for _, member := range children(object) {
		var target *span
		switch member.key {
		case "apiVersion":
			target = &apiVersion
		case "kind":
			target = &kind
		case "metadata":
			target = &h.metadata
		case "items":
			target = &h.items
		default:
			continue
		}
		if target.text != nil {
			h.repeated = new(member)
			break
		}
		*target = member.span
	}
	h.APIVersion, h.Kind = unquote(apiVersion.text), unquote(kind.text)
	return h
}

// describe names the object for an error, whatever state it is in.
func (h header) describe() string {
	var namespace, name string
	for _, member := range children(h.metadata) {
		switch member.key {
		case "namespace":
			namespace = unquote(member.text)
		case "name":
			name = unquote(member.text)
		}
	}
	return describeObject(cmp.Or(h.Kind, "object"), namespace, name)
}

// appendItems adds the objects in a valid JSON value: itself, or the items of a List or array.
func appendItems(chunks []chunk, value span, implied metav1.TypeMeta) []chunk {
	items := value
	switch {
	case value.isNull():
		return chunks
	case value.isObject():
		h := readHeader(value)
		itemKind, isList := strings.CutSuffix(h.Kind, "List")
		if !isList || h.repeated != nil || !h.items.isArray() && !h.items.isNull() {
			h.APIVersion, h.Kind = cmp.Or(h.APIVersion, implied.APIVersion), cmp.Or(h.Kind, implied.Kind)
			return append(chunks, chunk{span: value, header: &h})
		}
		items, implied = h.items, metav1.TypeMeta{}
		if itemKind != "" {
			implied = metav1.TypeMeta{APIVersion: h.APIVersion, Kind: itemKind}
		}
	case !value.isArray():
		cause := cmp.Or(templateCause(value.text), "expected a Kubernetes object, with apiVersion and kind, but found "+describeValue(value))
		return append(chunks, chunk{err: value.fault(cause)})
	}
	for _, item := range children(items) {
		chunks = appendItems(chunks, item.span, implied)
	}
	return chunks
}
