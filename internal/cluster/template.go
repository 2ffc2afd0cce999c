package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail/dovetail/internal/cluster/podspec"
)

// PodFromTemplate is a pod as the API server would store it, named after its owner.
func PodFromTemplate(owner metav1.Object, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	podspec.SetDefaults(&template.Spec)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), Name: owner.GetName(), CreationTimestamp: owner.GetCreationTimestamp(),
			Labels: template.Labels, Annotations: template.Annotations,
		},
		Spec: template.Spec,
	}
}
