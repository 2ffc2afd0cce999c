package preview

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/dovetail/dovetail/internal/cluster"
)

// addNodes feeds the state the objects that need no more than the API server's defaults.
func (p *preview) addNodes() {
	for name, own := range p.namespaces {
		p.state.Set(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: labels.Merge(own, labels.Set{corev1.LabelMetadataName: name}),
		}})
	}
	for _, object := range p.verbatim {
		p.state.Set(object)
	}
	for _, name := range slices.Sorted(maps.Keys(p.nodes)) {
		node := *p.nodes[name]
		if node.Status.Allocatable == nil {
			node.Status.Allocatable = node.Status.Capacity
		}
		p.state.Set(&node)
	}
}

// admit makes a pod from a template, with the changes that Kubernetes' own
// admission would make to its size and placement.
func (in *input) admit(owner metav1.Object, template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := cluster.PodFromTemplate(owner, template)
	for _, limitRange := range in.limitRanges[pod.Namespace] {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer {
				continue
			}
			// Each of these is the default of the one before it.
			for _, defaults := range []corev1.ResourceList{item.DefaultRequest, item.Default, item.Max, item.Min} {
				cluster.DefaultRequests(&pod.Spec, defaults)
			}
		}
	}
	if class := in.runtimeClasses[ptr.Deref(pod.Spec.RuntimeClassName, "")]; class != nil {
		if class.Overhead != nil {
			pod.Spec.Overhead = class.Overhead.PodFixed
		}
		if class.Scheduling != nil {
			pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, class.Scheduling.NodeSelector)
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, class.Scheduling.Tolerations...)
		}
	}
	return pod
}
