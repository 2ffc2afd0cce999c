package bench

import (
	"time"

	"github.com/dovetail/dovetail/internal/sandbox/trial"
)

// outcome is what became of the cluster after a change. Times count from the change.
type outcome struct {
	CostBefore float64

	// Reached says whether the scenario's goal was ever met.
	Reached       bool
	ReachedAfter  time.Duration
	CostAtReached float64

	// Settled says whether the cluster came to rest with the goal met. If not, SettledAfter is a lower bound.
	Settled      bool
	SettledAfter time.Duration
	// TimedOut is set if it was still changing at the end.
	TimedOut bool

	Watched                      time.Duration
	CostAtEnd                    float64
	Launched, Removed, Evictions int
	// MovedTwice counts, among the Pods at the end, those that were evicted more than once.
	MovedTwice, Pods int
	// Lows has each time that the cost fell lower than ever, with the goal met.
	Lows []low
}

type low struct {
	After time.Duration
	Cost  float64
}

// timeToCost returns when the cost first was at most the given one.
func (o *outcome) timeToCost(cost float64) (time.Duration, bool) {
	const rounding = 1e-9
	for _, l := range o.Lows {
		if l.Cost <= cost+rounding {
			return l.After, true
		}
	}
	return 0, false
}

func (o *outcome) acted() bool { return o.Launched+o.Removed+o.Evictions > 0 }

// stopwatch turns a series of views into an outcome.
type stopwatch struct {
	outcome
	start          time.Time
	quiet, timeout time.Duration
	progress       *trial.Progress
}

func newStopwatch(start *trial.View, quiet, timeout time.Duration) *stopwatch {
	return &stopwatch{
		outcome:  outcome{CostBefore: start.CostPerHour},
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
	s.Watched, s.CostAtEnd = view.Time.Sub(s.start), view.CostPerHour
	s.Launched, s.Removed, s.Evictions = p.Launched, p.Removed, p.Evictions
	if goalMet && !s.Reached {
		s.Reached, s.ReachedAfter, s.CostAtReached = true, s.Watched, view.CostPerHour
	}
	s.MovedTwice, s.Pods = view.MovedTwice, view.Running+view.Waiting
	if goalMet && (len(s.Lows) == 0 || view.CostPerHour < s.Lows[len(s.Lows)-1].Cost) {
		s.Lows = append(s.Lows, low{s.Watched, view.CostPerHour})
	}
	s.SettledAfter = max(s.ReachedAfter, p.LastAction.Sub(s.start))

	switch {
	case goalMet && view.Steady() && p.Quiet() >= s.quiet:
		s.Settled = true
		return true
	case !goalMet && view.Steady() && p.Quiet() >= 2*s.quiet: // The controller is not going to get there.
		return true
	default:
		s.TimedOut = s.Watched >= s.timeout
		return s.TimedOut
	}
}
