package cloud_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func TestFindings(t *testing.T) {
	w := newWorld(t)
	crashed, retiring := w.launch(w.claim(m5Large)), w.launch(w.claim(m5Large))
	w.launch(w.claim(m5Large))
	w.Break(awssim.Fault{Kind: awssim.Crash, Instance: crashed.ID})
	w.Break(awssim.Fault{Kind: awssim.Maintenance, Instance: retiring.ID})
	want := []cloud.Finding{
		{InstanceID: crashed.ID, Check: cloud.InstanceCheck, Since: w.Clock.Now().UTC()},
		{InstanceID: retiring.ID, Check: cloud.ScheduledEvent},
	}
	findings, err := w.cloud.Findings(t.Context())
	equal(t, "error", err, nil)
	equal(t, "findings", findings, want)

	w.Break(awssim.Fault{Kind: awssim.ServerError, Action: "DescribeInstanceStatus", Count: 3})
	findings, err = w.cloud.Findings(t.Context())
	if err == nil || errors.Is(err, cloud.ErrStatusDenied) {
		t.Errorf("with the first query failing, the error is %v", err)
	}
	equal(t, "findings of the other queries", findings, want[1:])

	w.Break(awssim.Fault{Kind: awssim.ServerError, Action: "DescribeInstanceStatus", Code: "UnauthorizedOperation"})
	if _, err := w.cloud.Findings(t.Context()); !errors.Is(err, cloud.ErrStatusDenied) {
		t.Errorf("without permission, the error is %v", err)
	}
}

func TestFindingsLeaveOutPastEventsAndVolumes(t *testing.T) {
	w := newWorld(t)
	const failed = `<status>impaired</status><details><item><name>reachability</name><status>failed</status></item></details>`
	event := func(description string) string {
		return `<eventsSet><item><code>system-reboot</code><description>` + description + `</description></item></eventsSet>`
	}
	w.Intercept(func(form url.Values, reply http.ResponseWriter) bool {
		if form.Get("Action") != "DescribeInstanceStatus" {
			return false
		}
		fmt.Fprint(reply, `<DescribeInstanceStatusResponse><instanceStatusSet>`)
		for id, status := range map[string]string{
			"i-host":      `<systemStatus>` + failed + `</systemStatus>`,
			"i-volume":    `<attachedEbsStatus>` + failed + `</attachedEbsStatus>`,
			"i-completed": event("[Completed] scheduled reboot"),
			"i-canceled":  event("[Canceled] scheduled reboot"),
			"i-upcoming":  event("scheduled reboot"),
		} {
			fmt.Fprintf(reply, `<item><instanceId>%s</instanceId>%s</item>`, id, status)
		}
		fmt.Fprint(reply, `</instanceStatusSet></DescribeInstanceStatusResponse>`)
		return true
	})
	findings, err := w.cloud.Findings(t.Context())
	equal(t, "error", err, nil)
	equal(t, "findings", findings, []cloud.Finding{{InstanceID: "i-host", Check: cloud.SystemCheck}, {InstanceID: "i-upcoming", Check: cloud.ScheduledEvent}})
}

func TestClosedReservationTakesNoLaunch(t *testing.T) {
	w := newWorld(t)
	id := w.reserve(awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 2, Interruptible: true})[0].ID
	equal(t, "before", w.launch(w.claim(m5Large)).ReservationID, id)
	w.cloud.CloseReservation(id)
	equal(t, "after", w.launch(w.claim(m5Large)).ReservationID, "")
}

func shiftWorld(t *testing.T) *world {
	return newWorldWith(t, awssim.Options{}, func(o *cloud.Options) { o.ZonalShift = true })
}

func TestZonalShiftClosesTheZoneUntilItExpires(t *testing.T) {
	w := shiftWorld(t)
	ctx, inA := t.Context(), in(engine.LabelZone, zoneA)
	claim := w.claim(m5Large, inA)
	stranded, reclaimed := w.launch(claim), w.launch(w.claim(m5Large, inA, spot))
	elsewhere := w.launch(w.claim(m5Large, in(engine.LabelZone, zoneB)))
	w.reserve(awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 1})
	openInA := func() int {
		return len(w.offerings(w.class, func(o engine.Offering) bool { return o.Zone == zoneA && o.Available }))
	}
	open := openInA()

	w.Break(awssim.Fault{Kind: awssim.ZonalShift, Zone: zoneA, For: time.Hour})
	w.restart()
	w.resolve(w.class)
	equal(t, "offerings open in the zone", openInA(), 0)
	_ = w.fails(w.claim(m5Large, inA), cloud.ErrInsufficientCapacity)
	if zone := w.launch(w.claim(m5Large)).Zone; zone == zoneA {
		t.Errorf("launched in %s", zone)
	}
	for _, err := range []error{w.cloud.Terminate(ctx, stranded.ProviderID), w.cloud.Tag(ctx, w.ledger.stored(claim))} {
		if !errors.Is(err, cloud.ErrZoneShifted) {
			t.Errorf("in the shifted zone: %v", err)
		}
	}
	equal(t, "calls to the zone", len(w.Requests("TerminateInstances"))+len(w.Requests("CreateTags")), 0)
	equal(t, "terminating in another zone", errors.Is(w.cloud.Terminate(ctx, elsewhere.ProviderID), cloud.ErrZoneShifted), false)

	w.Break(awssim.Fault{Kind: awssim.SpotInterruption, Instance: reclaimed.ID})
	w.Clock.Step(3 * time.Minute)
	if err := w.cloud.Terminate(ctx, reclaimed.ProviderID); !errors.Is(err, cloud.ErrNotFound) {
		t.Errorf("an instance that EC2 took back during the shift: %v", err)
	}

	w.Clock.Step(time.Hour)
	equal(t, "offerings open afterwards", openInA(), open)
	if err := w.cloud.Terminate(ctx, stranded.ProviderID); err != nil && !errors.Is(err, cloud.ErrNotFound) {
		t.Errorf("after the shift: %v", err)
	}
}

func TestShiftsAreFollowedInTheBackground(t *testing.T) {
	w := shiftWorld(t)
	var heard atomic.Int32
	w.cloud.OnChange(func() { heard.Store(int32(len(w.cloud.ShiftedZones()))) })
	stopped := make(chan error)
	go func() { stopped <- w.cloud.Start(t.Context()) }()
	t.Cleanup(func() { equal(t, "Start", <-stopped, nil) })
	await := func(zones int32) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); heard.Load() != zones; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("listeners never heard of %d shifted zones", zones)
			}
			w.Clock.Step(cloud.ShiftPeriod)
		}
	}
	w.Break(awssim.Fault{Kind: awssim.ZonalShift, Zone: zoneB})
	await(1)
	w.ClearFaults()
	await(0)
}

func TestZonalShiftNeedsARegisteredCluster(t *testing.T) {
	w := shiftWorld(t)
	w.Break(awssim.Fault{Kind: awssim.ServerError, Action: "GetManagedResource", Code: "ResourceNotFoundException"})
	_, err := cloud.New(t.Context(), w.Config(awssim.Controller), w.opts)
	if err == nil || !strings.Contains(err.Error(), "must have zonal shift enabled") {
		t.Errorf("New = %v", err)
	}
}
