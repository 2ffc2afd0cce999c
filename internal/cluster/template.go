package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// PodFromTemplate is a pod as the API server would store it, named after its
// owner. The server applies these defaults to pods but not to templates.
func PodFromTemplate(owner metav1.Object, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.CreationTimestamp = owner.GetNamespace(), owner.GetName(), owner.GetCreationTimestamp()
	pod.OwnerReferences = nil

	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			container := &containers[i]
			fillRequests(&container.Resources, container.Resources.Limits)
			for j := range container.Ports {
				if port := &container.Ports[j]; pod.Spec.HostNetwork && port.HostPort == 0 {
					port.HostPort = port.ContainerPort
				}
			}
		}
	}
	// A pod-level limit is the request only for what no container asks for.
	if whole := pod.Spec.Resources; whole != nil && len(whole.Limits) > 0 {
		asked := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
		for name, limit := range whole.Limits {
			if _, set := asked[name]; !set {
				fillRequests(whole, corev1.ResourceList{name: limit})
			}
		}
	}
	return pod
}

// DefaultRequests gives each container the requests that it lacks.
func DefaultRequests(pod *corev1.PodSpec, defaults corev1.ResourceList) {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			fillRequests(&containers[i].Resources, defaults)
		}
	}
}

func fillRequests(resources *corev1.ResourceRequirements, from corev1.ResourceList) {
	for name, amount := range from {
		if _, set := resources.Requests[name]; set {
			continue
		}
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		resources.Requests[name] = amount
	}
}
