package terminal

import (
	"fmt"
	"slices"
)

// Field adds a line of a label, such as "Cost:", and its value. The values of several line up.
func (s *Screen) Field(label string, value ...Span) {
	s.Line(slices.Concat([]Span{Bold.Of(fmt.Sprintf("%-8s", label)), Plain.Of(" ")}, value)...)
}
