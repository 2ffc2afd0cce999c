package kubelet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

// syncFunc brings one object up to date. It returns when it wants to be called
// again, or the zero time to wait for an event.
type syncFunc func(ctx context.Context, key string) (time.Time, error)

// loop is a work queue and its workers. No two of them hold one key at once.
type loop struct {
	kind    string
	workers int
	sync    syncFunc
	queue   workqueue.TypedRateLimitingInterface[string]
}

func newLoop(kind string, workers int, sync syncFunc) *loop {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 10*time.Second)
	return &loop{kind: kind, workers: workers, sync: sync, queue: workqueue.NewTypedRateLimitingQueue(backoff)}
}

func (l *loop) add(key string) { l.queue.Add(key) }

func (l *loop) run(ctx context.Context, log *slog.Logger) {
	context.AfterFunc(ctx, l.queue.ShutDown)
	var workers sync.WaitGroup
	for range l.workers {
		workers.Go(func() {
			for l.next(ctx, log) {
			}
		})
	}
	workers.Wait()
}

func (l *loop) next(ctx context.Context, log *slog.Logger) bool {
	key, shutdown := l.queue.Get()
	if shutdown || ctx.Err() != nil {
		return false
	}
	defer l.queue.Done(key)

	again, err := l.sync(ctx, key)
	if err != nil {
		// Conflicts and missing objects only mean that a cache was behind.
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			log.Warn("retrying", l.kind, key, "error", err)
		}
		l.queue.AddRateLimited(key)
		return true
	}
	l.queue.Forget(key)
	if !again.IsZero() {
		l.queue.AddAfter(key, time.Until(again))
	}
	return true
}

// earliest returns the earlier of two times, of which a zero one means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
