package interruption

import (
	"errors"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
)

func (h *harness) poll(findings ...cloud.Finding) {
	h.findings = findings
	h.Run((&StatusPoller{Responder: NewResponder(h.Env), Statuses: h}).Start)
	h.pass(time.Second)
}

func TestFailedChecksForceAndMaintenanceDrains(t *testing.T) {
	scenario(t, func(h *harness) {
		guest, host, retiring := h.machine("guest"), h.machine("host"), h.machine("retiring")
		h.poll(
			cloud.Finding{InstanceID: "i-guest", Check: cloud.InstanceCheck, Since: time.Now().Add(-90 * time.Second)},
			cloud.Finding{InstanceID: "i-host", Check: cloud.SystemCheck},
			cloud.Finding{InstanceID: "i-retiring", Check: cloud.ScheduledEvent},
			cloud.Finding{InstanceID: "i-foreign", Check: cloud.ScheduledEvent},
		)
		for minute, want := range [][3]string{{kept, kept, draining}, {forced, kept, draining}, {forced, forced, draining}} {
			if got := [3]string{fate(h.World, guest), fate(h.World, host), fate(h.World, retiring)}; got != want {
				t.Errorf("at minute %d: %v, want %v", minute, got, want)
			}
			h.pass(time.Minute)
		}
		for check, reason := range map[string]string{"InstanceStatus": "instance_status", "SystemStatus": "system_status", "EventStatus": "event_status"} {
			equal(t, check, count(t, h.Metrics.InstancesUnhealthy.WithLabelValues(check)), 1)
			equal(t, reason, h.disrupted(reason), 1)
		}
		equal(t, "TerminatingOnInterruption events", h.Said("TerminatingOnInterruption"), 6)
	})
}

func TestInstanceThatRecoversStartsAfresh(t *testing.T) {
	scenario(t, func(h *harness) {
		claim, failing := h.machine("a"), cloud.Finding{InstanceID: "i-a", Check: cloud.SystemCheck}
		h.poll(failing)
		for _, findings := range [][]cloud.Finding{{failing}, nil, {failing}, {failing}} {
			h.set(func() { h.findings = findings })
			h.pass(time.Minute)
		}
		equal(t, "the claim", fate(h.World, claim), kept)
	})
}

func TestFailedCheckHurriesADrain(t *testing.T) {
	scenario(t, func(h *harness) {
		claim := h.machine("a")
		envtest.Edit(h.World, claim, func(c *karpv1.NodeClaim) {
			c.Annotations = map[string]string{karpv1.AnnotationTerminationTimestamp: time.Now().Add(time.Hour).Format(time.RFC3339)}
		})
		h.Remove(claim)
		h.poll(cloud.Finding{InstanceID: "i-a", Check: cloud.InstanceCheck, Since: time.Now().Add(-time.Hour)})
		equal(t, "the claim", fate(h.World, claim), forced)
		equal(t, "disrupted again", h.disrupted("instance_status"), 0)
	})
}

func TestClaimThatSurvivesGetsNoDeadline(t *testing.T) {
	scenario(t, func(h *harness) {
		claim := h.machine("a")
		refuse := func(refused string) {
			h.Refuse(func(verb string, _ client.Object) error {
				if verb == refused {
					return errors.New("refused")
				}
				return nil
			})
		}
		refuse("delete")
		h.poll(cloud.Finding{InstanceID: "i-a", Check: cloud.InstanceCheck, Since: time.Now().Add(-time.Hour)})
		equal(t, "deadline", envtest.Latest(h.World, claim).Annotations[karpv1.AnnotationTerminationTimestamp], "")
		refuse("patch")
		h.pass(time.Minute)
		equal(t, "without its deadline", fate(h.World, claim), draining)
		h.Refuse(nil)
		h.pass(time.Minute)
		equal(t, "at last", fate(h.World, claim), forced)
	})
}

func TestPollingOutlastsErrorsButNotADenial(t *testing.T) {
	scenario(t, func(h *harness) {
		claim := h.machine("a")
		h.outage = errors.New("one query timed out")
		h.poll(cloud.Finding{InstanceID: "i-a", Check: cloud.ScheduledEvent})
		equal(t, "the claim in the partial answer", fate(h.World, claim), draining)
		h.set(func() { h.outage = cloud.ErrStatusDenied })
		h.pass(time.Hour)
		equal(t, "polls", h.calls, 2)
	})
}
