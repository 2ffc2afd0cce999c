package live

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/examples"
	"github.com/dovetail/dovetail/internal/report"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// awaitRest waits until every instance is a node without taints, and every pod runs.
func (c *cluster) awaitRest() {
	c.Helper()
	c.await(func() string {
		nodes := c.nodes()
		for _, node := range nodes {
			if len(node.Spec.Taints) > 0 {
				return fmt.Sprintf("%s has the taints %v", node.Name, node.Spec.Taints)
			}
		}
		if instances := len(c.instanceIDs()); instances != len(nodes) {
			return fmt.Sprintf("there are %d nodes and %d instances", len(nodes), instances)
		}
		return ""
	})
	c.awaitRunning()
}

// planDump runs plan on the cluster as kubectl prints it.
func (c *cluster) planDump() (plan report.Plan) {
	c.Helper()
	dump, err := c.box.Kubectl(c.Context(), "get", "-A", "-o", "yaml", "nodepools,ec2nodeclasses,nodeclaims,nodes,pods,daemonsets,pdb").Output()
	if err != nil {
		c.Fatal(err)
	}
	cmd := exec.CommandContext(c.Context(), binary, "plan", "-f", "-", "-o", "json")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(dump), c.Output()
	output, err := cmd.Output()
	if err = errors.Join(err, json.Unmarshal(output, &plan)); err != nil {
		c.Errorf("plan: %v\n%s", err, output)
	}
	return plan
}

func TestShrunkWorkloadIsConsolidated(t *testing.T) {
	c := newCluster(t)
	defer c.tidy()
	c.apply(examples.Pool, examples.Workload)
	c.awaitRunning()
	before := c.price()
	if plan := c.planDump(); len(plan.Remove) > 0 || plan.CostPerHour.After < before {
		t.Errorf("for a fleet of %.4f USD/h that has just been planned, plan says %+v", before, plan)
	}

	c.kubectl(nil, "scale", "deployments", "--all", "--replicas=2")
	c.awaitEvent("DisruptionTerminating", "Underutilized")
	c.await(func() string {
		if price := c.price(); price > 0.6*before {
			return fmt.Sprintf("the fleet costs %.4f USD/h, and cost %.4f", price, before)
		}
		return ""
	})
	c.awaitRest()
}

func TestNewAMIRollsTheFleetWithinTheBudget(t *testing.T) {
	c := newCluster(t)
	defer c.tidy()
	c.apply(examples.Pool, examples.Workload)
	c.awaitRunning()

	old := c.box.AWS.Instances()[0].Image
	released, err := c.box.AWS.Inject(awssim.Fault{Kind: awssim.NewAMI})
	if err != nil {
		t.Fatal(err)
	}
	images := c.box.AWS.Images()
	successor := images[slices.IndexFunc(images, func(i awssim.Image) bool {
		return slices.Contains(released, i.ID) && i.OS == old.OS && i.Variant == old.Variant &&
			i.Architecture == old.Architecture && i.KubernetesVersion == old.KubernetesVersion
	})].ID
	c.kubectl(nil, "patch", "ec2nodeclass", "default", "--type=merge", "--patch",
		fmt.Sprintf(`{"spec": {"amiFamily": "AL2023", "amiSelectorTerms": [{"id": %q}]}}`, successor))

	c.awaitEvent("Drifted", "AMIDrift")
	c.await(func() string {
		if disrupted := c.disrupted(); disrupted > 1 {
			t.Fatalf("%d nodes are disrupted at once under a budget of 10%%", disrupted)
		}
		for _, instance := range c.box.AWS.Instances() {
			if instance.Image.ID != successor {
				return instance.ID + " still runs the old AMI"
			}
		}
		return ""
	})
	c.awaitRest()
}

// disrupted counts the claims that have a move's mark and whose instance still runs.
func (c *cluster) disrupted() (count int) {
	for _, claim := range c.claims() {
		if condition.IsTrue(&claim, karpv1.ConditionDisruptionReason) && !condition.IsTrue(&claim, karpv1.ConditionInstanceTerminating) {
			count++
		}
	}
	return count
}
