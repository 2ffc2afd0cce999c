package awssim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/dovetail/dovetail/internal/sandbox/awssim/wire"
)

// A protocol is a way to put calls on HTTP.
type protocol interface {
	// identify sets the call's action.
	identify(c *call) error
	// decode refuses parameters that the struct has no field for.
	decode(c *call, into any) error
	encode(c *call, out any) ([]byte, error)
	encodeError(c *call, e *apiError, header http.Header) []byte
	contentType() string
}

// queryProtocol takes forms and answers in XML.
type queryProtocol struct {
	dialect   wire.Dialect
	version   string
	namespace string
}

func (p queryProtocol) contentType() string { return "text/xml;charset=UTF-8" }

func (p queryProtocol) identify(c *call) (err error) {
	if c.form, err = parseForm(string(c.body) + "&" + c.request.URL.RawQuery); err != nil {
		return err
	}
	take := func(name string) string {
		defer c.form.Del(name)
		return c.form.Get(name)
	}
	c.action = take("Action")
	if version := take("Version"); version != p.version {
		return fmt.Errorf("the API version is %q, not %s", version, p.version)
	}
	if p.dialect == wire.EC2 {
		c.dryRun = take("DryRun") == "true"
		c.clientToken = c.form.Get("ClientToken")
	}
	return nil
}

func parseForm(text string) (url.Values, error) {
	form, err := url.ParseQuery(text)
	if err != nil {
		return nil, fmt.Errorf("the request is not a form: %w", err)
	}
	return form, nil
}

func (p queryProtocol) decode(c *call, into any) error { return p.dialect.Decode(c.form, into) }

func (p queryProtocol) encode(c *call, out any) ([]byte, error) {
	layout := `<%[1]sResponse xmlns="%[2]s"><requestId>%[3]s</requestId>%[4]s</%[1]sResponse>`
	if p.dialect == wire.Query {
		layout = `<%[1]sResponse xmlns="%[2]s"><%[1]sResult>%[4]s</%[1]sResult>` +
			`<ResponseMetadata><RequestId>%[3]s</RequestId></ResponseMetadata></%[1]sResponse>`
	}
	return fmt.Appendf(nil, layout, c.action, p.namespace, c.requestID, p.dialect.Encode(out)), nil
}

func (p queryProtocol) encodeError(c *call, e *apiError, _ http.Header) []byte {
	detail := wire.Query.Encode(struct{ Code, Message string }{e.code, e.message})
	if p.dialect == wire.EC2 {
		return fmt.Appendf(nil, `<Response><Errors><Error>%s</Error></Errors><RequestID>%s</RequestID></Response>`, detail, c.requestID)
	}
	return fmt.Appendf(nil, `<ErrorResponse xmlns="%s"><Error><Type>%s</Type>%s</Error><RequestId>%s</RequestId></ErrorResponse>`,
		p.namespace, e.blame(), detail, c.requestID)
}

func (k errorKind) blame() string {
	if k.status >= http.StatusInternalServerError {
		return "Receiver"
	}
	return "Sender"
}

// jsonBodies is what the JSON protocols have in common.
type jsonBodies struct{}

func (jsonBodies) decode(c *call, into any) error {
	if len(c.body) == 0 {
		return nil
	}
	return decodeJSON(c.body, into)
}

func decodeJSON(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func (jsonBodies) encode(_ *call, out any) ([]byte, error) { return json.Marshal(out) }

func (jsonBodies) encodeError(_ *call, e *apiError, header http.Header) []byte {
	header.Set("X-Amzn-Errortype", e.code)
	return mustJSON(map[string]string{"__type": e.code, "message": e.message})
}

// mustJSON is for the simulator's own values, which can always be encoded.
func mustJSON[T any](v T) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}

// rpcProtocol is awsJson, which names the action in a header.
type rpcProtocol struct {
	jsonBodies
	version string
	target  string
	// queryCodes are the names that errors had before the service moved to JSON.
	// SDKs report these in place of the new ones.
	queryCodes map[string]string
}

func (p rpcProtocol) contentType() string { return "application/x-amz-json-" + p.version }

func (p rpcProtocol) identify(c *call) error {
	c.action = strings.TrimPrefix(c.request.Header.Get("X-Amz-Target"), p.target+".")
	return nil
}

func (p rpcProtocol) encodeError(c *call, e *apiError, header http.Header) []byte {
	if code, ok := p.queryCodes[e.code]; ok {
		header.Set("X-Amzn-Query-Error", code+";"+e.blame())
	}
	return p.jsonBodies.encodeError(c, e, header)
}

// restProtocol is restJson, which names the action by method and path.
type restProtocol struct {
	jsonBodies
	// routes maps "METHOD /path" to an action. A segment "{}" is a parameter.
	routes map[string]string
}

func (restProtocol) contentType() string { return "application/json" }

func (p restProtocol) identify(c *call) error {
	if query := c.request.URL.RawQuery; query != "" {
		return fmt.Errorf("%w %s", wire.ErrUnknown, query)
	}
	c.action = c.request.Method + " " + c.request.URL.EscapedPath()
	for route, action := range p.routes {
		if parameters, ok := matchRoute(route, c.action); ok {
			c.action, c.path = action, parameters
			break
		}
	}
	return nil
}

func matchRoute(route, target string) (parameters []string, ok bool) {
	want, got := strings.Split(route, "/"), strings.Split(target, "/")
	if len(want) != len(got) {
		return nil, false
	}
	for i, segment := range got {
		value, err := url.PathUnescape(segment)
		switch {
		case err == nil && want[i] == "{}":
			parameters = append(parameters, value)
		case want[i] != segment:
			return nil, false
		}
	}
	return parameters, true
}
