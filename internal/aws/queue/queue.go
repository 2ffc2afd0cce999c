// Package queue reads the SQS queue to which EventBridge sends EC2's notices.
package queue

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const (
	// Visibility is how long after its receipt a message that was not deleted comes again.
	Visibility = 20 * time.Second

	// Both are the most that SQS allows.
	longPoll     = 20 * time.Second
	messageCount = 10
)

// Message is one delivery. SQS may deliver a message more than once.
type Message struct {
	ID, Body string
	// Sent is zero if SQS did not tell.
	Sent time.Time

	queueURL, receipt *string
}

// Queue has one receiver, and any number of deleters.
type Queue struct {
	sqs  *sqs.Client
	name string
	url  *string
}

// New does no IO, so that a queue that is out of reach stops nothing else.
func New(cfg aws.Config, name string) *Queue {
	return &Queue{sqs: sqs.NewFromConfig(cfg), name: name}
}

// Receive waits a while for messages, and may return none.
func (q *Queue) Receive(ctx context.Context) ([]Message, error) {
	if q.url == nil {
		found, err := q.sqs.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.name})
		if err != nil {
			return nil, fmt.Errorf("finding SQS queue %s: %w", q.name, err)
		}
		q.url = found.QueueUrl
	}
	const sentAt = sqstypes.MessageSystemAttributeNameSentTimestamp
	out, err := q.sqs.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    q.url,
		MaxNumberOfMessages:         messageCount,
		VisibilityTimeout:           int32(Visibility / time.Second),
		WaitTimeSeconds:             int32(longPoll / time.Second),
		MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{sentAt},
	})
	if err != nil {
		return nil, fmt.Errorf("reading SQS queue %s: %w", q.name, err)
	}
	messages := make([]Message, len(out.Messages))
	for i, m := range out.Messages {
		messages[i] = Message{ID: aws.ToString(m.MessageId), Body: aws.ToString(m.Body), queueURL: q.url, receipt: m.ReceiptHandle}
		if millis, err := strconv.ParseInt(m.Attributes[string(sentAt)], 10, 64); err == nil {
			messages[i].Sent = time.UnixMilli(millis)
		}
	}
	return messages, nil
}

// Delete takes a message off the queue for good.
func (q *Queue) Delete(ctx context.Context, m Message) error {
	if _, err := q.sqs.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: m.queueURL, ReceiptHandle: m.receipt}); err != nil {
		return fmt.Errorf("deleting a message from SQS queue %s: %w", q.name, err)
	}
	return nil
}
