package sdk

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// answer is a client that answers every request with an EC2 error, and sends nothing.
func answer(status int, code, message string, sent func(*http.Request)) *ec2.Client {
	return NewEC2(aws.Config{
		Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1"), Credentials: aws.AnonymousCredentials{}, RetryMaxAttempts: 1,
		HTTPClient: SteadyClient{smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
			sent(request)
			body := "<Response><Errors><Error><Code>" + code + "</Code><Message>" + message + "</Message></Error></Errors><RequestID>1234</RequestID></Response>"
			return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
		})},
	})
}

func TestErrorsAreToldApart(t *testing.T) {
	for _, test := range []struct {
		status              int
		code                string
		rejected, throttled bool
	}{
		{403, "UnauthorizedOperation", true, false},
		{400, "Throttling", false, true},
		{503, "RequestLimitExceeded", false, true},
		{500, "InternalError", false, false},
	} {
		_, err := answer(test.status, test.code, "No. Encoded authorization failure message: abc", func(*http.Request) {}).DescribeSubnets(t.Context(), nil)
		if Code(err) != test.code || Rejected(err) != test.rejected || Throttled(err) != test.throttled || !strings.HasSuffix(Brief(err), test.code+": No.") {
			t.Errorf("%v: code %q, rejected %t, throttled %t, in brief %q", err, Code(err), Rejected(err), Throttled(err), Brief(err))
		}
		if strings.Contains(Brief(err), "1234") {
			t.Errorf("%q holds the request id", Brief(err))
		}
	}
	if Rejected(context.DeadlineExceeded) {
		t.Error("a call with no answer counts as rejected")
	}
}

func TestBodyThatTheSDKHasClosedJustEnds(t *testing.T) {
	var body io.Reader
	_, _ = answer(400, "Any", "", func(request *http.Request) { body = request.Body }).DescribeSubnets(t.Context(), nil)
	if _, err := io.Copy(io.Discard, body); err != nil {
		t.Errorf("net/http would drop the connection for %v", err)
	}
}
