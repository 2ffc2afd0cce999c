package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Taint keeps pods that do not tolerate it off a node.
// ---
// It has the fields of corev1.Taint, which carries no schema rules, and converts to it.
type Taint struct {
	// Key is what a toleration names.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	// +required
	Key string `json:"key"`

	// Value is what a toleration with operator Equal must match.
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	// +optional
	Value string `json:"value,omitempty"`

	// Effect is what happens to pods that do not tolerate the taint.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	// +required
	Effect corev1.TaintEffect `json:"effect"`

	// TimeAdded is when the taint was put on the node.
	// +optional
	TimeAdded *metav1.Time `json:"timeAdded,omitempty"`
}

// CoreTaints joins lists of taints, in the type that Nodes use.
func CoreTaints(lists ...[]Taint) []corev1.Taint {
	var taints []corev1.Taint
	for _, list := range lists {
		for _, taint := range list {
			taints = append(taints, corev1.Taint(taint))
		}
	}
	return taints
}
