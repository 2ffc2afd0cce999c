package awssim

import "time"

type instanceStatus struct {
	InstanceID       string
	AvailabilityZone string           `filter:"availability-zone"`
	InstanceState    instanceState    `filter:"instance-state-"`
	InstanceStatus   statusSummary    `filter:"instance-status."`
	SystemStatus     statusSummary    `filter:"system-status."`
	EventsSet        []scheduledEvent `filter:"event."`
}

type statusSummary struct {
	Status  string         `filter:"status"`
	Details []statusDetail `filter:""`
}

type statusDetail struct {
	Name          string
	Status        string `filter:"reachability"`
	ImpairedSince time.Time
}

type scheduledEvent struct {
	InstanceEventID string `filter:"instance-event-id"`
	Code            string `filter:"code"`
	Description     string `filter:"description"`
	NotBefore       time.Time
}

func (inst *instance) status() *instanceStatus {
	const check = "reachability"
	summary := statusSummary{Status: "not-applicable"}
	if inst.state() == Running {
		summary = statusSummary{"ok", []statusDetail{{Name: check, Status: "passed"}}}
	}
	status := &instanceStatus{inst.InstanceID, inst.Placement.AvailabilityZone, inst.InstanceState, summary, summary, nil}
	if inst.state() == Running && !inst.crashed.IsZero() {
		status.InstanceStatus = statusSummary{"impaired", []statusDetail{{check, "failed", inst.crashed}}}
	}
	if !inst.retirement.IsZero() {
		status.EventsSet = []scheduledEvent{{
			idFor("instance-event-", inst.InstanceID), "instance-retirement", "The instance is running on degraded hardware", inst.retirement,
		}}
	}
	return status
}

type describeStatusInput struct {
	describeInstancesInput
	IncludeAllInstances bool
}

type describeStatusOutput struct {
	InstanceStatusSet []*instanceStatus
	NextToken         string
}

func (s *Simulator) describeInstanceStatus(in *describeStatusInput) (*describeStatusOutput, error) {
	statuses := map[string]*instanceStatus{}
	for id, inst := range s.visibleInstances(in.IDs...) {
		statuses[id] = inst.status()
	}
	if !in.IncludeAllInstances {
		in.Filters = narrow(in.Filters, "instance-state-name", string(Running))
	}
	found, next, err := describe(instanceKind, statuses, in.IDs, in.listing)
	return &describeStatusOutput{found, next}, err
}
