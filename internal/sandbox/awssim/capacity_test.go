package awssim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func targeting(id string) func(*templateData) {
	return func(d *templateData) {
		d.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationRequest{
			CapacityReservationPreference: "capacity-reservations-only",
			CapacityReservationTarget:     &types.CapacityReservationTarget{CapacityReservationId: &id},
		}
	}
}

func (w *world) reserve(count int32, criteria types.InstanceMatchCriteria) string {
	return *must(w.admin.CreateCapacityReservation(w.Context(), &ec2.CreateCapacityReservationInput{
		InstanceType: new("m5.large"), AvailabilityZone: new(zoneA), InstancePlatform: "Linux/UNIX", InstanceCount: &count,
		InstanceMatchCriteria: criteria, TagSpecifications: tagSpecs(map[string]string{"team": "a"}, types.ResourceTypeCapacityReservation),
	})).CapacityReservation.CapacityReservationId
}

func (w *world) reservation(id string) types.CapacityReservation {
	in := &ec2.DescribeCapacityReservationsInput{CapacityReservationIds: []string{id}}
	return must(w.ec2.DescribeCapacityReservations(w.Context(), in)).CapacityReservations[0]
}

func (w *world) cancel(id string) error {
	return failure(w.admin.CancelCapacityReservation(w.Context(), &ec2.CancelCapacityReservationInput{CapacityReservationId: &id}))
}

func TestReservationHoldsCapacityUntilItIsCanceled(t *testing.T) {
	w := newWorld(t)
	id := w.reserve(2, "targeted")
	w.inject(awssim.Fault{Kind: awssim.SoldOut})
	w.wantFleet(w.fleetInput("on-demand", 1, "m5.large/b", targeting(id)), "m5.large/b InvalidParameterValue")
	out := w.wantFleet(w.fleetInput("on-demand", 3, "m5.large/a", targeting(id)), "m5.large/a", "m5.large/a", "m5.large/a ReservationCapacityExceeded")
	first, second := out.Instances[0].InstanceIds[0], out.Instances[0].InstanceIds[1]
	want(t, "reservation", w.instance(first).CapacityReservationId, &id)

	w.terminate(second)
	want(t, "available", *w.reservation(id).AvailableInstanceCount, 1)

	want(t, "errors", []error{w.cancel(id), w.cancel(id)}, []error{nil, nil})
	want(t, "state", w.reservation(id).State, types.CapacityReservationStateCancelled)
	want(t, "reservation afterwards", w.instance(first).CapacityReservationId, nil)
	w.wantState(first, awssim.Running)
}

func TestOpenReservationTakesLaunchesThatDoNotOptOut(t *testing.T) {
	w := newWorld(t)
	id := w.reserve(5, "open")
	optOut := func(d *templateData) {
		d.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationRequest{CapacityReservationPreference: "none"}
	}
	want(t, "opted out", w.instance(w.launch("on-demand", "m5.large/a", optOut)).CapacityReservationId, nil)
	want(t, "spot", w.instance(w.launch("spot", "m5.large/a")).CapacityReservationId, nil)
	want(t, "by default", w.instance(w.launch("on-demand", "m5.large/a")).CapacityReservationId, &id)
}

func TestCapacityBlockTerminatesBeforeItEnds(t *testing.T) {
	w := newWorld(t)
	block := awssim.Reservation{InstanceType: "m5.large", Zone: zoneA, Count: 1, CapacityBlock: true, End: w.clock.Now().Add(time.Hour)}
	id := w.seed(awssim.Resources{Reservations: []awssim.Reservation{block}}).Reservations[0].ID
	w.wantFleet(w.fleetInput("on-demand", 1, "m5.large/a", targeting(id)), "m5.large/a InvalidParameterValue")
	instance := w.launch("capacity-block", "m5.large/a", targeting(id))

	w.clock.Step(30 * time.Minute)
	w.wantState(instance, awssim.Terminated)
	w.clock.Step(30 * time.Minute)
	want(t, "state", w.reservation(id).State, types.CapacityReservationStateExpired)
}

