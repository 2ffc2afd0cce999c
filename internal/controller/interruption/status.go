package interruption

import (
	"context"
	"errors"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dovetail/dovetail/internal/aws/cloud"
)

const (
	statusPeriod = time.Minute
	// failureTolerance lets an instance get over a reboot or a hiccup.
	failureTolerance = 2 * time.Minute
)

var maintenance = warning("InstanceUnhealthy", "AWS has scheduled maintenance for the instance")

// An instance that fails a check cannot be counted on to stop its pods, so there is no drain to wait for.
var findingResponses = map[cloud.Check]response{
	cloud.InstanceCheck:  {force, "instance_status", warning("InstanceUnhealthy", "The instance fails EC2's instance status check")},
	cloud.SystemCheck:    {force, "system_status", warning("InstanceUnhealthy", "The instance's host fails EC2's system status check")},
	cloud.ScheduledEvent: {drain, "event_status", maintenance},
}

// Statuses is the part of *cloud.Cloud that asks EC2 how instances are.
type Statuses interface {
	Findings(context.Context) ([]cloud.Finding, error)
}

// StatusPoller replaces the nodes whose instances fail their status checks or
// are due for maintenance. It needs no queue.
type StatusPoller struct {
	*Responder
	Statuses Statuses

	// cases are the findings of the last poll that concern our instances.
	cases map[caseKey]*statusCase
}

type caseKey struct {
	instanceID string
	check      cloud.Check
}

type statusCase struct {
	firstSeen time.Time
	counted   bool
}

// Start polls until ctx ends, or EC2 denies it.
func (p *StatusPoller) Start(ctx context.Context) error {
	for {
		err := p.poll(ctx)
		if errors.Is(err, cloud.ErrStatusDenied) {
			p.Log.WarnContext(ctx, "instance status checks are off until the controller restarts", "error", err)
			return nil
		}
		if err != nil && ctx.Err() == nil {
			p.Log.ErrorContext(ctx, "failed to check the status of instances", "error", err)
		}
		if !p.Sleep(ctx, statusPeriod) {
			return nil
		}
	}
}

func (p *StatusPoller) poll(ctx context.Context) error {
	findings, err := p.Statuses.Findings(ctx)
	errs, cases := []error{err}, map[caseKey]*statusCase{}
	if err != nil {
		// What is missing from part of an answer has not recovered.
		maps.Copy(cases, p.cases)
	}
	var work errgroup.Group
	work.SetLimit(workers)
	for _, finding := range findings {
		claim, err := p.claimOf(ctx, finding.InstanceID)
		if claim == nil {
			errs = append(errs, err)
			continue
		}
		key := caseKey{finding.InstanceID, finding.Check}
		c := p.cases[key]
		if c == nil {
			c = &statusCase{firstSeen: p.Clock.Now()}
		}
		cases[key] = c
		if !p.due(finding, c) {
			continue
		}
		if !c.counted {
			c.counted = true
			p.Metrics.InstancesUnhealthy.WithLabelValues(string(finding.Check)).Inc()
		}
		work.Go(func() error { return p.respond(ctx, claim, findingResponses[finding.Check]) })
	}
	p.cases = cases
	return errors.Join(append(errs, work.Wait())...)
}

func (p *StatusPoller) due(finding cloud.Finding, c *statusCase) bool {
	since := finding.Since
	if since.IsZero() {
		since = c.firstSeen
	}
	return finding.Check == cloud.ScheduledEvent || p.Clock.Since(since) >= failureTolerance
}
