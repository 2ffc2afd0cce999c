package manifest

import (
	"cmp"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// setDefaults applies those of the API server's defaults that bear on scheduling.
func setDefaults(value Resource, namespaced bool) {
	if namespaced {
		value.SetNamespace(cmp.Or(value.GetNamespace(), metav1.NamespaceDefault))
	} else {
		value.SetNamespace("")
	}
	// Templates get a pod's defaults too, which a cluster applies when it makes pods of them.
	if pod := podOf(value); pod.spec != nil {
		setPodDefaults(pod.spec)
	}

	switch value := value.(type) {
	case *appsv1.Deployment:
		setDefault(&value.Spec.Replicas, 1)
	case *appsv1.ReplicaSet:
		setDefault(&value.Spec.Replicas, 1)
	case *appsv1.StatefulSet:
		setDefault(&value.Spec.Replicas, 1)
	case *batchv1.Job:
		setJobDefaults(value)
	case *corev1.Node:
		if value.Status.Allocatable == nil {
			value.Status.Allocatable = value.Status.Capacity.DeepCopy()
		}
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&value.ObjectMeta, corev1.LabelMetadataName, value.Name)
	case *corev1.PersistentVolumeClaim:
		value.Status.Phase = cmp.Or(value.Status.Phase, corev1.ClaimPending)
	case *storagev1.StorageClass:
		setDefault(&value.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	case *corev1.LimitRange:
		for i := range value.Spec.Limits {
			if item := &value.Spec.Limits[i]; item.Type == corev1.LimitTypeContainer {
				fillMissing(&item.Default, item.Max)
				fillMissing(&item.DefaultRequest, item.Default)
				fillMissing(&item.DefaultRequest, item.Min)
			}
		}
	}
}

func setDefault[T any](target **T, value T) {
	if *target == nil {
		*target = &value
	}
}

func fillMissing(target *corev1.ResourceList, defaults corev1.ResourceList) {
	if len(defaults) > 0 {
		filled := defaults.DeepCopy()
		maps.Copy(filled, *target)
		*target = filled
	}
}

func setJobDefaults(job *batchv1.Job) {
	if job.Spec.Parallelism == nil {
		setDefault(&job.Spec.Completions, 1)
	}
	setDefault(&job.Spec.Parallelism, 1)
	// Spread and anti-affinity rules often select a Job's pods by these labels.
	if manual := job.Spec.ManualSelector; job.Name != "" && (manual == nil || !*manual) {
		metav1.SetMetaDataLabel(&job.Spec.Template.ObjectMeta, batchv1.JobNameLabel, job.Name)
		metav1.SetMetaDataLabel(&job.Spec.Template.ObjectMeta, "job-name", job.Name)
	}
}

func setPodDefaults(spec *corev1.PodSpec) {
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			container := &containers[i]
			fillMissing(&container.Resources.Requests, container.Resources.Limits)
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
		for name := range summed {
			if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
				delete(summed, name)
			}
		}
		fillMissing(&spec.Resources.Requests, summed)
		fillMissing(&spec.Resources.Requests, spec.Resources.Limits)
	}
}
