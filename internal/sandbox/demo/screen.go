package demo

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/dovetail/dovetail/internal/sandbox/trial"
)

// screen shows one step. In a terminal it redraws a table in place. Anywhere
// else it adds a line for each change, and the table at the end.
type screen struct {
	out io.Writer
	// size returns the terminal's, or zeros if there is none.
	size func() (width, height int)

	shown string
	lines int
}

func newScreen(out io.Writer) *screen {
	return &screen{out: out, size: func() (width, height int) {
		if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
			if width, height, err := term.GetSize(int(file.Fd())); err == nil {
				return width, height
			}
		}
		return 0, 0
	}}
}

func (s *screen) show(view *trial.View, elapsed time.Duration, last bool) {
	clock := fmt.Sprintf("%4.0fs  ", elapsed.Seconds())
	if width, height := s.size(); width > 0 && height > 1 {
		s.redraw(table(view)+clock+summary(view)+"\n", width, height)
		return
	}
	if line := summary(view); line != s.shown {
		s.shown = line
		fmt.Fprintln(s.out, clock+line)
	}
	if last && len(view.Machines) > 0 {
		fmt.Fprint(s.out, "\n", strings.TrimSuffix(table(view), "\n"))
	}
}

// redraw replaces the previous frame. The cursor cannot go back over lines that
// have wrapped or scrolled away, so it cuts the frame to fit.
func (s *screen) redraw(frame string, width, height int) {
	if frame == s.shown {
		return
	}
	var text strings.Builder
	if s.lines > 0 {
		fmt.Fprintf(&text, "\r\x1b[%dA", s.lines) // up
	}
	lines := strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
	lines = lines[max(0, len(lines)-(height-1)):]
	for _, line := range lines {
		text.WriteString(line[:min(len(line), width-1)] + "\x1b[K\n") // erase the rest of the line
	}
	fmt.Fprint(s.out, text.String(), "\x1b[J") // erase below
	s.shown, s.lines = frame, len(lines)
}

func summary(view *trial.View) string {
	stages := map[trial.Stage]int{}
	for i := range view.Machines {
		stages[view.Machines[i].Stage]++
	}
	text := fmt.Sprintf("$%.4f/h  pods: %d running", view.CostPerHour, view.Running)
	add := func(count int, what string) {
		if count > 0 {
			text += fmt.Sprintf(", %d %s", count, what)
		}
	}
	add(view.Waiting, "waiting")
	text += fmt.Sprintf("  nodes: %d ready", stages[trial.Ready])
	add(stages[trial.Booting]+stages[trial.Joining], "starting")
	add(stages[trial.Draining]+stages[trial.Stopping], "leaving")
	return text
}

// table lists the machines, followed by an empty line. Without any it is empty.
func table(view *trial.View) string {
	if len(view.Machines) == 0 {
		return ""
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "NODE\tTYPE\tZONE\tSTATE\tPODS\tCPU\tMEM\tUSD/H")
	for i := range view.Machines {
		m := &view.Machines[i]
		name, _, _ := strings.Cut(m.PrivateDNSName, ".")
		price := "-"
		if m.Billed() {
			price = fmt.Sprintf("%.4f", m.PricePerHour)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%-8s\t%4d\t%3.0f%%\t%3.0f%%\t%s\n", name, m.Type, m.Zone, m.Stage, m.Pods, 100*m.CPU, 100*m.Memory, price)
	}
	_ = columns.Flush() // A strings.Builder does not fail.
	return text.String() + "\n"
}
