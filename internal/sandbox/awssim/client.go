package awssim

import (
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// Env is the environment, as KEY=value, in which AWS clients act as the caller
// on the simulator at the endpoint and reach for nothing else.
func Env(endpoint string, caller Caller) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=" + Region,
		"AWS_DEFAULT_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + caller.AccessKeyID(),
		"AWS_SECRET_ACCESS_KEY=" + caller.SecretAccessKey(),
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// ClientConfig is Env for SDK clients in this process. It reads no environment and no file.
func ClientConfig(endpoint string, caller Caller) aws.Config {
	return aws.Config{
		Region:       Region,
		BaseEndpoint: &endpoint,
		HTTPClient:   loopbackClient{awshttp.NewBuildableClient()},
		Credentials:  credentials.NewStaticCredentialsProvider(caller.AccessKeyID(), caller.SecretAccessKey(), ""),
	}
}

// loopbackClient hides a request body's WriteTo. On loopback the reply can come,
// and the SDK close the body, while net/http still checks it for surplus bytes;
// WriteTo then fails and takes the connection with it, where Read just ends.
type loopbackClient struct{ aws.HTTPClient }

func (c loopbackClient) Do(r *http.Request) (*http.Response, error) {
	if r.ContentLength > 0 {
		r.Body = struct{ io.ReadCloser }{r.Body}
	}
	return c.HTTPClient.Do(r)
}
