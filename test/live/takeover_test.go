package live

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/sandbox"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// loners is a Deployment whose host port gives each pod a node of its own.
const loners = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: %[2]s}
      tolerations: [{key: dedicated, operator: Exists}]
      containers:
        - {name: app, image: app, ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: 1, memory: 1Gi}}}
`

// takeover is a cluster whose controller is switched.
type takeover struct {
	*cluster
	// replicas and drains count what has called for an instance so far.
	replicas, drains int
}

// TestTakeover has Karpenter build a fleet, Dovetail take it over, and Karpenter take it back. Each switch comes in the
// middle of launches and a drain. KARPENTER_BINARY names Karpenter; with KARPENTER_CHART the CRDs are Karpenter's too.
func TestTakeover(t *testing.T) {
	c := newTakeover(t)
	defer c.keepDump("end")
	launched := c.box.AWS.Watch(t.Context())
	c.apply(c.read("testdata/takeover.yaml"))
	c.run("web", "web", 30)
	c.run("batch", "batch", 20)
	c.run("canary", "canary", 1)
	c.run("leaver-1", "busy", 1)
	c.run("leaver-2", "busy", 1)
	c.awaitSettled()
	c.keepDump("built")
	fleet, hashes := c.fleet(), c.hashes()
	if len(fleet) != 50 {
		t.Fatalf("the fleet has %d nodes, want 50", len(fleet))
	}

	for i, successor := range [][]string{{binary, "controller"}, {os.Getenv("KARPENTER_BINARY")}} {
		round := fmt.Sprint(i + 1)
		draining := c.startDrain("leaver-" + round)
		c.startLaunches(round)
		c.switchTo(successor)
		if claim := c.claimsByName()[draining]; claim.DeletionTimestamp == nil {
			t.Errorf("the drain of %s did not wait for its PodDisruptionBudget", draining)
		}
		c.kubectl(nil, "delete", "poddisruptionbudget", "leaver-"+round)
		c.awaitSettled()
		c.checkDriftIsJudged()

		if now := c.fleet(); !maps.Equal(now, fleet) {
			t.Errorf("under %s the fleet changed:\n%s", successor[0], gocmp.Diff(fleet, now))
		}
		if now := c.hashes(); !maps.Equal(now, hashes) {
			t.Errorf("under %s the hashes changed from\n%v\nto\n%v", successor[0], hashes, now)
		}
	}

	c.checkEvents()
	c.checkNothingWasForbidden()
	if got := countInstances(launched); got != c.replicas+c.drains {
		t.Errorf("%d instances were launched for %d replicas and %d drains", got, c.replicas, c.drains)
	}
}

// TestTakeoverOfAMove switches controllers, in each direction, while a drifted node waits for its replacement.
func TestTakeoverOfAMove(t *testing.T) {
	c := newTakeover(t)
	launched := c.box.AWS.Watch(t.Context())
	c.apply(c.read("testdata/takeover.yaml"))
	c.run("mover", "busy", 1)
	c.awaitSettled()
	for round, successor := range [][]string{{binary, "controller"}, {os.Getenv("KARPENTER_BINARY")}} {
		old := c.nodes()[0].Name
		c.kubectl(nil, "patch", "nodepool", "busy", "--type=merge", "--patch", fmt.Sprintf(`{"spec": {"template": {"metadata": {"labels": {"round": "%d"}}}}}`, round))
		c.await(func() string {
			if len(c.instanceIDs()) < 2 {
				return "no replacement has been launched"
			}
			return ""
		})
		if nodes := c.nodes(); len(nodes) != 1 || len(nodes[0].Spec.Taints) == 0 {
			t.Fatal("the switch does not come between the taint and the replacement")
		}
		c.passLease(successor)
		c.await(func() string {
			if nodes := c.nodes(); len(nodes) != 1 || nodes[0].Name == old || len(nodes[0].Spec.Taints) > 0 {
				return old + " has not given way to one node without taints"
			}
			return ""
		})
		c.awaitSettled()
	}
	if got := countInstances(launched); got != 3 {
		t.Errorf("%d instances were launched for a node and two replacements", got)
	}
}

func newTakeover(t *testing.T) *takeover {
	c := &takeover{cluster: newPeerCluster(t, sandbox.Options{
		ControllerEnv:   map[string]string{"DISABLE_LEADER_ELECTION": "false", "FEATURE_GATES": "ReservedCapacity=true"},
		BootDelay:       8 * time.Second,
		InstantShutdown: true,
	})}
	if chart := os.Getenv("KARPENTER_CHART"); chart != "" {
		c.kubectl(nil, "replace", "-f", filepath.Join(chart, "crds"))
	}
	return c
}

func (c *takeover) run(name, pool string, replicas int) {
	c.apply(fmt.Appendf(nil, loners, name, pool, replicas))
	c.replicas += replicas
}

// keepDump leaves the cluster's objects beside the logs.
func (c *takeover) keepDump(name string) {
	dump, err := c.box.Kubectl(c.Context(), "get", "-A", "-o", "yaml",
		"nodepools,ec2nodeclasses,nodeclaims,nodes,pods,daemonsets,deployments,replicasets,pdb,storageclasses,csinodes,events").Output()
	if err = cmp.Or(err, os.WriteFile(filepath.Join(c.box.LogDir(), name+".yaml"), dump, 0o600)); err != nil {
		c.Errorf("dumping the cluster: %v", err)
	}
}

func (c *takeover) claimsByName() map[string]karpv1.NodeClaim {
	claims := map[string]karpv1.NodeClaim{}
	for _, claim := range c.claims() {
		claims[claim.Name] = claim
	}
	return claims
}

// awaitSettled waits until nothing is in progress, when pods, claims, nodes and instances must pair off.
func (c *takeover) awaitSettled() {
	c.Helper()
	c.await(func() string {
		for _, claim := range c.claims() {
			if claim.DeletionTimestamp != nil || !condition.IsTrue(&claim, karpv1.ConditionInitialized) {
				return "NodeClaim " + claim.Name + " is coming or going"
			}
		}
		pods := c.pods()
		if len(pods) != c.replicas || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning }) {
			return "not every pod runs"
		}
		return ""
	})
	claims, nodes, instances := len(c.claims()), len(c.nodes()), len(c.instanceIDs())
	c.Logf("%d pods run, with %d NodeClaims, %d Nodes and %d instances", c.replicas, claims, nodes, instances)
	if claims != c.replicas || nodes != c.replicas || instances != c.replicas {
		c.Error("want one of each for a pod")
	}
}

// fleet describes, by Node, all that a switch must leave alone in the pools web and batch.
func (c *takeover) fleet() map[string]string {
	pods := map[string]types.UID{}
	for _, pod := range c.pods() {
		if pod.DeletionTimestamp == nil {
			pods[pod.Spec.NodeName] = pod.UID
		}
	}
	claims := map[string]karpv1.NodeClaim{}
	for _, claim := range c.claims() {
		claims[claim.Status.NodeName] = claim
	}
	fleet := map[string]string{}
	for _, node := range c.nodes() {
		if pool := node.Labels[karpv1.LabelNodePool]; pool == "web" || pool == "batch" {
			claim := claims[node.Name]
			fleet[node.Name] = fmt.Sprintln(node.UID, node.Spec.ProviderID, node.Spec.Taints, pods[node.Name],
				claim.UID, claim.Labels, claim.DeletionTimestamp, condition.IsTrue(&claim, karpv1.ConditionDrifted))
		}
	}
	return fleet
}

// hashes returns the annotations by which claims drift from each pool and class, and each class's instance profile.
func (c *takeover) hashes() map[string]string {
	pools, classes := &karpv1.NodePoolList{}, &awsv1.EC2NodeClassList{}
	c.list(pools)
	c.list(classes)
	hashes := map[string]string{}
	for _, pool := range pools.Items {
		hashes["pool "+pool.Name] = fmt.Sprint(pool.Annotations[karpv1.AnnotationNodePoolHash], pool.Annotations[karpv1.AnnotationNodePoolHashVersion])
	}
	for _, class := range classes.Items {
		hashes["class "+class.Name] = fmt.Sprint(class.Annotations[awsv1.AnnotationNodeClassHash],
			class.Annotations[awsv1.AnnotationNodeClassHashVersion], class.Status.InstanceProfile)
	}
	return hashes
}

// startDrain deletes the claim of a Deployment's one pod, which a PodDisruptionBudget holds, and returns its name.
func (c *takeover) startDrain(deployment string) (claimName string) {
	c.kubectl(nil, "create", "poddisruptionbudget", deployment, "--selector=app="+deployment, "--min-available=1")
	pods, claims := c.pods(), c.claims()
	nodeName := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Labels["app"] == deployment })].Spec.NodeName
	claimName = claims[slices.IndexFunc(claims, func(claim karpv1.NodeClaim) bool { return claim.Status.NodeName == nodeName })].Name
	c.kubectl(nil, "delete", "nodeclaim", claimName, "--wait=false")
	c.drains++
	c.await(func() string {
		for _, node := range c.nodes() {
			if node.Name == nodeName && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == karpv1.DisruptedTaint().Key }) {
				return ""
			}
		}
		return nodeName + " is not being drained"
	})
	return claimName
}

// startLaunches returns while some instances boot, and EC2 has yet to answer the call for one more.
func (c *takeover) startLaunches(round string) {
	c.run("booting-"+round, "busy", 2)
	c.await(func() string {
		claims := c.claims()
		if len(claims) < c.replicas || slices.ContainsFunc(claims, func(claim karpv1.NodeClaim) bool { return claim.Status.ProviderID == "" }) {
			return "some pods have no instance"
		}
		return ""
	})
	c.inject(awssim.Fault{Kind: awssim.Slow, Action: "CreateFleet", Delay: 5 * time.Second, Count: 1})
	c.run("unanswered-"+round, "busy", 1)
	c.await(func() string {
		if len(c.box.AWS.Faults()) > 0 {
			return "CreateFleet has not been called"
		}
		return ""
	})
}

func (c *takeover) switchTo(command []string) {
	var unanswered, booting, draining int
	for _, claim := range c.claims() {
		switch {
		case claim.DeletionTimestamp != nil:
			draining++
		case claim.Status.ProviderID == "":
			unanswered++
		case !condition.IsTrue(&claim, karpv1.ConditionRegistered):
			booting++
		}
	}
	if unanswered == 0 || booting == 0 || draining == 0 {
		c.Errorf("the switch comes too late: %d launches are unanswered, %d nodes boot and %d drain", unanswered, booting, draining)
	}
	c.Logf("%d launches are unanswered, %d nodes boot and %d drain", unanswered, booting, draining)
	c.passLease(command)
}

func (c *takeover) passLease(command []string) {
	holder := func() string {
		var lease coordinationv1.Lease
		if err := c.client.Get(c.Context(), client.ObjectKey{Namespace: sandbox.ControllerNamespace, Name: "karpenter-leader-election"}, &lease); err != nil {
			c.Fatal(err)
		}
		return ptr.Deref(lease.Spec.HolderIdentity, "")
	}
	previous, start := holder(), time.Now()
	if err := c.box.SwitchController(c.Context(), command...); err != nil {
		c.Fatal(err)
	}
	c.await(func() string {
		if now := holder(); now == "" || now == previous {
			return "the Lease has not changed hands"
		}
		return ""
	})
	c.Logf("%s leads after %s", filepath.Base(command[0]), time.Since(start).Round(time.Second))
}

// checkDriftIsJudged shows that a fleet without drift is the leader's verdict, not its silence. It also has the leader
// compute a pool's hash anew, and find it equal to the one on Karpenter's claim.
func (c *takeover) checkDriftIsJudged() {
	for _, step := range []struct {
		metadata string
		drifted  []string
	}{{`{"labels": {"changed": "yes"}}`, []string{"canary"}}, {"null", nil}} {
		c.kubectl(nil, "patch", "nodepool", "canary", "--type=merge", "--patch", `{"spec": {"template": {"metadata": `+step.metadata+`}}}`)
		c.await(func() string {
			var drifted []string
			for _, claim := range c.claims() {
				if condition.IsTrue(&claim, karpv1.ConditionDrifted) {
					drifted = append(drifted, claim.Labels[karpv1.LabelNodePool])
				}
			}
			if !slices.Equal(drifted, step.drifted) {
				return fmt.Sprintf("the drifted claims are of the pools %v, want %v", drifted, step.drifted)
			}
			return ""
		})
	}
}

// checkEvents finds what came and went between two looks at the cluster.
func (c *takeover) checkEvents() {
	var events corev1.EventList
	c.list(&events)
	for _, event := range events.Items {
		name := event.InvolvedObject.Name
		if event.Reason == "Drifted" && !strings.HasPrefix(name, "canary-") || event.Reason == "Evicted" && !strings.HasPrefix(name, "leaver-") {
			c.Errorf("%s: %s: %s", name, event.Reason, event.Message)
		}
	}
}

// checkNothingWasForbidden holds the chart's RBAC to both controllers, since they overlap in an upgrade.
func (c *takeover) checkNothingWasForbidden() {
	logs, err := filepath.Glob(filepath.Join(c.box.LogDir(), "controller-*.log"))
	if err != nil || len(logs) != 3 {
		c.Errorf("the controllers' runs are %v (%v), want three", logs, err)
	}
	for _, log := range logs {
		for line := range strings.Lines(string(c.read(log))) {
			if strings.Contains(line, "is forbidden: User") {
				c.Errorf("%s: %s", filepath.Base(log), line)
			}
		}
	}
}

// countInstances reads a watch's backlog.
func countInstances(changes <-chan awssim.Instance) int {
	ids := sets.New[string]()
	for {
		select {
		case instance, open := <-changes:
			if !open {
				return ids.Len()
			}
			ids.Insert(instance.ID)
		case <-time.After(time.Second):
			return ids.Len()
		}
	}
}
