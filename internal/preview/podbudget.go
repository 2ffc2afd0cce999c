package preview

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dovetail/dovetail/internal/cluster"
)

// addPodBudgets gives those that no cluster has seen the status that they would
// get once all their pods are ready.
func (c *Cluster) addPodBudgets() {
	var byNamespace map[string][]*corev1.Pod
	for _, budget := range c.podBudgets {
		if budget.Status.ObservedGeneration == 0 && budget.Status.ExpectedPods == 0 && budget.Status.DisruptionsAllowed == 0 {
			if byNamespace == nil {
				byNamespace = map[string][]*corev1.Pod{}
				for _, pod := range c.barePods {
					byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
				}
			}
			budget = new(*budget)
			budget.Status.DisruptionsAllowed = int32(allowedBy(&budget.Spec, byNamespace[budget.Namespace]))
		}
		c.State.Set(budget)
	}
}

// allowedBy rounds percentages up, as Kubernetes' disruption controller does.
func allowedBy(spec *policyv1.PodDisruptionBudgetSpec, pods []*corev1.Pod) int {
	selector, err := metav1.LabelSelectorAsSelector(spec.Selector)
	if err != nil {
		return 0
	}
	expected := 0
	for _, pod := range pods {
		if !cluster.IsTerminal(pod) && pod.DeletionTimestamp == nil && selector.Matches(labels.Set(pod.Labels)) {
			expected++
		}
	}
	if most, err := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, expected, true); err == nil {
		return min(most, expected)
	}
	if least, err := intstr.GetScaledValueFromIntOrPercent(spec.MinAvailable, expected, true); err == nil {
		return max(expected-least, 0)
	}
	return 0
}
