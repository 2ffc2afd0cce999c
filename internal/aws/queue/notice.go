package queue

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
)

// Kind is what a notice announces. Metrics are labelled with it.
type Kind string

// The kinds of notice.
const (
	SpotInterrupted        Kind = "spot_interrupted"
	RebalanceRecommended   Kind = "rebalance_recommendation"
	InstanceStopped        Kind = "instance_stopped"
	InstanceTerminated     Kind = "instance_terminated"
	ReservationInterrupted Kind = "capacity_reservation_interrupted"
	ScheduledChange        Kind = "scheduled_change"
	NoOp                   Kind = "no_op"
)

// Notice is what a message says.
type Notice struct {
	Kind Kind
	// Instances are ids, of any cluster in the account. A NoOp has none.
	Instances []string
}

// envelope is what all EventBridge events have in common.
type envelope struct {
	Version    string          `json:"version"`
	Source     string          `json:"source"`
	DetailType string          `json:"detail-type"`
	Detail     json.RawMessage `json:"detail"`
}

// detail holds the fields of both EC2's and AWS Health's events.
type detail struct {
	InstanceID string `json:"instance-id"`
	State      string `json:"state"`

	Service  string `json:"service"`
	Category string `json:"eventTypeCategory"`
	Entities []struct {
		Value string `json:"entityValue"`
	} `json:"affectedEntities"`
}

type eventType struct{ source, detailType string }

var readers = map[eventType]func(*detail) Notice{
	{"aws.ec2", "EC2 Spot Instance Interruption Warning"}:                 always(SpotInterrupted),
	{"aws.ec2", "EC2 Instance Rebalance Recommendation"}:                  always(RebalanceRecommended),
	{"aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning"}: always(ReservationInterrupted),
	{"aws.ec2", "EC2 Instance State-change Notification"}:                 stateChange,
	{"aws.health", "AWS Health Event"}:                                    healthEvent,
}

// Parse returns a NoOp for an event that is of no concern, and also, with an
// error, for a body that makes no sense.
func Parse(body string) (Notice, error) {
	var event envelope
	if err := json.Unmarshal([]byte(body), &event); err != nil {
		return Notice{Kind: NoOp}, fmt.Errorf("not an EventBridge event: %w", err)
	}
	read := readers[eventType{event.Source, event.DetailType}]
	if read == nil || event.Version != "0" {
		return Notice{Kind: NoOp}, nil
	}
	var d detail
	if err := json.Unmarshal(event.Detail, &d); err != nil {
		return Notice{Kind: NoOp}, fmt.Errorf("reading the detail of %q: %w", event.DetailType, err)
	}
	if event.Source == "aws.ec2" && d.InstanceID == "" {
		return Notice{Kind: NoOp}, fmt.Errorf("the detail of %q has no instance-id", event.DetailType)
	}
	return read(&d), nil
}

func always(kind Kind) func(*detail) Notice {
	return func(d *detail) Notice { return Notice{kind, []string{d.InstanceID}} }
}

func stateChange(d *detail) Notice {
	switch strings.ToLower(d.State) {
	case "stopping", "stopped":
		return always(InstanceStopped)(d)
	case "shutting-down", "terminated":
		return always(InstanceTerminated)(d)
	default:
		return Notice{Kind: NoOp}
	}
}

func healthEvent(d *detail) Notice {
	if d.Service != "EC2" || d.Category != "scheduledChange" {
		return Notice{Kind: NoOp}
	}
	notice := Notice{Kind: ScheduledChange}
	for _, entity := range d.Entities {
		// An entity is an id or an ARN, and may be a host or a volume.
		if id := path.Base(entity.Value); strings.HasPrefix(id, "i-") {
			notice.Instances = append(notice.Instances, id)
		}
	}
	return notice
}
