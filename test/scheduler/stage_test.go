package scheduler_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/dovetail/dovetail/internal/catalog"
	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/engine/enginetest"
)

const (
	// patience is for a starved machine. A verdict takes milliseconds.
	patience = time.Minute
	// secondThoughts covers a retry by a scheduler that had not yet heard of a pod's volumes.
	secondThoughts = 3 * time.Second
)

// stage is the cluster while it holds the nodes of one plan.
//
// Each node offers a resource of its own, and a pod is pinned to a node by
// asking for it. A node selector would change which nodes its spreads count.
type stage struct {
	t     *testing.T
	kube  kubernetes.Interface
	nodes []string
}

func create[T any](t *testing.T, client interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
}, object T) T {
	t.Helper()
	created, err := client.Create(t.Context(), object, metav1.CreateOptions{})
	must(t, err)
	return created
}

func newName(kind string) string { return kind + "-" + rand.String(10) }

func seat(node string) corev1.ResourceName { return corev1.ResourceName("example.com/" + node) }

// newStage creates nodes with their pods, and returns once the scheduler knows of them all.
func newStage(t *testing.T, kube kubernetes.Interface, nodes []*engine.Node) *stage {
	t.Helper()
	s := &stage{t: t, kube: kube}
	for _, namespace := range namespaces {
		must(t, kube.CoreV1().Pods(namespace).DeleteCollection(t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	}
	must(t, kube.CoreV1().Nodes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	for _, node := range nodes {
		s.addNode(node)
	}
	// Watches keep their order, so a scheduler that binds this pod to this node has seen all earlier ones.
	// No rule picks the pod, and the node has no topology key.
	s.addNode(&engine.Node{Free: engine.Resources{engine.Pods: 1}})
	last := enginetest.Pod("daemon", 0, 0)
	last.Namespace = "system"
	if refusal := s.bind(last, len(nodes)); refusal != "" {
		t.Fatal(refusal)
	}
	return s
}

func (s *stage) addNode(from *engine.Node) {
	name, room, attachments := newName("node"), maps.Clone(from.Free), maps.Clone(from.FreeAttachments)
	s.nodes = append(s.nodes, name)
	for _, group := range from.Pods {
		room.Add(group.Pod.Requests, group.Count)
		for driver := range attachments {
			attachments[driver] += group.Pod.Attachments[driver] * int64(group.Count)
		}
		for range group.Count {
			pod := s.pod(group.Pod)
			pod.Spec.NodeName = name
			create(s.t, s.kube.CoreV1().Pods(pod.Namespace), pod)
		}
	}
	limits := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for driver, count := range attachments {
		limits.Spec.Drivers = append(limits.Spec.Drivers,
			storagev1.CSINodeDriver{Name: driver, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(count))}})
	}
	create(s.t, s.kube.StorageV1().CSINodes(), limits)

	room[string(seat(name))] = 1000
	node := create(s.t, s.kube.CoreV1().Nodes(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: from.Labels},
		Status:     corev1.NodeStatus{Capacity: catalog.ResourceList(room)},
	})
	// The API server has tainted it as not ready.
	node.Spec.Taints = nil
	for _, taint := range from.Taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	_, err := s.kube.CoreV1().Nodes().Update(s.t.Context(), node, metav1.UpdateOptions{})
	must(s.t, err)
}

// pod creates a pod's volumes, and returns the pod.
func (s *stage) pod(from *engine.Pod) *corev1.Pod {
	pod := podObject(newName("pod"), from)
	for _, terms := range from.VolumeTerms {
		s.mount(pod, "unlimited.example.com", &corev1.VolumeNodeAffinity{Required: nodeSelector(terms...)})
	}
	for driver, count := range from.Attachments {
		for range count {
			s.mount(pod, driver, nil)
		}
	}
	return pod
}

func (s *stage) mount(pod *corev1.Pod, driver string, affinity *corev1.VolumeNodeAffinity) {
	name, size := newName("volume"), corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	create(s.t, s.kube.CoreV1().PersistentVolumes(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, NodeAffinity: affinity,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
		},
	})
	create(s.t, s.kube.CoreV1().PersistentVolumeClaims(pod.Namespace), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{volumehelper.AnnBindCompleted: "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	})
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}},
	})
}

// bind offers the scheduler a pod that fits only one node. It returns the scheduler's refusal, or "" once the pod is bound.
func (s *stage) bind(from *engine.Pod, host int) (refusal string) {
	pod, pods := s.pod(from), s.kube.CoreV1().Pods(from.Namespace)
	pod.Spec.Containers[0].Resources.Limits[seat(s.nodes[host])] = resource.MustParse("1")
	pod = create(s.t, pods, pod)
	changes, err := pods.Watch(s.t.Context(), metav1.SingleObject(pod.ObjectMeta))
	must(s.t, err)
	defer changes.Stop()
	for timeout := time.After(patience); ; {
		select {
		case <-timeout:
			if refusal == "" {
				s.t.Fatalf("the scheduler has not looked at a pod for %s", patience)
			}
			return refusal
		case change := <-changes.ResultChan():
			pod, ok := change.Object.(*corev1.Pod)
			switch {
			case !ok:
				s.t.Fatalf("watching a pod: %v", change.Object)
			case pod.Spec.NodeName == s.nodes[host]:
				return ""
			case pod.Spec.NodeName != "":
				return fmt.Sprintf("it went to host %d", slices.Index(s.nodes, pod.Spec.NodeName))
			case len(pod.Status.Conditions) > 0:
				refusal, timeout = pod.Status.Conditions[0].Message, time.After(secondThoughts)
			}
		}
	}
}
