package sdk

import (
	"context"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

// NewEC2 returns a client that waits rather than overdraw EC2's request buckets.
func NewEC2(cfg aws.Config) *ec2.Client {
	var mu sync.Mutex
	buckets := map[string]*rate.Limiter{}
	bucket := func(action string) *rate.Limiter {
		mu.Lock()
		defer mu.Unlock()
		if buckets[action] == nil {
			buckets[action] = NewBucket(action)
		}
		return buckets[action]
	}
	return ec2.NewFromConfig(cfg, AroundAttempt("Pace", func(ctx context.Context, send func() error) error {
		if err := bucket(middleware.GetOperationName(ctx)).Wait(ctx); err != nil {
			return err
		}
		return send()
	}))
}

// NewBucket mirrors EC2's default request bucket for an action. It holds a
// tenth less, because requests bunch up on their way.
func NewBucket(action string) *rate.Limiter {
	size, refill := 50, 5
	switch {
	case strings.HasPrefix(action, "Describe"):
		size, refill = 100, 20
	case action == "CreateTags":
		size, refill = 100, 10
	case action == "TerminateInstances":
		size = 100
	case action == "RunInstances":
		size, refill = 5, 2
	}
	return rate.NewLimiter(rate.Limit(refill), size*9/10)
}

// AroundAttempt wraps each attempt of a call, the SDK's own retries included.
func AroundAttempt(name string, around func(ctx context.Context, send func() error) error) func(*ec2.Options) {
	wrapper := middleware.FinalizeMiddlewareFunc(name, func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
		out middleware.FinalizeOutput, metadata middleware.Metadata, err error,
	) {
		err = around(ctx, func() (err error) {
			out, metadata, err = next.HandleFinalize(ctx, in)
			return err
		})
		return out, metadata, err
	})
	return ec2.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Finalize.Insert(wrapper, "Retry", middleware.After)
	})
}
