package live

import (
	"context"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/dovetail/dovetail/api/crds"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
	"github.com/dovetail/dovetail/internal/sandbox/controlplane"
	"github.com/dovetail/dovetail/internal/sandbox/controlplane/planetest"
)

// bareCluster is an API server and simulated AWS, for controllers that the test starts itself.
func bareCluster(t *testing.T) (plane *controlplane.ControlPlane, controller func(env ...string) *exec.Cmd) {
	t.Helper()
	needSandbox(t)
	plane, _ = planetest.Start(t, controlplane.Options{})
	aws, err := awssim.New(awssim.Options{ClusterName: "bare", ClusterEndpoint: plane.Config.Host, ClusterCA: plane.Config.CAData})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(aws)
	t.Cleanup(func() { aws.Close(); server.Close() })

	return plane, func(env ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), binary, "controller")
		cmd.Env = slices.Concat(awssim.Env(server.URL, awssim.Controller), []string{
			"KUBECONFIG=" + plane.Kubeconfig(), "CLUSTER_NAME=bare", "LEADER_ELECTION_NAMESPACE=kube-system",
			"BIND_ADDRESS=127.0.0.1", "METRICS_PORT=0", "HEALTH_PROBE_PORT=0", "LOG_LEVEL=error",
		}, env)
		return cmd
	}
}

func TestControllerProcess(t *testing.T) {
	plane, controller := bareCluster(t)
	wantRefusal := func(cause string, env ...string) {
		t.Helper()
		if output, err := controller(env...).CombinedOutput(); err == nil || !strings.Contains(string(output), cause) {
			t.Errorf("got %v with %q, want a failure that names %s", err, output, cause)
		}
	}
	wantRefusal("BATCH_MAX_DURATION", "BATCH_MAX_DURATION=soon")
	wantRefusal("CustomResourceDefinition is not installed")
	if err := plane.InstallCRDs(t.Context(), crds.All()...); err != nil {
		t.Fatal(err)
	}

	start := func() *exec.Cmd {
		t.Helper()
		cmd := controller()
		cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it by then.
		return cmd
	}
	stop := func(cmd *exec.Cmd) {
		t.Helper()
		if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); err != nil {
			t.Errorf("SIGTERM ended the controller with %v", err)
		}
	}
	holder := func() string {
		lease, err := plane.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "karpenter-leader-election", metav1.GetOptions{})
		if err != nil {
			return ""
		}
		return ptr.Deref(lease.Spec.HolderIdentity, "")
	}
	awaitHolderOtherThan := func(previous string) string {
		t.Helper()
		err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, patience, true, func(context.Context) (bool, error) {
			return !slices.Contains([]string{"", previous}, holder()), nil
		})
		if err != nil {
			t.Fatalf("nobody took the Lease: %v", err)
		}
		return holder()
	}

	leader := start()
	first := awaitHolderOtherThan("")
	standby := start()
	stop(leader)
	awaitHolderOtherThan(first)
	stop(standby)
	if left := holder(); left != "" {
		t.Errorf("%s did not release the Lease", left)
	}
}
