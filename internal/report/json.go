package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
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

	encoded, err := json.MarshalIndent(out, "", "  ")
	if err != nil {
		return err
	}
	// JSON lets a string hold control characters above ASCII, which terminals obey.
	_, err = fmt.Fprintln(w, replaceUnprintable(string(encoded), func(r rune) string {
		if r == '\n' {
			return "\n"
		}
		var escaped string
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}))
	return err
}

func notNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
