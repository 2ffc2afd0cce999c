// Package podspec applies the API server's defaults to a pod's spec.
package podspec

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// SetDefaults applies the defaults that bear on scheduling. The API server
// gives them to pods but not to templates.
func SetDefaults(spec *corev1.PodSpec) {
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			container := &containers[i]
			FillMissing(&container.Resources.Requests, container.Resources.Limits)
			for j := range container.Ports {
				port := &container.Ports[j]
				port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
				if spec.HostNetwork {
					port.HostPort = cmp.Or(port.HostPort, port.ContainerPort)
				}
			}
		}
	}

	// Under pod-level limits, a missing pod-level request is the containers' sum, or failing that the limit.
	if spec.Resources != nil && len(spec.Resources.Limits) > 0 {
		summed := resourcehelper.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
		maps.DeleteFunc(summed, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory
		})
		FillMissing(&spec.Resources.Requests, summed)
		FillMissing(&spec.Resources.Requests, spec.Resources.Limits)
	}
}

// FillMissing gives a list the defaults for the resources that it does not name.
func FillMissing(target *corev1.ResourceList, defaults corev1.ResourceList) {
	if len(defaults) > 0 {
		filled := defaults.DeepCopy()
		maps.Copy(filled, *target)
		*target = filled
	}
}
