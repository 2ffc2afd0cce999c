package queue

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	event := func(source, detailType, detail string) string {
		return fmt.Sprintf(`{"version":"0","source":%q,"detail-type":%q,"time":"whenever","detail":%s}`, source, detailType, detail)
	}
	const instance = `{"instance-id":"i-1"}`
	spot := func(detail string) string { return event("aws.ec2", "EC2 Spot Instance Interruption Warning", detail) }
	state := func(name string) string {
		return event("aws.ec2", "EC2 Instance State-change Notification", `{"instance-id":"i-1","state":"`+name+`"}`)
	}
	health := func(service, category string) string {
		return event("aws.health", "AWS Health Event", fmt.Sprintf(`{"service":%q,"eventTypeCategory":%q,"affectedEntities":[
			{"entityValue":"i-1"},{"entityValue":"vol-1"},{"entityValue":"arn:aws:ec2:us-east-1:1:instance/i-2"},{}]}`, service, category))
	}
	one := []string{"i-1"}
	for name, c := range map[string]struct {
		body      string
		kind      Kind
		instances []string
		complaint string
	}{
		"spot":          {body: spot(instance), kind: SpotInterrupted, instances: one},
		"rebalance":     {body: event("aws.ec2", "EC2 Instance Rebalance Recommendation", instance), kind: RebalanceRecommended, instances: one},
		"reservation":   {body: event("aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning", instance), kind: ReservationInterrupted, instances: one},
		"stopping":      {body: state("stopping"), kind: InstanceStopped, instances: one},
		"stopped":       {body: state("stopped"), kind: InstanceStopped, instances: one},
		"shutting down": {body: state("shutting-down"), kind: InstanceTerminated, instances: one},
		"terminated":    {body: state("terminated"), kind: InstanceTerminated, instances: one},
		"maintenance":   {body: health("EC2", "scheduledChange"), kind: ScheduledChange, instances: []string{"i-1", "i-2"}},

		"running":          {body: state("running"), kind: NoOp},
		"another service":  {body: health("RDS", "scheduledChange"), kind: NoOp},
		"another category": {body: health("EC2", "issue"), kind: NoOp},
		"another source":   {body: strings.Replace(spot(instance), "aws.ec2", "example", 1), kind: NoOp},
		"another version":  {body: strings.Replace(spot(instance), `"0"`, `"1"`, 1), kind: NoOp},
		"another event":    {body: event("aws.ec2", "EBS Volume Notification", `[]`), kind: NoOp},
		"empty object":     {body: `{}`, kind: NoOp},

		"empty":            {body: ``, kind: NoOp, complaint: "not an EventBridge event"},
		"cut off":          {body: spot(instance)[:40], kind: NoOp, complaint: "not an EventBridge event"},
		"a list":           {body: `[1]`, kind: NoOp, complaint: "not an EventBridge event"},
		"id is a number":   {body: spot(`{"instance-id":1}`), kind: NoOp, complaint: "reading the detail"},
		"detail is absent": {body: spot(`null`), kind: NoOp, complaint: "no instance-id"},
	} {
		t.Run(name, func(t *testing.T) {
			notice, err := Parse(c.body)
			if notice.Kind != c.kind || !slices.Equal(notice.Instances, c.instances) {
				t.Errorf("got %v, want %s of %v", notice, c.kind, c.instances)
			}
			if (err == nil) != (c.complaint == "") || err != nil && !strings.Contains(err.Error(), c.complaint) {
				t.Errorf("error %v, want %q", err, c.complaint)
			}
		})
	}
}
