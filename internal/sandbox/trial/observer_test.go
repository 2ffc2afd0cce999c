package trial

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func testPod(uid types.UID, node string, conditions ...corev1.PodConditionType) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}, Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}},
	}}}}
	for _, kind := range conditions {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue})
	}
	return pod
}

func testNode(name string, taints ...corev1.Taint) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///zone/i-" + name, Taints: taints},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4")}},
	}
}

func TestView(t *testing.T) {
	o := newObserver()
	o.seeNode(testNode("a", corev1.Taint{Key: "karpenter.sh/disrupted", Effect: "PreferNoSchedule"}), false)
	o.seeNode(testNode("b", corev1.Taint{Key: "karpenter.sh/disrupted", Effect: "NoSchedule"}), false)
	o.seePod(testPod("running", "a", corev1.PodReady), false)
	o.seePod(testPod("waiting", ""), false)
	o.seePod(testPod("evicted", "b", corev1.DisruptionTarget), false)
	o.seePod(testPod("evicted", "b", corev1.DisruptionTarget), true)
	o.seePod(testPod("scaled-away", "b", corev1.PodReady), true)
	daemon := testPod("daemon", "a", corev1.PodReady, corev1.DisruptionTarget)
	daemon.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	o.seePod(daemon, false)

	instances := []awssim.Instance{
		{ID: "i-a", State: awssim.Running, PricePerHour: 1},
		{ID: "i-b", State: awssim.Running, PricePerHour: 2},
		{ID: "i-c", State: awssim.Pending, PricePerHour: 4},
		{ID: "i-d", State: awssim.ShuttingDown, PricePerHour: 8},
	}
	want := &View{CostPerHour: 7, Running: 1, Waiting: 1, Evictions: 1, Machines: []Machine{
		{Stage: Ready, Pods: 1, CPU: 0.5}, {Stage: Draining}, {Stage: Booting}, {Stage: Stopping},
	}}
	if diff := cmp.Diff(want, o.view(instances), cmpopts.IgnoreFields(View{}, "Time"), cmpopts.IgnoreTypes(awssim.Instance{})); diff != "" {
		t.Errorf("view (-want +got):\n%s", diff)
	}
}

func TestAllRunningWaitsForTheRolloutOfOurOwnWrite(t *testing.T) {
	deployment := func(generation int64, replicas, updated int32) *appsv1.Deployment {
		return &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{UID: "web", Generation: generation},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(2))},
			Status:     appsv1.DeploymentStatus{ObservedGeneration: generation, Replicas: replicas, UpdatedReplicas: updated, ReadyReplicas: 2},
		}
	}
	o := newObserver()
	o.expect(deployment(2, 0, 0))
	for i, step := range []struct {
		seen *appsv1.Deployment
		want bool
	}{{deployment(1, 2, 2), false}, {deployment(2, 2, 0), false}, {deployment(2, 3, 2), false}, {deployment(2, 2, 2), true}} {
		o.seeDeployment(step.seen, false)
		if got := o.view(nil).AllRunning; got != step.want {
			t.Errorf("step %d: AllRunning = %t", i, got)
		}
	}
}
