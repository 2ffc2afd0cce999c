package metrics

import (
	"context"
	"errors"
	"strconv"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/prometheus/client_golang/prometheus"
)

// AWSRequests registers the SDK's series, and returns the API option that feeds them.
func AWSRequests(registry prometheus.Registerer) func(*middleware.Stack) error {
	const name = "aws_sdk_go_request_"
	f, labels, buckets := &factory{registry: registry}, []string{"service", "action", "code"}, prometheus.ExponentialBuckets(0.01, 1.5, 20)
	requests := f.counter(name+"total", "Requests to AWS, by their last HTTP status.", labels...)
	duration := f.histogram(name+"duration_seconds", "Time that a request to AWS takes, retries included.", buckets, labels...)
	retries := f.histogram(name+"retry_count", "Retries of a request to AWS.", prometheus.LinearBuckets(0, 1, 11), labels...)
	attempts := f.counter(name+"attempt_total", "Attempts at a request to AWS.", labels...)
	attemptDuration := f.histogram(name+"attempt_duration_seconds", "Time until AWS answers an attempt.", buckets, labels...)

	// The SDK builds a stack for each request.
	return func(stack *middleware.Stack) error {
		var tried, status int
		values := func(ctx context.Context) []string {
			return []string{awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx), strconv.Itoa(status)}
		}
		request := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			start := time.Now()
			out, metadata, err := next.HandleInitialize(ctx, in)
			requests.WithLabelValues(values(ctx)...).Inc()
			duration.WithLabelValues(values(ctx)...).Observe(time.Since(start).Seconds())
			retries.WithLabelValues(values(ctx)...).Observe(float64(max(tried-1, 0)))
			return out, metadata, err
		}
		attempt := func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
			start := time.Now()
			out, metadata, err := next.HandleDeserialize(ctx, in)
			tried, status = tried+1, 0
			if response, ok := out.RawResponse.(*smithyhttp.Response); ok && response.Response != nil {
				status = response.StatusCode
			}
			attempts.WithLabelValues(values(ctx)...).Inc()
			attemptDuration.WithLabelValues(values(ctx)...).Observe(time.Since(start).Seconds())
			return out, metadata, err
		}
		return errors.Join(
			stack.Initialize.Add(middleware.InitializeMiddlewareFunc("CountRequest", request), middleware.After),
			stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("CountAttempt", attempt), middleware.After),
		)
	}
}
