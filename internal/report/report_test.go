package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
)

func planWith(text string) *Plan {
	pods := Pods{Namespace: text, Owner: "Job/" + text, Count: 1}
	return &Plan{
		Launch:   []Launch{{NodePool: text, InstanceType: text, Zone: text, CapacityType: text, Pods: []Pods{pods}}},
		Place:    []Placement{{Node: text, Pods: []Pods{pods}}},
		Remove:   []Removal{{Node: text, Reason: text}},
		Unplaced: []Unplaced{{Pods: pods, Reason: text}},
		Prices:   text,
		Notes:    []string{text},
	}
}

func table(t *testing.T, plan *Plan) string {
	t.Helper()
	var out strings.Builder
	if err := WriteTable(&out, plan); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestControlCharactersStayText(t *testing.T) {
	plan := planWith("é\x1b[2J\u009b31m\u202e\U000e0001\r\n\tend")
	var encoded bytes.Buffer
	if err := WriteJSON(&encoded, plan); err != nil {
		t.Fatal(err)
	}
	text := table(t, plan)
	for format, out := range map[string]string{"table": text, "JSON": encoded.String()} {
		if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("the %s holds a control character: %q", format, out)
		}
	}
	if got, want := strings.Count(text, "\n"), strings.Count(table(t, planWith("plain")), "\n"); got != want {
		t.Errorf("the table has %d lines, want %d", got, want)
	}
	if want := `é\x1b[2J\u009b31m`; !strings.Contains(text, want) {
		t.Errorf("the table lacks %s:\n%s", want, text)
	}

	var decoded Plan
	if err := json.Unmarshal(encoded.Bytes(), &decoded); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(plan, &decoded); diff != "" {
		t.Errorf("JSON does not round-trip (-want +got):\n%s", diff)
	}
}

func TestJSONHasNoNulls(t *testing.T) {
	var out strings.Builder
	if err := WriteJSON(&out, &Plan{Launch: []Launch{{}}}); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), "null") {
		t.Error(out.String())
	}
}

func TestALargePlanStaysShortAndAccountsForEveryNode(t *testing.T) {
	var plan Plan
	for i := range 5000 {
		one := planWith(fmt.Sprint("name-", i%50))
		one.Launch[0].PricePerHour = 1
		plan.Launch, plan.Place = append(plan.Launch, one.Launch...), append(plan.Place, one.Place...)
		plan.Remove, plan.Unplaced = append(plan.Remove, one.Remove...), append(plan.Unplaced, one.Unplaced...)
		plan.Notes = append(plan.Notes, one.Notes...)
	}
	text := table(t, &plan)
	if lines := strings.Count(text, "\n"); lines > 80 || len(text) > 6000 {
		t.Errorf("%d lines and %d bytes", lines, len(text))
	}
	for _, want := range []string{
		"Launch 5,000 nodes for 5,000 pods", "and 3,000 nodes of 30 more types for 3,000.0000 USD/h",
		"Cannot place 5,000 pods", "40 more reasons", "4,980 more notes",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the table lacks %q:\n%s", want, text)
		}
	}
}
