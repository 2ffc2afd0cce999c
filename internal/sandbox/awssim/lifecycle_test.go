package awssim_test

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func TestNewInstanceAppearsLate(t *testing.T) {
	w := newWorld(t, withDelays)
	ctx := t.Context()
	ids := []string{w.launch("on-demand", "m5.large/a")}
	listed := func() int {
		return len(must(w.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: filters("instance-id", ids[0])})).Reservations)
	}

	want(t, "listed at once", listed(), 0)
	wantCode(t, failure(w.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: ids})), "InvalidInstanceID.NotFound", ids[0])
	wantCode(t, failure(w.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})), "InvalidInstanceID.NotFound")
	wantCode(t, failure(w.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids, Tags: tagList(map[string]string{"Name": "n"})})), "InvalidInstanceID.NotFound")

	w.clock.Step(awssim.DefaultDelays().Visibility)
	want(t, "listed later", listed(), 1)
}

func TestTerminatedInstanceStaysListedForAnHour(t *testing.T) {
	w := newWorld(t, withDelays)
	id := w.launch("on-demand", "m5.large/a")
	w.clock.Step(time.Second)
	w.wantState(id, awssim.Running)

	change := must(w.ec2.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{id}})).TerminatingInstances[0]
	want(t, "change", []string{string(change.PreviousState.Name), string(change.CurrentState.Name)}, []string{"running", "shutting-down"})
	w.clock.Step(4 * time.Second)
	w.wantState(id, awssim.ShuttingDown)
	w.clock.Step(time.Hour)
	w.wantState(id, awssim.Terminated)
	w.terminate(id)
	want(t, "address", w.instance(id).PrivateIpAddress, nil)
	want(t, "instances", len(w.sim.Instances()), 0)

	w.clock.Step(time.Second)
	wantCode(t, failure(w.ec2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}})), "InvalidInstanceID.NotFound")
}

func TestOneBadIDFailsTheWholeTermination(t *testing.T) {
	w := newWorld(t)
	id := w.launch("on-demand", "m5.large/a")
	terminate := func(other string) error {
		return failure(w.ec2.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{id, other}}))
	}
	wantCode(t, terminate("i-0123456789abcdef0"), "InvalidInstanceID.NotFound", "i-0123456789abcdef0")
	wantCode(t, terminate("node-1"), "InvalidInstanceID.Malformed")
	w.wantState(id, awssim.Running)
}

func TestOnlyOnDemandInstancesStop(t *testing.T) {
	w := newWorld(t)
	stop := func(id string) error {
		return failure(w.admin.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{id}, Force: new(true)}))
	}
	wantCode(t, stop(w.launch("spot", "m5.large/a")), "UnsupportedOperation")
	id := w.launch("on-demand", "m5.large/a")
	want(t, "error", stop(id), nil)
	w.wantState(id, awssim.Stopped)
}

func TestWatchTellsEveryChangeInOrder(t *testing.T) {
	w := newWorld(t, withDelays)
	id := w.launch("on-demand", "m5.large/a")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	changes := w.sim.Watch(ctx)
	next := func(state awssim.State, crashed bool) {
		t.Helper()
		select {
		case got := <-changes:
			if got.ID != id || got.State != state || got.Crashed != crashed {
				t.Fatalf("got %s %s, crashed %t; want %s, crashed %t", got.ID, got.State, got.Crashed, state, crashed)
			}
		case <-time.After(time.Minute):
			t.Fatalf("no word of %s", state)
		}
	}

	// No call is made here: the passing of time is enough.
	w.clock.Step(time.Second)
	next(awssim.Pending, false)
	next(awssim.Running, false)

	w.inject(awssim.Fault{Kind: awssim.Crash, Instance: id})
	w.terminate(id)
	w.clock.Step(30 * time.Second)
	w.wantState(id, awssim.ShuttingDown)
	w.clock.Step(15 * time.Second)
	next(awssim.Running, true)
	next(awssim.ShuttingDown, true)
	next(awssim.Terminated, true)

	cancel()
	if got, open := <-changes; open {
		t.Errorf("got %v after the watch ended", got)
	}
}
