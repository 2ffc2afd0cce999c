package awssim

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

var sqsService = &service{
	protocol: rpcProtocol{version: "1.0", target: "AmazonSQS", queryCodes: map[string]string{
		"QueueDoesNotExist":     "AWS.SimpleQueueService.NonExistentQueue",
		"AccessDeniedException": "AccessDenied",
	}},
	codes: rpcCodes,
	operations: map[string]operation{
		"GetQueueUrl":    scoped((*Simulator).getQueueURL),
		"SendMessage":    scoped((*Simulator).sendMessage),
		"ReceiveMessage": scoped((*Simulator).receiveMessage),
		"DeleteMessage":  scoped((*Simulator).deleteMessage),
	},
}

const (
	// messageRetention is the one that interruption queues are usually given.
	messageRetention = 5 * time.Minute
	maxMessageBytes  = 1 << 20
	maxMessages      = 10
	// These are in seconds.
	defaultVisibility = 30
	maxVisibility     = 12 * 60 * 60
	maxWait           = 20
)

type queue struct {
	// messages are in the order of sending.
	messages []*message
	// changed is closed, and replaced, when a message may have become receivable.
	changed chan struct{}
}

type message struct {
	id, body      string
	sent, visible time.Time
	receives      int
}

// handle differs with each receive, and only the latest deletes the message.
func (m *message) handle() string { return m.id + "#" + strconv.Itoa(m.receives) }

var queueName = regexp.MustCompile(`^[\w-]{1,80}$`)

func (s *Simulator) addQueue(name *string) error {
	if !queueName.MatchString(*name) {
		return fmt.Errorf("the queue name %q is not 1 to 80 letters, digits, hyphens and underscores", *name)
	}
	if s.queues[*name] == nil {
		s.queues[*name] = &queue{changed: make(chan struct{})}
		s.grant(allow("sqs:GetQueueUrl sqs:ReceiveMessage sqs:DeleteMessage", []string{regionalARN("sqs", *name)}))
	}
	return nil
}

func (q *queue) wake() {
	close(q.changed)
	q.changed = make(chan struct{})
}

func (q *queue) expire(now time.Time) {
	for len(q.messages) > 0 && now.Sub(q.messages[0].sent) >= messageRetention {
		q.messages = q.messages[1:]
	}
}

func (s *Simulator) enqueue(q *queue, body string) *message {
	q.expire(s.now)
	m := &message{id: uuid.NewString(), body: body, sent: s.now}
	q.messages = append(q.messages, m)
	q.wake()
	return m
}

// permitQueue takes a queue's name or URL.
func (s *Simulator) permitQueue(c *call, queue string) (*queue, error) {
	name := path.Base(queue)
	if s.queues[name] == nil {
		return nil, badRequest("QueueDoesNotExist").errorf("The specified queue does not exist.")
	}
	return s.queues[name], s.permit(c, access{resource: regionalARN("sqs", name)})
}

type queueURL struct {
	QueueURL string `json:"QueueUrl"`
}

type getQueueURLInput struct{ QueueName string }

func (s *Simulator) getQueueURL(c *call, in *getQueueURLInput) (*queueURL, error) {
	if !queueName.MatchString(in.QueueName) {
		return nil, invalidValue.errorf("The queue name %q is not valid.", in.QueueName)
	}
	_, err := s.permitQueue(c, in.QueueName)
	return &queueURL{"http://" + c.request.Host + "/" + AccountID + "/" + in.QueueName}, err
}

// checksum is what SDKs check a message's body against.
func checksum(body string) string {
	sum := md5.Sum([]byte(body))
	return hex.EncodeToString(sum[:])
}

type sendMessageInput struct {
	queueURL
	MessageBody string
}

type sendMessageOutput struct {
	MessageID        string `json:"MessageId"`
	MD5OfMessageBody string
}

func (s *Simulator) sendMessage(c *call, in *sendMessageInput) (*sendMessageOutput, error) {
	q, err := s.permitQueue(c, in.QueueURL)
	if err != nil {
		return nil, err
	}
	if in.MessageBody == "" || len(in.MessageBody) > maxMessageBytes {
		return nil, invalidValue.errorf("A message must be between 1 and %d bytes long.", maxMessageBytes)
	}
	return &sendMessageOutput{s.enqueue(q, in.MessageBody).id, checksum(in.MessageBody)}, nil
}

