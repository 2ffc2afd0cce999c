package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
)

// NodeClaim is the request for one node, and the record of it from launch to termination.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nodeclaims,scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Type,type=string,JSONPath=`.metadata.labels.node\.kubernetes\.io/instance-type`
// +kubebuilder:printcolumn:name=Capacity,type=string,JSONPath=`.metadata.labels.karpenter\.sh/capacity-type`
// +kubebuilder:printcolumn:name=Zone,type=string,JSONPath=`.metadata.labels.topology\.kubernetes\.io/zone`
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=ImageID,type=string,JSONPath=`.status.imageID`,priority=1
// +kubebuilder:printcolumn:name=ID,type=string,JSONPath=`.status.providerID`,priority=1
// +kubebuilder:printcolumn:name=NodePool,type=string,JSONPath=`.metadata.labels.karpenter\.sh/nodepool`,priority=1
// +kubebuilder:printcolumn:name=NodeClass,type=string,JSONPath=`.spec.nodeClassRef.name`,priority=1
// +kubebuilder:printcolumn:name=Drifted,type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`,priority=1
type NodeClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="oldSelf == self",message="spec cannot be changed; delete the NodeClaim to replace its node"
	// +required
	Spec NodeClaimSpec `json:"spec"`
	// +optional
	Status NodeClaimStatus `json:"status,omitzero"`
}

// NodeClaimList is a list of NodeClaims.
// +kubebuilder:object:root=true
type NodeClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeClaim `json:"items"`
}

// NodeClaimSpec is the node that is asked for. It is immutable.
type NodeClaimSpec struct {
	// Taints are put on the node.
	// +listType=atomic
	// +optional
	Taints []Taint `json:"taints,omitempty"`

	// StartupTaints are put on the node for a daemon to remove. The node is not initialized until they are gone.
	// +listType=atomic
	// +optional
	StartupTaints []Taint `json:"startupTaints,omitempty"`

	// Requirements limit the instance type, zone, capacity type and other labels of the node. All must hold.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +required
	Requirements []Requirement `json:"requirements"`

	// Resources is what the node must have room for.
	// +optional
	Resources ResourceRequirements `json:"resources"`

	// NodeClassRef names the EC2NodeClass that says how the node is launched.
	// +required
	NodeClassRef NodeClassReference `json:"nodeClassRef"`

	// TerminationGracePeriod bounds the node's drain. When it ends, pods are deleted despite
	// PodDisruptionBudgets and do-not-disrupt annotations. Unset, a drain waits for them without end.
	// +kubebuilder:validation:Pattern=`^([0-9]+[hms])+$`
	// +optional
	TerminationGracePeriod Duration `json:"terminationGracePeriod,omitempty"`

	// ExpireAfter is the age at which the node is drained and removed whatever the budgets say, or Never.
	// +kubebuilder:default="720h"
	// +kubebuilder:validation:Pattern=`^(Never|([0-9]+[hms])+)$`
	// +optional
	ExpireAfter Duration `json:"expireAfter,omitempty"`
}

// ResourceRequirements is the room that a node needs.
type ResourceRequirements struct {
	// Requests sums the requests of the pods planned for the node, daemons included.
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`
}

// NodeClassReference names a node class.
type NodeClassReference struct {
	// Kind is the class's kind, EC2NodeClass.
	// +kubebuilder:validation:MinLength=1
	// +required
	Kind string `json:"kind"`

	// Name is the class's name.
	// +kubebuilder:validation:MinLength=1
	// +required
	Name string `json:"name"`

	// Group is the class's API group without a version, karpenter.k8s.aws.
	// +kubebuilder:validation:Pattern=`^[^/]+$`
	// +required
	Group string `json:"group"`
}

// EC2NodeClassRef refers to the EC2NodeClass of that name.
func EC2NodeClassRef(name string) NodeClassReference {
	return NodeClassReference{Group: awsv1.Group, Kind: awsv1.KindEC2NodeClass, Name: name}
}

// IsEC2NodeClass reports whether the pool or claim that holds the reference is
// Dovetail's to manage. Others belong to another controller, such as EKS Auto Mode.
func (r NodeClassReference) IsEC2NodeClass() bool {
	return r == EC2NodeClassRef(r.Name)
}

// NodeClaimStatus is what was last observed of a claim.
type NodeClaimStatus struct {
	// NodeName is the Node that registered for the claim.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// ProviderID identifies the instance, as aws:///ZONE/INSTANCE-ID.
	// +optional
	ProviderID string `json:"providerID,omitempty"`

	// ImageID is the AMI that the instance booted from.
	// +optional
	ImageID string `json:"imageID,omitempty"`

	// Capacity is the node's expected capacity.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`

	// Allocatable is the part of the capacity that is expected to be left for pods.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`

	// Conditions follow the node's life. Ready's inputs are Launched, Registered and Initialized.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []NodeClaimCondition `json:"conditions,omitempty"`

	// LastPodEventTime is when a pod last arrived on the node or left it. The pool's consolidateAfter counts from then.
	// +optional
	LastPodEventTime metav1.Time `json:"lastPodEventTime,omitzero"`
}

// NodeClaimCondition is a standard condition whose reason and message are optional.
// ---
// Claims from early Karpenter releases lack them. It converts to metav1.Condition.
type NodeClaimCondition struct {
	// Type names the condition.
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	// +required
	Type string `json:"type"`

	// Status says whether the condition holds.
	// +kubebuilder:validation:Enum=True;False;Unknown
	// +required
	Status metav1.ConditionStatus `json:"status"`

	// ObservedGeneration is the claim's generation when the condition was judged.
	// +kubebuilder:validation:Minimum=0
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// LastTransitionTime is when the status last changed.
	// +required
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`

	// Reason is the cause in one CamelCase word, for programs.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^([A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?)?$`
	// +optional
	Reason string `json:"reason"`

	// Message is the cause in words, for people.
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	Message string `json:"message"`
}
