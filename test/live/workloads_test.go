package live

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dovetail/dovetail/examples"
)

// reference holds workloads that are kept beside the repository, not in it.
const reference = "../../../shared"

// upAndDown is the main job: every pod gets a node, and every node goes with its pods.
func upAndDown(c *cluster, manifests ...[]byte) {
	c.Helper()
	defer c.tidy()
	c.apply(manifests...)
	c.awaitRunning()
	if nodes, instances := len(c.nodes()), len(c.instanceIDs()); nodes == 0 || nodes != instances {
		c.Errorf("there are %d nodes and %d instances", nodes, instances)
	}
	c.kubectl(nil, "delete", "deployments", "--all", "--wait=false")
	c.awaitNoNodes()
}

func needReference(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(reference); err != nil {
		t.Skip("the reference workloads are not beside the repository")
	}
}

func TestExampleWorkload(t *testing.T) {
	upAndDown(newCluster(t), examples.Pool, examples.Workload)
}

func TestOnlineBoutique(t *testing.T) {
	needReference(t)
	c := newCluster(t)
	upAndDown(c, examples.Pool, c.read(filepath.Join(reference, "inputs/apps/online-boutique.yaml")))
}

func TestThousandServicePods(t *testing.T) {
	needReference(t)
	c := newCluster(t)
	workload, err := exec.CommandContext(t.Context(), "python3", filepath.Join(reference, "bench/workload.py"), "services", "1000", "1").Output()
	if err != nil {
		t.Fatal(err)
	}
	upAndDown(c, workload)
}
