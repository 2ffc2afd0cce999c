package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ActiveCapacityStrategy keeps running nodes with room for the buffer.
const ActiveCapacityStrategy = "buffer.x-k8s.io/active-capacity"

// Conditions of a CapacityBuffer. It has no Ready.
const (
	ConditionReadyForProvisioning = "ReadyForProvisioning"
	ConditionProvisioning         = "Provisioning"
)

// Reasons in the ReadyForProvisioning condition.
const (
	ReasonResolved            = "Resolved"
	ReasonPodTemplateNotFound = "PodTemplateNotFound"
	ReasonScalableRefNotFound = "ScalableRefNotFound"
	ReasonResolutionFailed    = "ResolutionFailed"
)

// Reasons in the Provisioning condition.
const (
	ReasonFitsExistingCapacity    = "FitsExistingCapacity"
	ReasonRequiresNewCapacity     = "RequiresNewCapacity"
	ReasonBufferEmpty             = "BufferEmpty"
	ReasonNotReadyForProvisioning = "NotReadyForProvisioning"
)

// CapacityBuffer keeps spare room for pods that do not exist yet. It needs the CapacityBuffer feature gate.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=capacitybuffers,scope=Namespaced,categories=autoscaling,shortName=cb
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Strategy,type=string,JSONPath=`.spec.provisioningStrategy`
// +kubebuilder:printcolumn:name=PodTemplate,type=string,JSONPath=`.status.podTemplateRef.name`
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=ConditionsType,type=string,JSONPath=`.status.conditions[*].type`
// +kubebuilder:printcolumn:name=ConditionsStatus,type=string,JSONPath=`.status.conditions[*].status`
// +kubebuilder:printcolumn:name=ConditionsReason,type=string,JSONPath=`.status.conditions[*].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type CapacityBuffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec CapacityBufferSpec `json:"spec"`
	// +optional
	Status CapacityBufferStatus `json:"status,omitzero"`
}

// CapacityBufferList is a list of CapacityBuffers.
// +kubebuilder:object:root=true
type CapacityBufferList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CapacityBuffer `json:"items"`
}

// CapacityBufferSpec gives the shape and the number of the pods to keep room for.
// +kubebuilder:validation:XValidation:rule="!has(self.podTemplateRef) || !has(self.scalableRef)",message="podTemplateRef and scalableRef cannot be combined"
// +kubebuilder:validation:XValidation:rule="has(self.replicas) || has(self.limits) || !has(self.podTemplateRef)",message="podTemplateRef needs replicas or limits"
type CapacityBufferSpec struct {
	// ProvisioningStrategy says how the room is kept.
	// +kubebuilder:default="buffer.x-k8s.io/active-capacity"
	// +optional
	ProvisioningStrategy *string `json:"provisioningStrategy,omitempty"`

	// PodTemplateRef takes the pods' shape from a PodTemplate in the buffer's namespace.
	// +optional
	PodTemplateRef *LocalObjectRef `json:"podTemplateRef,omitempty"`

	// ScalableRef takes the pods' shape from a workload in the buffer's namespace.
	// +optional
	ScalableRef *ScalableRef `json:"scalableRef,omitempty"`

	// Replicas is the number of pods to keep room for.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Percentage sizes the buffer by the workload's replicas, rounded up. With replicas, the larger holds.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Percentage *int32 `json:"percentage,omitempty"`

	// Limits caps the summed requests of the buffer's pods. Alone, it sizes the buffer.
	// +optional
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// LocalObjectRef names an object in the buffer's namespace.
type LocalObjectRef struct {
	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +required
	Name string `json:"name"`
}

// ScalableRef names a workload in the buffer's namespace.
type ScalableRef struct {
	// APIGroup is the workload's group. Unset means apps.
	// +optional
	APIGroup string `json:"apiGroup,omitempty"`

	// Kind is Deployment, StatefulSet or ReplicaSet.
	// +kubebuilder:validation:MinLength=1
	// +required
	Kind string `json:"kind"`

	// Name is the workload's name.
	// +kubebuilder:validation:MinLength=1
	// +required
	Name string `json:"name"`
}

// CapacityBufferStatus is what the spec resolved to.
type CapacityBufferStatus struct {
	// PodTemplateRef is the PodTemplate in use.
	// +optional
	PodTemplateRef *LocalObjectRef `json:"podTemplateRef,omitempty"`

	// Replicas is the number of pods that room is kept for.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// PodTemplateGeneration is the generation of the PodTemplate in use.
	// +optional
	PodTemplateGeneration *int64 `json:"podTemplateGeneration,omitempty"`

	// Conditions are ReadyForProvisioning and Provisioning.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ProvisioningStrategy is the strategy in use.
	// +optional
	ProvisioningStrategy *string `json:"provisioningStrategy,omitempty"`
}

// GetConditions implements condition.Object.
func (b *CapacityBuffer) GetConditions() []metav1.Condition { return b.Status.Conditions }

// SetConditions implements condition.Object.
func (b *CapacityBuffer) SetConditions(conditions []metav1.Condition) {
	b.Status.Conditions = conditions
}

// ReadyInputs implements condition.Object.
func (*CapacityBuffer) ReadyInputs() []string { return nil }
