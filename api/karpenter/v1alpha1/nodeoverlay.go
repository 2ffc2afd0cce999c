package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionValidationSucceeded is the one input of a NodeOverlay's Ready condition.
const ConditionValidationSucceeded = "ValidationSucceeded"

// Reasons for which an overlay is dropped.
const (
	ReasonRuntimeValidation = "RuntimeValidation"
	ReasonConflict          = "Conflict"
)

// NodeOverlay corrects the price of instance types, or adds resources to them, for planning.
// It needs the NodeOverlay feature gate.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nodeoverlays,scope=Cluster,categories=karpenter,shortName=overlays
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Weight,type=integer,JSONPath=`.spec.weight`,priority=1
type NodeOverlay struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec NodeOverlaySpec `json:"spec"`
	// +optional
	Status NodeOverlayStatus `json:"status,omitzero"`
}

// NodeOverlayList is a list of NodeOverlays.
// +kubebuilder:object:root=true
type NodeOverlayList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeOverlay `json:"items"`
}

// NodeOverlaySpec says which offerings change, and how.
// +kubebuilder:validation:XValidation:rule="!(has(self.price) && has(self.priceAdjustment))",message="price and priceAdjustment cannot be combined"
type NodeOverlaySpec struct {
	// Requirements select offerings by their labels and those of their pool. An empty list selects all.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +required
	Requirements []Requirement `json:"requirements"`

	// PriceAdjustment changes the hourly price by a signed amount or percentage, such as "+0.05" or "-30%".
	// The result is never below 0.
	// +kubebuilder:validation:Pattern=`^([+-][0-9]*[.]?[0-9]+|[+][0-9]*[.]?[0-9]+%|-[0-9][0-9]?([.][0-9]+)?%|-100%)$`
	// +optional
	PriceAdjustment *string `json:"priceAdjustment,omitempty"`

	// Price replaces the hourly price.
	// +kubebuilder:validation:Pattern=`^[0-9]+([.][0-9]+)?$`
	// +optional
	Price *string `json:"price,omitempty"`

	// Capacity adds extended resources that EC2 does not describe, such as huge pages.
	// +kubebuilder:validation:XValidation:rule="!['cpu', 'memory', 'ephemeral-storage', 'pods'].exists(name, name in self)",message="capacity must not set cpu, memory, ephemeral-storage or pods"
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`

	// Weight decides between overlays that set the same price or resource; the highest wins. Unset counts as 0.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	Weight *int32 `json:"weight,omitempty"`
}

// Requirement selects offerings by one label.
// +kubebuilder:validation:XValidation:rule="!(self.operator in ['In', 'NotIn']) || (has(self.values) && size(self.values) > 0)",message="values must not be empty with operators In and NotIn"
// +kubebuilder:validation:XValidation:rule="!(self.operator in ['Gt', 'Gte', 'Lt', 'Lte']) || (has(self.values) && size(self.values) == 1 && 0 <= int(self.values[0]))",message="values must be exactly one integer, 0 or more, with operators Gt, Gte, Lt and Lte"
type Requirement struct {
	// Key is the label's key.
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self != 'kubernetes.io/hostname'",message="key kubernetes.io/hostname is not known before a node exists"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^/]*karpenter[.]sh(/|$)') || self == 'karpenter.sh/capacity-type' || self == 'karpenter.sh/nodepool'",message="key is not one of the well-known labels of the reserved domain karpenter.sh"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^/]*karpenter[.]k8s[.]aws(/|$)') || self.matches('^karpenter[.]k8s[.]aws/(ec2nodeclass|instance-(category|generation|family|size|cpu|cpu-manufacturer|cpu-sustained-clock-speed-mhz|memory|hypervisor|local-nvme|ebs-bandwidth|network-bandwidth|gpu-(name|manufacturer|count|memory)|accelerator-(name|manufacturer|count)|encryption-in-transit-supported|capability-flex))$')",message="key is not one of the labels of the reserved domain karpenter.k8s.aws that an overlay can select on"
	// +required
	Key string `json:"key"`

	// Operator relates the label to the values.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist;Gt;Gte;Lt;Lte
	// +required
	Operator corev1.NodeSelectorOperator `json:"operator"`

	// Values is a set for In and NotIn, and one integer for Gt, Gte, Lt and Lte.
	// +listType=atomic
	// +optional
	Values []string `json:"values,omitempty"`
}

// NodeOverlayStatus says whether the overlay is in use.
type NodeOverlayStatus struct {
	// Conditions are Ready and its input ValidationSucceeded.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GetConditions implements condition.Object.
func (o *NodeOverlay) GetConditions() []metav1.Condition { return o.Status.Conditions }

// SetConditions implements condition.Object.
func (o *NodeOverlay) SetConditions(conditions []metav1.Condition) { o.Status.Conditions = conditions }

// ReadyInputs implements condition.Object.
func (*NodeOverlay) ReadyInputs() []string { return []string{ConditionValidationSucceeded} }
