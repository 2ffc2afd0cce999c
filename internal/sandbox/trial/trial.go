// Package trial runs a workload in a throwaway sandbox and watches what the
// controller makes of it, from outside: through the API server and EC2.
package trial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dovetail/dovetail/internal/sandbox"
)

// lookPeriod is the resolution of every time that is measured.
const lookPeriod = 200 * time.Millisecond

// Trial is a running sandbox under observation.
type Trial struct {
	*sandbox.Sandbox
	workload *Workload
	observer *observer
}

// Run starts a sandbox in a temporary folder, calls use, and removes both. Only
// after a failure do the logs stay, and the error says where.
func Run(ctx context.Context, options sandbox.Options, workload *Workload, use func(context.Context, *Trial) error) (err error) {
	if options.Dir, err = os.MkdirTemp("", "dovetail-"); err != nil {
		return err
	}
	err = run(ctx, options, workload, use)
	if err == nil || ctx.Err() != nil {
		return errors.Join(ctx.Err(), os.RemoveAll(options.Dir))
	}
	if os.Remove(options.Dir) == nil { // It was empty: nothing got as far as logging.
		return err
	}
	return fmt.Errorf("%w (logs are kept in %s)", err, options.Dir)
}

func run(ctx context.Context, options sandbox.Options, workload *Workload, use func(context.Context, *Trial) error) (err error) {
	box, err := sandbox.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	observer, err := startObserver(ctx, box.Kube)
	if err != nil {
		return err
	}
	return use(ctx, &Trial{Sandbox: box, workload: workload, observer: observer})
}

// Look returns the cluster as it stands.
func (t *Trial) Look() *View { return t.observer.view(t.AWS.Instances()) }

// Watch passes views of the cluster to done until it returns true.
func (t *Trial) Watch(ctx context.Context, done func(*View) bool) error {
	ticker := time.NewTicker(lookPeriod)
	defer ticker.Stop()
	for !done(t.Look()) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-t.Done():
			return t.Err()
		case <-ticker.C:
		}
	}
	return nil
}
