package cloud_test

import (
	"errors"
	"testing"
	"time"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

var reserved = in(engine.LabelCapacityType, engine.Reserved)

func TestReservationIsUsedFirstAndCounted(t *testing.T) {
	w := newWorld(t)
	id := w.reserve(awssim.Reservation{InstanceType: "m5.xlarge", Zone: zoneB, Count: 1})[0].ID
	first := w.launch(w.claim(ofTypes("m5.large", "m5.xlarge")))
	equal(t, "labels", []string{first.Labels[engine.LabelCapacityType], first.Labels[awsv1.LabelCapacityReservationID], first.Labels[awsv1.LabelCapacityReservationType]},
		[]string{"reserved", id, "default"})
	w.templateSays(map[string]string{
		"CapacityReservationSpecification.CapacityReservationPreference":                   "capacity-reservations-only",
		"CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId": id,
	})
	equal(t, "listed reservation", w.list()[0].ReservationID, id)
	equal(t, "set aside once full", w.unavailable(), []string{"m5.xlarge us-east-1b reserved"})

	if overflow := w.launch(w.claim(ofTypes("m5.xlarge"))); overflow.CapacityType == engine.Reserved || overflow.Labels[awsv1.LabelCapacityReservationID] != "" {
		t.Errorf("the overflow counts as reserved: %v", overflow.Labels)
	}
	var err error
	for err == nil {
		err = w.cloud.Terminate(t.Context(), first.ProviderID)
	}
	if !errors.Is(err, cloud.ErrNotFound) {
		t.Fatal(err)
	}
	equal(t, "set aside after the termination", w.unavailable(), nil)
}

func TestReservationThatTurnsOutFull(t *testing.T) {
	w := newWorld(t)
	w.reserve(awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 1})
	w.Break(awssim.Fault{Kind: awssim.SoldOut, CapacityType: awssim.Reserved, Code: "ReservationCapacityExceeded", Count: 1})
	_ = w.fails(w.claim(reserved), cloud.ErrInsufficientCapacity)
	equal(t, "set aside", w.unavailable(), []string{"m5.large us-east-1a reserved"})

	w.Clock.Step(time.Minute)
	w.resolve(w.class)
	equal(t, "after the next refresh", w.launch(w.claim(reserved)).CapacityType, engine.Reserved)
}

func TestKindsOfReservationGoOneAtATime(t *testing.T) {
	w := newWorld(t)
	end := w.Clock.Now().Add(24 * time.Hour)
	seeded := w.reserve(
		awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 1, Interruptible: true},
		awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 1, CapacityBlock: true, End: end},
		awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 1},
	)
	for n, want := range [][3]string{
		{"on-demand", "", "lowest-price"},
		{"capacity-block", "capacity-block", ""},
		{"reserved-capacity", "interruptible-capacity-reservation", ""},
	} {
		equal(t, "reservation", w.launch(w.claim(reserved)).ReservationID, seeded[2-n].ID)
		params(t, w.Last("CreateFleet"), "", map[string]string{
			"TargetCapacitySpecification.DefaultTargetCapacityType": want[0], "OnDemandOptions.AllocationStrategy": want[2],
		})
		w.templateSays(map[string]string{"InstanceMarketOptions.MarketType": want[1]})
	}
}

func TestRoomiestReservationOfAPoolIsUsed(t *testing.T) {
	w := newWorld(t)
	seeded := w.reserve(
		awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 1},
		awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 5},
		awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 2},
	)
	equal(t, "reservation", w.launch(w.claim(reserved)).ReservationID, seeded[1].ID)
	equal(t, "pinned reservation", w.launch(w.claim(in(awsv1.LabelCapacityReservationID, seeded[0].ID))).ReservationID, seeded[0].ID)
}

func TestOpenReservationCountsAsOnDemandWithoutTheGate(t *testing.T) {
	w := newWorldWith(t, awssim.Options{}, func(o *cloud.Options) { o.ReservedCapacity = false })
	w.reserve(awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 1, Open: true})
	launched := w.launch(w.claim(m5Large, in(engine.LabelCapacityType, engine.OnDemand, engine.Reserved), in(engine.LabelZone, zoneA)))
	w.templateSays(map[string]string{"CapacityReservationSpecification.CapacityReservationPreference": ""})
	listed := w.list()[0]
	equal(t, "capacity type and reservation", []string{launched.CapacityType, listed.CapacityType, listed.ReservationID}, []string{"on-demand", "on-demand", ""})
}

func TestCatalogWaitsForReservationsAfterARestart(t *testing.T) {
	w := newWorld(t)
	w.reserve(awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 1})
	w.restart()
	if _, err := w.cloud.Catalog(w.class, nil); !errors.Is(err, cloud.ErrPending) {
		t.Errorf("Catalog = %v, and the reservation's room is unknown", err)
	}
	w.resolve(w.class)
	equal(t, "capacity type", w.launch(w.claim(m5Large)).CapacityType, engine.Reserved)
}
