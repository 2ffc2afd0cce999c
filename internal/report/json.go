package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
)

// WriteJSON writes the plan as one JSON object, with empty lists as [].
func WriteJSON(w io.Writer, plan *Plan) error {
	out := *plan
	out.Launch = notNil(slices.Clone(plan.Launch))
	for i := range out.Launch {
		out.Launch[i].Pods = notNil(out.Launch[i].Pods)
	}
	out.Place, out.Remove, out.Unplaced, out.Notes = notNil(out.Place), notNil(out.Remove), notNil(out.Unplaced), notNil(out.Notes)

	encoded, err := json.Marshal(out)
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

func notNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
