package cloud

import (
	"slices"
	"time"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/internal/aws/fleet"
)

// Meter hears of the work that a caller cannot see from outside.
type Meter interface {
	Batched(batcher string, open time.Duration, size int)
	LaunchFailed(zone, zoneID, capacityType, reason string)
	TerminationFailed(zone, zoneID string)
	Rendered(class string, userDataBytes int)
}

type noMeter struct{}

func (noMeter) Batched(string, time.Duration, int) {}
func (noMeter) LaunchFailed(_, _, _, _ string)     {}
func (noMeter) TerminationFailed(_, _ string)      {}
func (noMeter) Rendered(string, int)               {}

func (c *Cloud) countFailures(class *awsv1.EC2NodeClass, market fleet.Market, failures fleet.Failures) {
	for _, f := range failures {
		zoneID := ""
		if at := slices.IndexFunc(class.Status.Subnets, func(s awsv1.Subnet) bool { return s.Zone == f.Zone }); at >= 0 {
			zoneID = class.Status.Subnets[at].ZoneID
		}
		c.opts.Meter.LaunchFailed(f.Zone, zoneID, market.CapacityType(), fleet.Reason(f.String()))
	}
}
