// Package v1 holds EC2NodeClass, and the labels, annotations and tags of karpenter.k8s.aws.
//
// +kubebuilder:object:generate=true
// +groupName=karpenter.k8s.aws
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API group and the kinds in this package.
const (
	Group = "karpenter.k8s.aws"

	KindEC2NodeClass = "EC2NodeClass"
)

// GroupVersion identifies this package's API.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &EC2NodeClass{}, &EC2NodeClassList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
