package live

import (
	"fmt"
	"path"
	"slices"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func TestInstancesAreAdoptedAfterAKillMidLaunch(t *testing.T) {
	c := newCluster(t)
	defer c.tidy()
	// With every reply lost, the controller stays between EC2's acceptance and its own record.
	c.inject(awssim.Fault{Kind: awssim.LostReply, Action: "CreateFleet"})
	c.inject(awssim.Fault{Kind: awssim.ServerError, Action: "DescribeInstances"})
	c.apply(c.read("testdata/pool.yaml"), c.read("testdata/loners.yaml"))
	c.await(func() string {
		if launched := len(c.instanceIDs()); launched < 3 {
			return fmt.Sprintf("%d of 3 instances are launched", launched)
		}
		return ""
	})
	if err := syscall.Kill(c.box.ControllerPID(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	launched := c.instanceIDs()
	for _, claim := range c.claims() {
		if claim.Status.ProviderID != "" {
			t.Fatalf("%s had recorded its launch before the kill", claim.Name)
		}
	}
	c.box.AWS.ClearFaults()

	c.awaitRunning()
	var claimed []string
	for _, claim := range c.claims() {
		claimed = append(claimed, path.Base(claim.Status.ProviderID))
	}
	slices.Sort(claimed)
	if running := c.instanceIDs(); len(launched) != 3 || !slices.Equal(running, launched) || !slices.Equal(claimed, launched) {
		t.Errorf("launched before the kill: %v\nrunning: %v\nclaimed: %v", launched, running, claimed)
	}
}

func TestSoldOutSpotFallsBackToOnDemand(t *testing.T) {
	c := newCluster(t)
	defer c.tidy()
	c.inject(awssim.Fault{Kind: awssim.SoldOut, CapacityType: awssim.Spot})
	c.apply(c.read("testdata/pool.yaml"), c.read("testdata/loners.yaml"))
	c.awaitRunning()
	c.awaitEvent("InsufficientCapacityError", "InsufficientInstanceCapacity")
	instances := c.box.AWS.Instances()
	if len(instances) != 3 || slices.ContainsFunc(instances, func(i awssim.Instance) bool { return i.CapacityType != awssim.OnDemand }) {
		t.Errorf("got %d instances, want 3 on demand: %v", len(instances), c.instanceIDs())
	}
}

func TestDeletedNodeDrainsWithinItsPodsBudget(t *testing.T) {
	c := newCluster(t)
	defer c.tidy()
	c.apply(c.read("testdata/pool.yaml"), c.read("testdata/database.yaml"), c.read("testdata/giant.yaml"))
	database := func() corev1.Pod {
		pods := c.pods()
		if i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Name == "database-0" }); i >= 0 {
			return pods[i]
		}
		return corev1.Pod{}
	}
	awaitDatabaseOff := func(node string) {
		c.await(func() string {
			if pod := database(); pod.Status.Phase != corev1.PodRunning || pod.Spec.NodeName == node {
				return fmt.Sprintf("the database is %s on %q", pod.Status.Phase, pod.Spec.NodeName)
			}
			return ""
		})
	}
	awaitDatabaseOff("")
	c.awaitEvent("FailedScheduling", "needs 5000 cpu")

	before := database()
	c.kubectl(nil, "delete", "node", before.Spec.NodeName, "--wait=false")
	c.awaitEvent("FailedDraining", "PodDisruptionBudget database")
	if now := database(); now.UID != before.UID || now.DeletionTimestamp != nil {
		t.Fatal("the pod was removed in spite of its budget")
	}

	c.kubectl(nil, "delete", "poddisruptionbudget", "database")
	awaitDatabaseOff(before.Spec.NodeName)
	c.await(func() string {
		if nodes, instances := len(c.nodes()), len(c.instanceIDs()); nodes != 1 || instances != 1 {
			return fmt.Sprintf("there are %d nodes and %d instances, want one of each", nodes, instances)
		}
		return ""
	})
}
