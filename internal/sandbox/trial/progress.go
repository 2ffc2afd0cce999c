package trial

import (
	"maps"
	"time"
)

// Progress follows a series of views and tells when the cluster last changed.
type Progress struct {
	// Launched and Removed count the instances that began and ceased to be billed.
	Launched, Removed, Evictions int
	// LastAction is the time of the latest of those, and zero if there was none.
	LastAction time.Time

	last       *View
	lastChange time.Time
}

// NewProgress starts from a view.
func NewProgress(start *View) *Progress { return &Progress{last: start, lastChange: start.Time} }

// Add takes in the next view.
func (p *Progress) Add(view *View) {
	before, after := billedStages(p.last), billedStages(view)
	launched, removed := countMissing(after, before), countMissing(before, after)
	evictions := view.Evictions - p.last.Evictions
	p.Launched, p.Removed, p.Evictions = p.Launched+launched, p.Removed+removed, p.Evictions+evictions
	if launched+removed+evictions > 0 {
		p.LastAction = view.Time
	}
	if evictions > 0 || !maps.Equal(before, after) || view.Running != p.last.Running || view.Waiting != p.last.Waiting {
		p.lastChange = view.Time
	}
	p.last = view
}

// Quiet returns for how long no pod and no billed machine has come, gone or changed its stage.
func (p *Progress) Quiet() time.Duration { return p.last.Time.Sub(p.lastChange) }

func billedStages(view *View) map[string]Stage {
	stages := map[string]Stage{}
	for i := range view.Machines {
		if machine := &view.Machines[i]; machine.Billed() {
			stages[machine.ID] = machine.Stage
		}
	}
	return stages
}

func countMissing(these, from map[string]Stage) int {
	count := 0
	for id := range these {
		if _, ok := from[id]; !ok {
			count++
		}
	}
	return count
}
