package awssim

import (
	"crypto/sha256"
	"strings"
	"time"
	"unicode"

	"golang.org/x/time/rate"
)

// A bucket holds size tokens and gains refill each second. The figures are those
// of "Request throttling for the Amazon EC2 API" in EC2's developer guide.
type bucket struct {
	size   int
	refill rate.Limit
}

var (
	describeBucket   = bucket{100, 20}
	unfilteredBucket = bucket{50, 10}
	mutatingBucket   = bucket{50, 5}
	requestBuckets   = map[string]bucket{
		"RunInstances":       {5, 2},
		"TerminateInstances": {100, 5},
		"CreateTags":         {100, 10},
		"DeleteTags":         {100, 10},
	}
	// instanceBuckets give a token for each instance in a request.
	instanceBuckets = map[string]bucket{
		"RunInstances":       {1000, 2},
		"TerminateInstances": {1000, 20},
		"StopInstances":      {1000, 20},
	}
	// costlyUnfiltered are the calls that draw on unfilteredBucket when they ask for everything at once.
	costlyUnfiltered = map[string]bool{
		"DescribeInstances":            true,
		"DescribeInstanceStatus":       true,
		"DescribeNetworkInterfaces":    true,
		"DescribeSecurityGroups":       true,
		"DescribeSpotInstanceRequests": true,
		"DescribeVolumes":              true,
	}
)

// admit refuses a call that a fault strikes or that comes too fast.
func (s *Simulator) admit(c *call) error {
	if s.strikeCall(Throttle, c) != nil {
		return c.throttled()
	}
	if fault := s.strikeCall(ServerError, c); fault != nil {
		if fault.Code != "" {
			return badRequest(fault.Code).errorf("The call failed because of an injected fault.")
		}
		return c.service.codes.internal.errorf("An internal error has occurred.")
	}
	if c.serviceName != "ec2" {
		return nil
	}
	name, limit := c.action, mutatingBucket
	switch own, ok := requestBuckets[c.action]; {
	case ok:
		limit = own
	case costlyUnfiltered[c.action] && len(c.form) == 0:
		name, limit = "unfiltered "+name, unfilteredBucket
	case strings.HasPrefix(c.action, "Describe"):
		limit = describeBucket
	}
	return s.draw(c, name, limit, 1)
}

func (s *Simulator) drawInstances(c *call, instances int) error {
	return s.draw(c, "instances of "+c.action, instanceBuckets[c.action], instances)
}

// draw takes tokens from a bucket, which all callers in the account share.
func (s *Simulator) draw(c *call, name string, limit bucket, tokens int) error {
	if s.opts.Unthrottled {
		return nil
	}
	if s.buckets[name] == nil {
		s.buckets[name] = rate.NewLimiter(limit.refill, limit.size)
	}
	if !s.buckets[name].AllowN(s.now, tokens) {
		return c.throttled()
	}
	return nil
}

func (c *call) throttled() error { return c.service.codes.throttled.errorf("Request limit exceeded.") }

// A reply is kept so that a repeated client token can get it again.
type reply struct {
	parameters [sha256.Size]byte
	body       []byte
}

const (
	maxClientToken      = 64
	clientTokenLifetime = 24 * time.Hour
)

// once runs the call's operation, unless its client token has been used before.
func (s *Simulator) once(c *call) ([]byte, error) {
	if c.clientToken == "" || c.dryRun {
		return s.run(c)
	}
	if len(c.clientToken) > maxClientToken || strings.ContainsFunc(c.clientToken, func(r rune) bool { return r > unicode.MaxASCII }) {
		return nil, invalidValue.errorf("A client token is at most %d ASCII characters.", maxClientToken)
	}
	key := c.action + " " + c.clientToken
	parameters := sha256.Sum256([]byte(c.form.Encode()))
	if earlier, ok := s.replies[key]; ok {
		if earlier.parameters != parameters {
			return nil, badRequest("IdempotentParameterMismatch").errorf("The client token %s was used before, with other parameters.", c.clientToken)
		}
		return earlier.body, nil
	}
	body, err := s.run(c)
	if err != nil {
		return nil, err
	}
	s.replies[key] = reply{parameters, body}
	s.after(clientTokenLifetime, func() { delete(s.replies, key) })
	return body, nil
}

// run encodes under the lock, since a reply points into live state.
func (s *Simulator) run(c *call) ([]byte, error) {
	out, err := c.service.operations[c.action](s, c)
	if err != nil {
		return nil, err
	}
	return c.service.protocol.encode(c, out)
}