func TestInterruptibleAllocationIsReclaimedWithNotice(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	source := w.reserve(3, "targeted")
	must(w.admin.CreateInterruptibleCapacityReservationAllocation(ctx, &ec2.CreateInterruptibleCapacityReservationAllocationInput{
		CapacityReservationId: &source, InstanceCount: aws.Int32(2),
	}))
	lent := *w.reservation(source).InterruptibleCapacityAllocation.InterruptibleCapacityReservationId
	want(t, "interruptible", *w.reservation(lent).Interruptible, true)
	want(t, "left in the source", *w.reservation(source).AvailableInstanceCount, 1)

	fleet := w.fleetInput("reserved-capacity", 1, "m5.large/a", targeting(lent))
	fleet.ReservedCapacityOptions = &types.ReservedCapacityOptionsRequest{ReservationTypes: []types.FleetReservationType{"interruptible-capacity-reservation"}}
	instance := w.wantFleet(fleet, "m5.large/a").Instances[0].InstanceIds[0]
	w.events()

	reclaim := func() error {
		return failure(w.admin.UpdateInterruptibleCapacityReservationAllocation(ctx, &ec2.UpdateInterruptibleCapacityReservationAllocationInput{
			CapacityReservationId: &source, TargetInstanceCount: aws.Int32(0),
		}))
	}
	want(t, "error", reclaim(), nil)
	want(t, "events", w.events(), []string{"EC2 Capacity Reservation Instance Interruption Warning " + instance})
	w.wantFleet(fleet, "m5.large/a ReservationCapacityExceeded")
	wantCode(t, w.cancel(source), "IncorrectCapacityReservationState")

	w.clock.Step(2 * time.Minute)
	w.wantState(instance, awssim.Terminated)
	want(t, "state", w.reservation(lent).State, types.CapacityReservationStateCancelled)
	want(t, "back in the source", *w.reservation(source).AvailableInstanceCount, 3)
	wantCode(t, reclaim(), "IncorrectCapacityReservationState", "doesn't have an active interruptible capacity allocation")
	want(t, "error", w.cancel(source), nil)
}

func (w *world) inGroup(strategy types.PlacementStrategy, partitions *int32) func(*templateData) {
	name := "group-" + string(strategy)
	group := must(w.admin.CreatePlacementGroup(w.Context(), &ec2.CreatePlacementGroupInput{GroupName: &name, Strategy: strategy, PartitionCount: partitions}))
	return func(d *templateData) {
		d.Placement = &types.LaunchTemplatePlacementRequest{GroupId: group.PlacementGroup.GroupId}
	}
}

func TestPlacementGroups(t *testing.T) {
	w := newWorld(t)
	w.wantFleet(w.fleetInput("on-demand", 8, "m5.large/a", w.inGroup("spread", nil)),
		append(slices.Repeat([]string{"m5.large/a"}, 7), "m5.large/a UnfulfillableCapacity")...)

	cluster := w.inGroup("cluster", nil)
	member := w.launch("on-demand", "m5.large/a", cluster)
	w.wantFleet(w.fleetInput("on-demand", 1, "m5.large/b", cluster), "m5.large/b InsufficientInstanceCapacity")

	partitioned := w.inGroup("partition", aws.Int32(2))
	var partitions []int32
	for range 3 {
		partitions = append(partitions, *w.instance(w.launch("on-demand", "m5.large/a", partitioned)).Placement.PartitionNumber)
	}
	want(t, "partitions", partitions, []int32{1, 2, 1})
	w.wantFleet(w.fleetInput("on-demand", 1, "m5.large/a", partitioned, func(d *templateData) { d.Placement.PartitionNumber = aws.Int32(3) }),
		"m5.large/a InvalidParameterValue")

	name := w.instance(member).Placement.GroupName
	remove := func() error {
		return failure(w.admin.DeletePlacementGroup(t.Context(), &ec2.DeletePlacementGroupInput{GroupName: name}))
	}
	byName := &ec2.DescribePlacementGroupsInput{GroupNames: []string{*name}, Filters: filters("state", "available")}
	want(t, "strategy", must(w.ec2.DescribePlacementGroups(t.Context(), byName)).PlacementGroups[0].Strategy, "cluster")
	wantCode(t, remove(), "InvalidPlacementGroup.InUse")
	w.terminate(member)
	want(t, "error", remove(), nil)
	wantCode(t, failure(w.ec2.DescribePlacementGroups(t.Context(), byName)), "InvalidPlacementGroup.Unknown")
}

func TestSecurityGroupInUseCannotBeDeleted(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	cluster := must(eks.NewFromConfig(w.config(awssim.Admin)).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new("sandbox")})).Cluster
	create := &ec2.CreateSecurityGroupInput{GroupName: new("extra"), Description: new("Extra"), VpcId: cluster.ResourcesVpcConfig.VpcId}
	group := must(w.admin.CreateSecurityGroup(ctx, create)).GroupId
	wantCode(t, failure(w.admin.CreateSecurityGroup(ctx, create)), "InvalidGroup.Duplicate")
	remove := func() error {
		return failure(w.admin.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group}))
	}

	id := w.launch("on-demand", "m5.large/a", func(d *templateData) { d.NetworkInterfaces[0].Groups = []string{*group} })
	wantCode(t, remove(), "DependencyViolation")
	w.terminate(id)
	want(t, "error", remove(), nil)
	wantCode(t, remove(), "InvalidGroup.NotFound")
}
