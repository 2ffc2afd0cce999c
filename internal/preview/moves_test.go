package preview

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dovetail/dovetail/internal/report"
)

// machine is an m5.xlarge of the pool "default" with one-core pods, as in a dump.
func machine(name string, pods int) []string {
	const labels = `karpenter.sh/nodepool: default, node.kubernetes.io/instance-type: m5.xlarge, karpenter.k8s.aws/instance-family: m5,
    topology.kubernetes.io/zone: us-east-1a, karpenter.sh/capacity-type: on-demand`
	documents := []string{
		fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {%[2]s, karpenter.sh/initialized: "true"}}, spec: {providerID: "aws:///a/%[1]s"},
  status: {allocatable: {cpu: 4, memory: 16Gi, pods: 20}, conditions: [{type: Ready, status: "True"}]}}`, name, labels),
		fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %[1]s, labels: {%[2]s}},
  spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}, status: {providerID: "aws:///a/%[1]s"}}`, name, labels),
	}
	for i := range pods {
		meta := fmt.Sprintf("name: %s-%d, labels: {app: web}, %s", name, i, ownedBy("ReplicaSet", "web"))
		documents = append(documents, pod(meta, "nodeName: "+name+", "+oneCore, "Running"))
	}
	return documents
}

func poolWithBudget(nodes, requirements string) []string {
	return []string{pool("default", fmt.Sprintf("disruption: {consolidateAfter: 0s, budgets: [{nodes: %q}]},", nodes), requirements)}
}

func TestPlanRemovesEmptyNodesAndPacksTheRest(t *testing.T) {
	plan := planOf(t, slices.Concat(poolWithBudget("100%", m5), machine("a", 3), machine("b", 1), machine("c", 0))...)
	check(t, "removals", plan.Remove, []report.Removal{{Node: "c", Reason: "Empty"}, {Node: "b", Reason: "Underutilized"}})
	check(t, "placements", plan.Place, []report.Placement{{Node: "a", Pods: []report.Pods{{Namespace: "default", Owner: "ReplicaSet/web", Count: 1}}}})
	check(t, "cost", plan.CostPerHour, report.Cost{Before: 0.576, After: 0.192})
}

func TestPlanReplacesANodeAndNamesIt(t *testing.T) {
	plan := planOf(t, slices.Concat(poolWithBudget("1", m5), machine("a", 1))...)
	if len(plan.Launch) != 1 {
		t.Fatalf("launches: %v", plan.Launch)
	}
	check(t, "type", plan.Launch[0].InstanceType, "m5.large")
	check(t, "replaces", plan.Launch[0].Replaces, []string{"a"})
	check(t, "cost", plan.CostPerHour, report.Cost{Before: 0.192, After: 0.096})
}

func TestPlanShowsWhatAnEditedPoolDriftsWithinItsBudget(t *testing.T) {
	c5 := "{key: karpenter.k8s.aws/instance-family, operator: In, values: [c5]}"
	plan := planOf(t, slices.Concat(poolWithBudget("1", c5), machine("a", 3), machine("b", 3))...)
	check(t, "removals", plan.Remove, []report.Removal{{Node: "a", Reason: "Drifted"}})
	check(t, "moved pods", placed(plan), map[string]int{"ReplicaSet/web": 3})
	checkNote(t, plan, "Next in line, once the disruption budgets allow: b.")
}

func TestPlanSaysWhyNoNodeGoes(t *testing.T) {
	const budget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}`
	for note, documents := range map[string][]string{
		"PodDisruptionBudget web":       slices.Concat(poolWithBudget("1", m5), machine("a", 1), []string{budget}),
		"allow no disruption":           slices.Concat(poolWithBudget("0", m5), machine("a", 1)),
		"has no NodePool to say":        machine("a", 1),
		"the input has none of their p": slices.Concat(poolWithBudget("1", m5), machine("a", 0)),
	} {
		plan := planOf(t, documents...)
		check(t, note, plan.Remove, nil)
		checkNote(t, plan, note)
	}
}

func TestPendingPodsComeBeforeConsolidation(t *testing.T) {
	added := apps("Deployment", "name: api", "replicas: 3,", oneCore)
	plan := planOf(t, slices.Concat(poolWithBudget("1", m5), machine("a", 1), []string{added})...)
	check(t, "removals", plan.Remove, nil)
	check(t, "placed", placed(plan), map[string]int{"Deployment/api": 3})
}
