package awssim

import "time"

// A FaultKind is a way for AWS to misbehave.
type FaultKind string

// Faults that last until they are cleared, used up (Count) or expire (For).
const (
	// SoldOut fails launches in the pools that match InstanceType, Zone, Subnet
	// and CapacityType, with Code or else InsufficientInstanceCapacity.
	SoldOut FaultKind = "sold-out"
	// FullSubnets leaves no address in the subnets that match Subnet and Zone.
	FullSubnets FaultKind = "full-subnets"
	// Throttle refuses the calls that match Action and Caller as too frequent.
	Throttle FaultKind = "throttle"
	// ServerError fails matching calls with HTTP 500, or with HTTP 400 and Code if that is set.
	ServerError FaultKind = "server-error"
	// LostReply carries out matching calls, then drops the connection.
	LostReply FaultKind = "lost-reply"
	// Slow holds matching calls up for Delay, by the wall clock, before they are carried out.
	Slow FaultKind = "slow"
	// ZonalShift shifts the cluster away from Zone. Launches there still work.
	ZonalShift FaultKind = "zonal-shift"
	// NeverJoin keeps new instances that match InstanceType, Zone and
	// CapacityType from becoming nodes.
	NeverJoin FaultKind = "never-join"
	// LateVisibility has other calls deny for Delay that such new instances exist.
	LateVisibility FaultKind = "late-visibility"
)

// Faults that happen once. All but NewAMI strike the running instances that
// match Instance, InstanceType, Zone and CapacityType: Count of them, oldest first.
const (
	// SpotInterruption warns through the queue and terminates two minutes later.
	SpotInterruption FaultKind = "spot-interruption"
	// Rebalance sends a rebalance recommendation for a spot instance.
	Rebalance FaultKind = "rebalance"
	// Maintenance schedules a retirement and announces it through the queue.
	Maintenance FaultKind = "maintenance"
	// Crash kills the operating system, so that the status check fails.
	Crash FaultKind = "crash"
	// NewAMI releases a new version of every EKS-optimized image.
	NewAMI FaultKind = "new-ami"
)

// A Fault is misbehaviour on demand. An empty selector matches everything, and
// selectors take the wildcards * and ?.
type Fault struct {
	Kind FaultKind `json:"kind"`

	Instance     string `json:"instance,omitempty"`
	InstanceType string `json:"instanceType,omitempty"`
	Zone         string `json:"zone,omitempty"`
	CapacityType string `json:"capacityType,omitempty"`
	Subnet       string `json:"subnet,omitempty"`
	// Action is a call such as ec2:CreateFleet; the service may be left out.
	Action string `json:"action,omitempty"`
	Caller Caller `json:"caller,omitempty"`

	// Code replaces the error code of SoldOut and ServerError.
	Code string `json:"code,omitempty"`
	// Count limits how many calls, pools or instances are struck. Zero is no limit.
	Count int `json:"count,omitempty"`
	// Skip spares that many calls, pools or launches before the first is struck.
	Skip int `json:"skip,omitempty"`
	// Delay is how long Slow holds a call up, or LateVisibility hides an instance.
	Delay time.Duration `json:"delay,omitempty"`
	// For limits how long the fault lasts. Zero is no limit.
	For time.Duration `json:"for,omitempty"`
}
