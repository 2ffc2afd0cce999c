package cloud

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/dovetail/dovetail/internal/aws/queue"
	"github.com/dovetail/dovetail/internal/aws/sdk"
)

// Queue returns a reader of the interruption queue of that name.
func (c *Cloud) Queue(name string) *queue.Queue { return queue.New(c.config, name) }

// CloseReservation keeps launches out of a capacity reservation until it is next described.
func (c *Cloud) CloseReservation(id string) {
	if id != "" {
		c.reservations.Exhausted(id)
	}
}

// ErrStatusDenied means that the controller may not ask for the status of instances.
var ErrStatusDenied = errors.New("the controller's role lacks ec2:DescribeInstanceStatus")

// Check is a part of an instance's status. Metrics are labelled with it.
type Check string

// The checks that count. That of attached EBS volumes does not: a new node
// would not mend a volume.
const (
	InstanceCheck  Check = "InstanceStatus"
	SystemCheck    Check = "SystemStatus"
	ScheduledEvent Check = "EventStatus"
)

// Finding is a check that an instance does not pass.
type Finding struct {
	InstanceID string
	Check      Check
	// Since is zero for a scheduled event, and where EC2 does not tell.
	Since time.Time
}

// statusQueries has a query for each check, since the filters of one call must all match.
var statusQueries = []struct {
	check  Check
	filter ec2types.Filter
	read   func(*ec2types.InstanceStatus) (since time.Time, found bool)
}{
	{InstanceCheck, sdk.Filter("instance-status.status", "impaired"), func(s *ec2types.InstanceStatus) (time.Time, bool) { return failure(s.InstanceStatus) }},
	{SystemCheck, sdk.Filter("system-status.status", "impaired"), func(s *ec2types.InstanceStatus) (time.Time, bool) { return failure(s.SystemStatus) }},
	{ScheduledEvent, sdk.Filter("event.code", "instance-reboot", "system-reboot", "system-maintenance", "instance-retirement", "instance-stop"), upcomingEvent},
}

// Findings covers all running instances in the region, as EC2 cannot narrow
// statuses down by tag. With an error it still returns what it did find.
func (c *Cloud) Findings(ctx context.Context) ([]Finding, error) {
	var findings []Finding
	var errs []error
	for _, query := range statusQueries {
		pages := ec2.NewDescribeInstanceStatusPaginator(c.ec2, &ec2.DescribeInstanceStatusInput{
			Filters: []ec2types.Filter{query.filter}, MaxResults: aws.Int32(1000),
		})
		statuses, err := sdk.Collect(ctx, pages, func(page *ec2.DescribeInstanceStatusOutput) []ec2types.InstanceStatus { return page.InstanceStatuses })
		if sdk.Code(err) == "UnauthorizedOperation" {
			return findings, fmt.Errorf("%w: %s", ErrStatusDenied, sdk.Brief(err))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("describing instances by %s: %w", *query.filter.Name, err))
		}
		for i := range statuses {
			if since, found := query.read(&statuses[i]); found {
				findings = append(findings, Finding{aws.ToString(statuses[i].InstanceId), query.check, since})
			}
		}
	}
	return findings, errors.Join(errs...)
}

func failure(summary *ec2types.InstanceStatusSummary) (time.Time, bool) {
	if summary != nil {
		for _, detail := range summary.Details {
			if detail.Status == ec2types.StatusTypeFailed {
				return aws.ToTime(detail.ImpairedSince), true
			}
		}
	}
	return time.Time{}, false
}

// upcomingEvent passes over events that are over. EC2 lists them for another
// week, and only their description tells.
func upcomingEvent(status *ec2types.InstanceStatus) (time.Time, bool) {
	for _, event := range status.Events {
		text := aws.ToString(event.Description)
		if !strings.HasPrefix(text, "[Completed]") && !strings.HasPrefix(text, "[Cancel") {
			return time.Time{}, true
		}
	}
	return time.Time{}, false
}