type receiveMessageInput struct {
	queueURL
	MaxNumberOfMessages         int
	VisibilityTimeout           *int
	WaitTimeSeconds             int
	AttributeNames              []string
	MessageSystemAttributeNames []string
	// MessageAttributeNames selects nothing, since no message has such attributes.
	MessageAttributeNames []string
}

type receivedMessage struct {
	MessageID     string `json:"MessageId"`
	ReceiptHandle string
	Body          string
	MD5OfBody     string
	Attributes    map[string]string `json:",omitempty"`
}

type receiveMessageOutput struct {
	Messages []receivedMessage `json:",omitempty"`
}

func (in *receiveMessageInput) complete() error {
	in.MaxNumberOfMessages = cmp.Or(in.MaxNumberOfMessages, 1)
	in.VisibilityTimeout = cmp.Or(in.VisibilityTimeout, new(defaultVisibility))
	in.AttributeNames = append(in.AttributeNames, in.MessageSystemAttributeNames...)
	within := func(name string, value, low, high int) error {
		if value < low || value > high {
			return invalidValue.errorf("Value %d for parameter %s is invalid. Reason: Must be between %d and %d.", value, name, low, high)
		}
		return nil
	}
	return cmp.Or(
		within("MaxNumberOfMessages", in.MaxNumberOfMessages, 1, maxMessages),
		within("VisibilityTimeout", *in.VisibilityTimeout, 0, maxVisibility),
		within("WaitTimeSeconds", in.WaitTimeSeconds, 0, maxWait),
	)
}

// receiveMessage waits by the wall clock, since it is the client that waits, and
// lets go of the lock meanwhile.
func (s *Simulator) receiveMessage(c *call, in *receiveMessageInput) (*receiveMessageOutput, error) {
	q, err := s.permitQueue(c, in.QueueURL)
	if err := cmp.Or(err, in.complete()); err != nil {
		return nil, err
	}
	timeout := time.After(time.Duration(in.WaitTimeSeconds) * time.Second)
	for {
		if messages := s.receive(q, in); len(messages) > 0 || !s.awaitMessage(c, q, timeout) {
			return &receiveMessageOutput{messages}, nil
		}
	}
}

func (s *Simulator) awaitMessage(c *call, q *queue, timeout <-chan time.Time) bool {
	changed := q.changed
	s.unlock()
	defer s.lock()
	select {
	case <-changed:
		return true
	case <-timeout:
	case <-c.request.Context().Done():
	case <-s.closed:
	}
	return false
}

func (s *Simulator) receive(q *queue, in *receiveMessageInput) []receivedMessage {
	q.expire(s.now)
	hidden := time.Duration(*in.VisibilityTimeout) * time.Second
	var received []receivedMessage
	for _, m := range q.messages {
		if len(received) == in.MaxNumberOfMessages {
			break
		}
		if !s.now.Before(m.visible) {
			m.receives++
			m.visible = s.now.Add(hidden)
			received = append(received, receivedMessage{m.id, m.handle(), m.body, checksum(m.body), m.attributes(in.AttributeNames)})
		}
	}
	if len(received) > 0 {
		s.after(hidden, q.wake)
	}
	return received
}

func (m *message) attributes(names []string) map[string]string {
	attributes := map[string]string{}
	for name, value := range map[string]int64{"SentTimestamp": m.sent.UnixMilli(), "ApproximateReceiveCount": int64(m.receives)} {
		if slices.Contains(names, name) || slices.Contains(names, "All") {
			attributes[name] = strconv.FormatInt(value, 10)
		}
	}
	return attributes
}

type deleteMessageInput struct {
	queueURL
	ReceiptHandle string
}

func (s *Simulator) deleteMessage(c *call, in *deleteMessageInput) (nothing, error) {
	q, err := s.permitQueue(c, in.QueueURL)
	if err != nil {
		return nothing{}, err
	}
	id, _, ok := strings.Cut(in.ReceiptHandle, "#")
	if !ok {
		return nothing{}, badRequest("ReceiptHandleIsInvalid").errorf("The receipt handle %q is not valid.", in.ReceiptHandle)
	}
	q.messages = slices.DeleteFunc(q.messages, func(m *message) bool { return m.id == id && m.handle() == in.ReceiptHandle })
	return nothing{}, nil
}
