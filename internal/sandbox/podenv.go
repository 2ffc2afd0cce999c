package sandbox

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// barredPrefixes are of variables by which a pod could have other code loaded, or reach a real AWS account.
var barredPrefixes = []string{"LD_", "DYLD_", "AWS_"}

// podEnv resolves the variables of a pod's first container, as a kubelet would.
func podEnv(pod *corev1.Pod) (map[string]string, error) {
	container := &pod.Spec.Containers[0]
	if len(container.EnvFrom) > 0 {
		return nil, fmt.Errorf("the sandbox does not resolve envFrom: list the variables of container %s under env", container.Name)
	}
	env := map[string]string{}
	for _, variable := range container.Env {
		if slices.ContainsFunc(barredPrefixes, func(prefix string) bool { return strings.HasPrefix(variable.Name, prefix) }) {
			continue
		}
		value, ok := variable.Value, true
		switch source := variable.ValueFrom; {
		case source == nil:
		case source.FieldRef != nil:
			value, ok = podField(pod, source.FieldRef.FieldPath)
		case source.ResourceFieldRef != nil:
			value = containerResource(container, source.ResourceFieldRef)
		default:
			ok = false
		}
		if !ok {
			return nil, fmt.Errorf("the sandbox does not resolve the valueFrom of variable %q: give it a value", variable.Name)
		}
		env[variable.Name] = value
	}
	return env, nil
}

func podField(pod *corev1.Pod, path string) (string, bool) {
	value, ok := map[string]string{
		"metadata.name":           pod.Name,
		"metadata.namespace":      pod.Namespace,
		"metadata.uid":            string(pod.UID),
		"spec.nodeName":           pod.Spec.NodeName,
		"spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.hostIP":           pod.Status.HostIP,
		"status.podIP":            pod.Status.PodIP,
	}[path]
	return value, ok
}

// containerResource gives 0 for a limit that is not set, where a kubelet would give the node's allocatable: the
// process does not run on that node.
func containerResource(container *corev1.Container, selector *corev1.ResourceFieldSelector) string {
	kind, name, _ := strings.Cut(selector.Resource, ".")
	amounts := container.Resources.Requests
	if kind == "limits" {
		amounts = container.Resources.Limits
	}
	amount, divisor := amounts[corev1.ResourceName(name)], int64(1000)
	if !selector.Divisor.IsZero() {
		divisor = selector.Divisor.MilliValue()
	}
	return strconv.FormatFloat(math.Ceil(float64(amount.MilliValue())/float64(divisor)), 'f', 0, 64)
}
