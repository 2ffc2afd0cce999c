package terminal

import (
	"strings"
	"testing"
)

func TestColourLeavesColumnsAlignedAndTextInert(t *testing.T) {
	for colour, want := range map[bool]string{
		false: "> NAME      STATE\n> é         up\n> a\\x1b[2J\n",
		true:  "> \x1b[2mNAME\x1b[0m      \x1b[2mSTATE\x1b[0m\n> \x1b[31mé\x1b[0m         up\n> a\\x1b[2J\n",
	} {
		var out strings.Builder
		screen := &Screen{out: &out, colour: colour}
		screen.Table("> ", []string{"NAME", "STATE"}, [][]Span{{Bad.Of("é"), Plain.Of("up")}, Row("a\x1b[2J", "")})
		if err := screen.Flush(); err != nil || out.String() != want {
			t.Errorf("got %q (%v), want %q", out.String(), err, want)
		}
	}
}

func TestOnlyATerminalGetsEscapeCodes(t *testing.T) {
	var out strings.Builder
	progress := StartProgress(&out)
	progress.Set("working")
	progress.Stop()
	screen := NewScreen(&out)
	screen.Line(Bold.Of("done"))
	if err := screen.Redraw(); err != nil || out.String() != "done\n" {
		t.Errorf("got %q (%v)", out.String(), err)
	}
}
