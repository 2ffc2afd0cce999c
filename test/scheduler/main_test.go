// Package scheduler_test has the real kube-scheduler judge the engine's plans.
package scheduler_test

import (
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/dovetail/dovetail/internal/sandbox/controlplane"
	"github.com/dovetail/dovetail/internal/sandbox/controlplane/planetest"
	"github.com/dovetail/dovetail/internal/sandbox/process"
)

// namespaces are those of random pods and daemons.
var namespaces = []string{"default", "other", "system"}

// startScheduler runs an API server and a kube-scheduler. A controller manager
// would taint the nodes, which have no kubelet, and evict their pods.
func startScheduler(t *testing.T) kubernetes.Interface {
	t.Helper()
	plane, programs := planetest.Start(t, controlplane.Options{})
	dir := t.TempDir()
	scheduler, err := process.StartLogged(process.Spec{Path: programs.Scheduler, Dir: dir, Args: []string{
		"--kubeconfig=" + plane.Kubeconfig(), "--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=2000",
	}}, filepath.Join(dir, "kube-scheduler.log"))
	must(t, err)
	t.Cleanup(scheduler.Kill)

	core := plane.Kube.CoreV1()
	for _, name := range namespaces {
		if name != metav1.NamespaceDefault {
			create(t, core.Namespaces(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
		create(t, core.ServiceAccounts(name), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}})
	}
	return plane.Kube
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
