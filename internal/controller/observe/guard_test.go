package observe_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/dovetail/dovetail/internal/controller/observe"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// checkGuard sends each request, and looks at whether it reached the server.
func checkGuard(t *testing.T, requests func(url string) (reads, writes map[string]func() error)) {
	t.Helper()
	var arrived atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
	defer server.Close()
	reads, writes := requests(server.URL)
	for name, send := range reads {
		if err := send(); err != nil || arrived.Swap(0) != 1 {
			t.Errorf("%s did not get through: %v", name, err)
		}
	}
	for name, send := range writes {
		err := send()
		if _, refused := errors.AsType[observe.WriteError](err); !refused || arrived.Swap(0) != 0 {
			t.Errorf("%s was not stopped: %v", name, err)
		}
	}
}

func failure[T any](_ T, err error) error { return err }

func TestOnlyReadsReachKubernetes(t *testing.T) {
	checkGuard(t, func(url string) (reads, writes map[string]func() error) {
		send := func(method, path string) func() error {
			return func() error {
				request, err := http.NewRequestWithContext(t.Context(), method, url+path, nil)
				if err != nil {
					return err
				}
				response, err := observe.GuardKube(http.DefaultTransport).RoundTrip(request)
				if err != nil {
					return err
				}
				return response.Body.Close()
			}
		}
		return map[string]func() error{"watch": send(http.MethodGet, "/api/v1/pods?watch=true")}, map[string]func() error{
			"event":   send(http.MethodPost, "/api/v1/namespaces/default/events"),
			"lease":   send(http.MethodPut, "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/a"),
			"dry run": send(http.MethodPatch, "/api/v1/nodes/a?dryRun=All"),
			"delete":  send(http.MethodDelete, "/api/v1/nodes/a"),
		}
	})
}

func TestOnlyReadsReachAWS(t *testing.T) {
	checkGuard(t, func(url string) (reads, writes map[string]func() error) {
		ctx, config := t.Context(), awssim.ClientConfig(url, awssim.Controller)
		config.HTTPClient = observe.GuardAWS(config.HTTPClient)
		compute, queue, identity := ec2.NewFromConfig(config), sqs.NewFromConfig(config), iam.NewFromConfig(config)
		reads = map[string]func() error{
			"describe": func() error { return failure(compute.DescribeInstanceTypes(ctx, nil)) },
			"get":      func() error { return failure(queue.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("a")})) },
		}
		return reads, map[string]func() error{
			"dry run": func() error {
				return failure(compute.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{DryRun: new(true)}))
			},
			"terminate": func() error {
				return failure(compute.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{"i-1"}}))
			},
			"receive": func() error { return failure(queue.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &url})) },
			"profile": func() error {
				return failure(identity.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: new("a")}))
			},
		}
	})
}
