package live

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/api"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/sandbox"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// patience is far more than any step needs, for the sake of slow machines.
const patience = 6 * time.Minute

// cluster is the shared sandbox, lent to one test.
type cluster struct {
	*testing.T
	box    *sandbox.Sandbox
	client client.Client
}

// newCluster hands over an empty cluster. When the test ends it deletes what
// was applied, and checks that this leaves nothing behind.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	box := sharedSandbox(t)
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), api.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	typed, err := client.New(box.Config, client.Options{Scheme: scheme})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("controller log:", box.ControllerLog())
			if err := stopShared(); err != nil {
				t.Error(err)
			}
		}
	})
	return &cluster{T: t, box: box, client: typed}
}

// tidy must be deferred: it needs the test's context, which ends before cleanups run.
func (c *cluster) tidy() {
	if c.Failed() {
		return
	}
	c.box.AWS.ClearFaults()
	c.kubectl(nil, "delete", "--all", "--wait=false", "deployments,statefulsets,daemonsets,poddisruptionbudgets,nodepools,ec2nodeclasses")
	c.awaitNoNodes()
	c.kubectl(nil, "delete", "--all", "--timeout", patience.String(), "pods,persistentvolumeclaims,ec2nodeclasses")
}

func (c *cluster) kubectl(input []byte, args ...string) {
	c.Helper()
	cmd := c.box.Kubectl(c.Context(), args...)
	cmd.Stdin = bytes.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		c.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func (c *cluster) apply(manifests ...[]byte) {
	c.Helper()
	for _, manifest := range manifests {
		c.kubectl(manifest, "apply", "-f", "-")
	}
}

func (c *cluster) read(path string) []byte {
	c.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		c.Fatal(err)
	}
	return content
}

func (c *cluster) inject(fault awssim.Fault) {
	c.Helper()
	if _, err := c.box.AWS.Inject(fault); err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) list(list client.ObjectList, options ...client.ListOption) {
	c.Helper()
	if err := c.client.List(c.Context(), list, options...); err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) pods() []corev1.Pod {
	var pods corev1.PodList
	c.list(&pods, client.InNamespace(metav1.NamespaceDefault))
	return pods.Items
}

func (c *cluster) nodes() []corev1.Node {
	var nodes corev1.NodeList
	c.list(&nodes, client.HasLabels{karpv1.LabelNodePool})
	return nodes.Items
}

func (c *cluster) claims() []karpv1.NodeClaim {
	var claims karpv1.NodeClaimList
	c.list(&claims)
	return claims.Items
}

// await polls until missing, which says what does not hold yet, returns "".
func (c *cluster) await(missing func() string) {
	c.Helper()
	deadline := time.Now().Add(patience)
	for {
		lack := missing()
		switch {
		case lack == "":
			return
		case time.Now().After(deadline):
			c.Fatalf("after %s: %s", patience, lack)
		}
		select {
		case <-c.box.Done():
			c.Fatalf("the sandbox failed: %v", c.box.Err())
		case <-time.After(time.Second):
		}
	}
}

func (c *cluster) awaitRunning() {
	c.Helper()
	start := time.Now()
	c.await(func() string {
		var deployments appsv1.DeploymentList
		c.list(&deployments, client.InNamespace(metav1.NamespaceDefault))
		for _, d := range deployments.Items {
			if d.Status.ReadyReplicas != *d.Spec.Replicas {
				return fmt.Sprintf("Deployment %s has %d of %d pods ready", d.Name, d.Status.ReadyReplicas, *d.Spec.Replicas)
			}
		}
		for _, pod := range c.pods() {
			if pod.Status.Phase != corev1.PodRunning {
				return fmt.Sprintf("pod %s is %s", pod.Name, pod.Status.Phase)
			}
		}
		return ""
	})
	c.Logf("%d pods run on %d nodes for %.4f USD/h after %s", len(c.pods()), len(c.nodes()), c.price(), time.Since(start).Round(time.Second))
}

func (c *cluster) awaitNoNodes() {
	c.Helper()
	c.await(func() string {
		nodes, claims, instances := len(c.nodes()), len(c.claims()), len(c.box.AWS.Instances())
		if nodes+claims+instances > 0 {
			return fmt.Sprintf("%d Nodes, %d NodeClaims and %d instances are left", nodes, claims, instances)
		}
		return ""
	})
}

// awaitEvent waits for an event with that reason whose message holds text.
func (c *cluster) awaitEvent(reason, text string) {
	c.Helper()
	c.await(func() string {
		var events corev1.EventList
		c.list(&events, client.MatchingFields{"reason": reason, "source": "karpenter"})
		if slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
			return ""
		}
		return fmt.Sprintf("no %s event says %q", reason, text)
	})
}

func (c *cluster) price() float64 {
	var total float64
	for _, instance := range c.box.AWS.Instances() {
		total += instance.PricePerHour
	}
	return total
}

// instanceIDs are those of all instances that are not terminated, sorted.
func (c *cluster) instanceIDs() []string {
	var ids []string
	for _, instance := range c.box.AWS.Instances() {
		ids = append(ids, instance.ID)
	}
	slices.Sort(ids)
	return ids
}
