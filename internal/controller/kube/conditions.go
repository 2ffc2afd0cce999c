package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/api/condition"
)

// Conditions returns those of a Node or of one of our kinds. The object may be nil.
func Conditions(object client.Object) []metav1.Condition {
	switch o := object.(type) {
	case condition.Object:
		return o.GetConditions()
	case *corev1.Node:
		conditions := make([]metav1.Condition, len(o.Status.Conditions))
		for i, c := range o.Status.Conditions {
			conditions[i] = metav1.Condition{
				Type: string(c.Type), Status: metav1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
			}
		}
		return conditions
	default:
		return nil
	}
}

// Transitioned reports whether a condition has a new status. One that was absent, and so is nil, counts as Unknown.
func Transitioned(was *metav1.Condition, is metav1.Condition) bool {
	if was == nil {
		return is.Status != metav1.ConditionUnknown
	}
	return was.Status != is.Status
}
