package observe

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
)

// WriteError is a request that was stopped before it left the process.
type WriteError struct{ Request string }

func (e WriteError) Error() string { return e.Request + " is not a read, and --observe only reads" }

// RetryableError tells the AWS SDK that this is no network fault.
func (WriteError) RetryableError() bool { return false }

// GuardKube wraps a Kubernetes transport so that only gets, lists and watches pass.
func GuardKube(next http.RoundTripper) http.RoundTripper { return kubeGuard{next} }

type kubeGuard struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections, to close them.
func (g kubeGuard) WrappedRoundTripper() http.RoundTripper { return g.next }

func (g kubeGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close() // As a transport must.
	}
	return nil, WriteError{request.Method + " " + request.URL.Path}
}

// GuardAWS wraps an AWS client so that only operations named Describe, Get or
// List pass, and no dry run. Receiving a message would hide it from Karpenter.
func GuardAWS(next aws.HTTPClient) aws.HTTPClient { return awsGuard{next} }

type awsGuard struct{ next aws.HTTPClient }

func (g awsGuard) Do(request *http.Request) (*http.Response, error) {
	operation := awsmiddleware.GetOperationName(request.Context())
	if !strings.HasPrefix(operation, "Describe") && !strings.HasPrefix(operation, "Get") && !strings.HasPrefix(operation, "List") {
		return nil, WriteError{"the AWS operation " + operation}
	}
	if request.Body != nil && request.Body != http.NoBody {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		if form, _ := url.ParseQuery(string(body)); form.Get("DryRun") == "true" {
			return nil, WriteError{"a dry run of " + operation}
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return g.next.Do(request)
}
