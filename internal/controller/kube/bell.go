package kube

import (
	"context"
	"time"

	"k8s.io/utils/clock"
)

// Bell wakes a loop. Rings that come while the loop is busy count as one.
type Bell chan struct{}

// NewBell returns a silent bell.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait waits for a ring, for at most limit. It returns false if ctx has ended.
func (b Bell) Wait(ctx context.Context, clock clock.Clock, limit time.Duration) bool {
	timer := clock.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-b:
	case <-timer.C():
	}
	return ctx.Err() == nil
}
