package status

import (
	"context"
	"io"
	"reflect"
	"time"

	"github.com/dovetail/dovetail/internal/terminal"
)

// Printer writes summaries, as tables or as JSON.
type Printer struct {
	Out    io.Writer
	JSON   bool
	Layout Layout
}

// Print writes one summary.
func (p Printer) Print(s *Summary) error {
	if p.JSON {
		return terminal.WriteJSON(p.Out, s)
	}
	screen := terminal.NewScreen(p.Out)
	p.Layout.Draw(screen, s)
	return screen.Flush()
}

// Follow prints a summary now and at each tick, until ctx ends. A table on a terminal
// is redrawn in place. Anything else is appended, and only when it has changed.
func (p Printer) Follow(ctx context.Context, ticks <-chan time.Time, summarize func() (*Summary, error)) error {
	var shown *Summary
	for {
		s, err := summarize()
		if err != nil {
			return err
		}
		switch screen := terminal.NewScreen(p.Out); {
		case !p.JSON && terminal.Is(p.Out):
			p.Layout.Draw(screen, s)
			err = screen.Redraw()
		case shown != nil && s.equalBarTime(shown):
		case p.JSON:
			err = p.Print(s)
		default:
			if shown != nil {
				screen.Text("---")
			}
			p.Layout.Draw(screen, s)
			err = screen.Flush()
		}
		if shown = s; err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

func (s Summary) equalBarTime(other *Summary) bool {
	s.Time = other.Time
	return reflect.DeepEqual(&s, other)
}
