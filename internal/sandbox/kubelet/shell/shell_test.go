package shell

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestCommands(t *testing.T) {
	args := func(words ...string) Command { return Command{Args: words} }
	for script, want := range map[string][]Command{
		`a 'it'\''s' "b c" d\ e`:             {args("a", "it's", "b c", "d e")},
		"a \\\n  b # c":                      {args("a", "b")},
		`X=1; export Y="$X 2"; a $Y "$Y"`:    {args("a", "1", "2", "1 2")},
		`sudo a; exec b; exec > >(tee /log)`: {args("a"), args("b")},
		`a "$(b)" * {1..999999999}`:          {args("a", "", "*", "{1..999999999}")},
		"cat <<EOF\nsleep 5\nEOF":            {args("cat")},
		`a > /file 2> /errors`:               {{Args: []string{"a"}, Output: "/file"}},
		`a && b || c`:                        {args("a"), args("b"), {Args: []string{"c"}, Conditional: true}},
		`until a; do b; done`:                {{Args: []string{"a"}, Conditional: true}, {Args: []string{"b"}, Conditional: true}},
		`(a) >> /log &`:                      {{Args: []string{"a"}, Background: true}},
	} {
		got, err := Commands(script)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, difference (-want +got):\n%s", script, err, diff)
		}
	}
	for _, script := range []string{`a 'b`, `X=1; a ${X@K}`} {
		if _, err := Commands(script); err == nil {
			t.Errorf("%s: no error", script)
		}
	}
}

func TestCommandsRunsNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "touched")
	if _, err := Commands("F=" + file + "; touch $F; echo > $F; X=$(touch $F) `touch $F` <(touch $F) $(< $F)"); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(file); !os.IsNotExist(err) {
		t.Errorf("the script had an effect: %v", err)
	}
}

func TestSleep(t *testing.T) {
	for arg, want := range map[string]time.Duration{
		"30": 30 * time.Second, "0.5": 500 * time.Millisecond, "2m": 2 * time.Minute, "infinity": Forever, "1e30d": Forever,
		"-1": -1, "nan": -1, "soon": -1,
	} {
		got, ok := Command{Args: []string{"/bin/sleep", arg}}.Sleep()
		if ok != (want >= 0) || (ok && got != want) {
			t.Errorf("sleep %s = %v, %t; want %v", arg, got, ok, want)
		}
	}
}
