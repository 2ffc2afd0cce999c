package awssim

import (
	"time"

	"github.com/google/uuid"
)

// An event is what EventBridge delivers to the cluster's queue.
type event[Detail any] struct {
	Version    string   `json:"version"`
	ID         string   `json:"id"`
	DetailType string   `json:"detail-type"`
	Source     string   `json:"source"`
	Account    string   `json:"account"`
	Time       string   `json:"time"`
	Region     string   `json:"region"`
	Resources  []string `json:"resources"`
	Detail     Detail   `json:"detail"`
}

func deliver[Detail any](s *Simulator, source, detailType, resource string, detail Detail) {
	s.enqueue(s.queues[s.opts.ClusterName], string(mustJSON(event[Detail]{
		Version:    "0",
		ID:         uuid.NewString(),
		DetailType: detailType,
		Source:     source,
		Account:    AccountID,
		Time:       s.now.UTC().Format(time.RFC3339),
		Region:     Region,
		Resources:  []string{resource},
		Detail:     detail,
	})))
}

// announce delivers one of EC2's events about an instance.
func (s *Simulator) announce(detailType string, inst *instance, detail map[string]string) {
	detail["instance-id"] = inst.InstanceID
	deliver(s, "aws.ec2", detailType, ec2ARN(instanceKind.resourceType, inst.InstanceID), detail)
}

const (
	spotWarning        = "EC2 Spot Instance Interruption Warning"
	reservationWarning = "EC2 Capacity Reservation Instance Interruption Warning"
	interruptionNotice = 2 * time.Minute
	retirementNotice   = 14 * 24 * time.Hour
)

// interrupt warns once, and takes the instance back when the notice is up.
func (s *Simulator) interrupt(inst *instance, warning string) {
	if inst.doomed || inst.state() == ShuttingDown || inst.state() == Terminated {
		return
	}
	inst.doomed = true
	s.announce(warning, inst, map[string]string{"instance-action": "terminate"})
	s.after(interruptionNotice, func() { s.terminate(inst) })
}

func (s *Simulator) recommendRebalance(inst *instance) {
	s.announce("EC2 Instance Rebalance Recommendation", inst, map[string]string{})
}

type healthDetail struct {
	Service           string         `json:"service"`
	EventTypeCode     string         `json:"eventTypeCode"`
	EventTypeCategory string         `json:"eventTypeCategory"`
	StartTime         string         `json:"startTime"`
	AffectedEntities  []healthEntity `json:"affectedEntities"`
}

type healthEntity struct {
	EntityValue string `json:"entityValue"`
}

func (s *Simulator) scheduleRetirement(inst *instance) {
	inst.retirement = s.now.Add(retirementNotice)
	deliver(s, "aws.health", "AWS Health Event", inst.InstanceID, healthDetail{
		Service:           "EC2",
		EventTypeCode:     "AWS_EC2_PERSISTENT_INSTANCE_RETIREMENT_SCHEDULED",
		EventTypeCategory: "scheduledChange",
		StartTime:         inst.retirement.UTC().Format(time.RFC1123),
		AffectedEntities:  []healthEntity{{inst.InstanceID}},
	})
	s.after(retirementNotice, func() { s.stop(inst) })
}

func (s *Simulator) crash(inst *instance) {
	if inst.crashed.IsZero() {
		inst.crashed = s.now
		s.notifyWatchers(inst)
	}
}
