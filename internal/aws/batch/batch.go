// Package batch merges concurrent calls into one.
package batch

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Window says when a batch closes.
type Window struct {
	// Idle is how long to wait for one more call, and Max how long in all.
	Idle, Max time.Duration
	// Size is the most calls in a batch.
	Size int
	// Bucket, if set, keeps a batch open until a token is to be had, so that
	// batches grow as requests become scarce.
	Bucket *rate.Limiter
}

// Call is one caller's share of a batch.
type Call[In, Out any] struct {
	In  In
	Out Out
	Err error
}

// Fail gives every call the same error.
func Fail[In, Out any](calls []*Call[In, Out], err error) {
	for _, call := range calls {
		call.Err = err
	}
}

// Batcher groups calls by key. Batches run concurrently, even under one key.
type Batcher[Key comparable, In, Out any] struct {
	window Window
	run    func(context.Context, Key, []*Call[In, Out])

	mu   sync.Mutex
	open map[Key]*group[In, Out]
}

type group[In, Out any] struct {
	calls   []*Call[In, Out]
	waiting int // callers whose context has not ended
	cancel  context.CancelFunc
	joined  chan struct{}
	done    chan struct{}
}

// New returns a batcher whose run function fills in the Out or Err of each call.
func New[Key comparable, In, Out any](window Window, run func(context.Context, Key, []*Call[In, Out])) *Batcher[Key, In, Out] {
	return &Batcher[Key, In, Out]{window: window, run: run, open: map[Key]*group[In, Out]{}}
}

// Do adds a call to a batch. It returns only once the batch is over, so nothing
// is done for a caller that has left. A batch is cancelled when the contexts of
// all its callers have ended.
func (b *Batcher[Key, In, Out]) Do(ctx context.Context, key Key, in In) (Out, error) {
	call := &Call[In, Out]{In: in}
	g := b.join(ctx, key, call)
	stop := context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if g.waiting--; g.waiting == 0 {
			b.close(key, g)
			g.cancel()
		}
	})
	defer stop()
	<-g.done
	return call.Out, call.Err
}

func (b *Batcher[Key, In, Out]) join(ctx context.Context, key Key, call *Call[In, Out]) *group[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	g := b.open[key]
	if g == nil {
		g = &group[In, Out]{joined: make(chan struct{}, 1), done: make(chan struct{})}
		ctx, g.cancel = context.WithCancel(context.WithoutCancel(ctx))
		b.open[key] = g
		go b.serve(ctx, key, g)
	}
	g.calls = append(g.calls, call)
	g.waiting++
	if len(g.calls) == b.window.Size {
		b.close(key, g)
	}
	select {
	case g.joined <- struct{}{}:
	default:
	}
	return g
}

// close lets no more calls into g. The caller holds the lock.
func (b *Batcher[Key, In, Out]) close(key Key, g *group[In, Out]) {
	if b.open[key] == g {
		delete(b.open, key)
	}
}

func (b *Batcher[Key, In, Out]) serve(ctx context.Context, key Key, g *group[In, Out]) {
	defer close(g.done)
	defer g.cancel()
	err := b.gather(ctx, g)
	b.mu.Lock()
	b.close(key, g)
	b.mu.Unlock()
	if err != nil {
		Fail(g.calls, err)
		return
	}
	b.run(ctx, key, g.calls)
}

func (b *Batcher[Key, In, Out]) gather(ctx context.Context, g *group[In, Out]) error {
	deadline := time.After(b.window.Max)
	for open := true; open; {
		select {
		case <-g.joined:
		case <-time.After(b.window.Idle):
			open = false
		case <-deadline:
			open = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if b.window.Bucket == nil {
		return nil
	}
	return b.window.Bucket.Wait(ctx)
}
