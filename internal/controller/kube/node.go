package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// HasTaint reports whether the node has a taint of that key and effect.
func HasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// AddTaint adds the taint unless the node has one of that key and effect.
func AddTaint(node *corev1.Node, taint corev1.Taint) {
	if !HasTaint(node, taint) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

// RemoveTaint removes the taints of that key and effect.
func RemoveTaint(node *corev1.Node, taint corev1.Taint) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}
