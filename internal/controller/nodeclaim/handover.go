package nodeclaim

import (
	"context"
	"time"

	"github.com/dovetail/dovetail/internal/controller/kube"
)

// launchGrace is how long a launch may go on after the controller is told to
// stop. It is well within the time that a shutdown is given.
const launchGrace = 10 * time.Second

// inherit looks, before the first launch, for instances that Karpenter left
// unrecorded. If that fails they are launched again, and collected as strays.
func (l *Lifecycle) inherit(ctx context.Context) {
	l.inherited.Do(func() {
		claims, err := kube.Claims(ctx, l.Client)
		if err == nil {
			err = l.Cloud.Inherit(ctx, claims)
		}
		if err != nil {
			l.Log.WarnContext(ctx, "looking for launches that an earlier controller left unrecorded failed", "error", err)
		}
	})
}

// withLaunchGrace lets a launch in progress reach its claim. Our own successor
// would find the instance anyway, but Karpenter would launch another.
func withLaunchGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graced, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-graced.Done():
		case <-time.After(launchGrace):
			cancel()
		}
	})
	return graced, func() { stop(); cancel() }
}
