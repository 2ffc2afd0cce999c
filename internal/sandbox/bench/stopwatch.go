package bench

import (
	"time"

	"github.com/dovetail/dovetail/internal/sandbox/trial"
)

// outcome is what became of the cluster after a change. Times count from the change.
type outcome struct {
	costBefore float64
	// reached says whether the scenario's goal was ever met.
	reached       bool
	reachedAfter  time.Duration
	costAtReached float64
	// settled says whether the cluster came to rest with the goal met. If not, settledAfter is a lower bound.
	settled      bool
	settledAfter time.Duration
	// timedOut is set if it was still changing at the end.
	timedOut bool

	watched                      time.Duration
	costAtEnd                    float64
	launched, removed, evictions int
}

func (o *outcome) acted() bool { return o.launched+o.removed+o.evictions > 0 }

// stopwatch turns a series of views into an outcome.
type stopwatch struct {
	outcome
	start          time.Time
	quiet, timeout time.Duration
	progress       *trial.Progress
}

func newStopwatch(start *trial.View, quiet, timeout time.Duration) *stopwatch {
	return &stopwatch{
		outcome:  outcome{costBefore: start.CostPerHour},
		start:    start.Time,
		quiet:    quiet,
		timeout:  timeout,
		progress: trial.NewProgress(start),
	}
}

// add takes in a view and reports whether the run is over.
func (s *stopwatch) add(view *trial.View, goalMet bool) bool {
	p := s.progress
	p.Add(view)
	s.watched, s.costAtEnd = view.Time.Sub(s.start), view.CostPerHour
	s.launched, s.removed, s.evictions = p.Launched, p.Removed, p.Evictions
	if goalMet && !s.reached {
		s.reached, s.reachedAfter, s.costAtReached = true, s.watched, view.CostPerHour
	}
	s.settledAfter = max(s.reachedAfter, p.LastAction.Sub(s.start))

	switch {
	case goalMet && view.Steady() && p.Quiet() >= s.quiet:
		s.settled = true
		return true
	case !goalMet && view.Steady() && p.Quiet() >= 2*s.quiet: // The controller is not going to get there.
		return true
	default:
		s.timedOut = s.watched >= s.timeout
		return s.timedOut
	}
}
