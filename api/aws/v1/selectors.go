package v1

import "maps"

// TagValue is the value that a selected resource's tag must have, or * for any.
// +kubebuilder:validation:MinLength=1
type TagValue = string

// SelectorTags are the tags that a selected resource must all have.
// +kubebuilder:object:generate=false
// +kubebuilder:validation:MaxProperties=20
// +kubebuilder:validation:XValidation:rule="self.all(key, size(key) > 0)",message="tags must not have an empty key"
type SelectorTags map[string]TagValue

// DeepCopy returns a copy of the map.
func (t SelectorTags) DeepCopy() SelectorTags { return maps.Clone(t) }

// SubnetSelectorTerm matches subnets.
// +kubebuilder:validation:XValidation:rule="has(self.id) || has(self.tags)",message="a term needs id or tags"
type SubnetSelectorTerm struct {
	// Tags must all be on the subnet. The value * matches any value.
	// +optional
	Tags SelectorTags `json:"tags,omitempty"`

	// ID is the subnet's ID.
	// +kubebuilder:validation:Pattern=`subnet-[a-z0-9]+`
	// +optional
	ID string `json:"id,omitempty"`
}

// SecurityGroupSelectorTerm matches security groups.
// +kubebuilder:validation:XValidation:rule="has(self.id) || has(self.name) || has(self.tags)",message="a term needs id, name or tags"
type SecurityGroupSelectorTerm struct {
	// Tags must all be on the group. The value * matches any value.
	// +optional
	Tags SelectorTags `json:"tags,omitempty"`

	// ID is the group's ID.
	// +kubebuilder:validation:Pattern=`sg-[a-z0-9]+`
	// +optional
	ID string `json:"id,omitempty"`

	// Name is the group's name, not its Name tag. It may hold wildcards.
	// +optional
	Name string `json:"name,omitempty"`
}

// CapacityReservationSelectorTerm matches capacity reservations.
// +kubebuilder:validation:XValidation:rule="has(self.id) || has(self.instanceMatchCriteria) || has(self.tags)",message="a term needs id, instanceMatchCriteria or tags"
type CapacityReservationSelectorTerm struct {
	// Tags must all be on the reservation. The value * matches any value.
	// +optional
	Tags SelectorTags `json:"tags,omitempty"`

	// ID is the reservation's ID.
	// +kubebuilder:validation:Pattern=`^cr-[a-z0-9]+$`
	// +optional
	ID string `json:"id,omitempty"`

	// OwnerID is the AWS account that owns the reservation.
	// +kubebuilder:validation:Pattern=`^[0-9]{12}$`
	// +optional
	OwnerID string `json:"ownerID,omitempty"`

	// InstanceMatchCriteria is open for reservations that take any matching instance, or targeted for those that must be named.
	// +kubebuilder:validation:Enum=open;targeted
	// +optional
	InstanceMatchCriteria string `json:"instanceMatchCriteria,omitempty"`
}

// PlacementGroupSelector names one placement group.
// +kubebuilder:validation:XValidation:rule="has(self.id) != has(self.name)",message="exactly one of id and name must be set"
type PlacementGroupSelector struct {
	// Name is the group's name.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Name *string `json:"name,omitempty"`

	// ID is the group's ID.
	// +kubebuilder:validation:Pattern=`^pg-[a-z0-9]+$`
	// +optional
	ID *string `json:"id,omitempty"`
}

// AMISelectorTerm matches images.
// +kubebuilder:validation:XValidation:rule="has(self.alias) || has(self.id) || has(self.name) || has(self.ssmParameter) || has(self.tags)",message="a term needs alias, id, name, ssmParameter or tags"
// +kubebuilder:validation:XValidation:rule="!has(self.id) || !(has(self.alias) || has(self.name) || has(self.owner) || has(self.tags))",message="id cannot be combined with alias, name, owner or tags in a term"
// +kubebuilder:validation:XValidation:rule="!has(self.alias) || !(has(self.name) || has(self.owner) || has(self.tags))",message="alias cannot be combined with name, owner or tags in a term"
type AMISelectorTerm struct {
	// Alias picks the EKS-optimized images of a family, as FAMILY@VERSION: for example al2023@v20240807 or
	// bottlerocket@latest. With latest, each new release drifts the nodes.
	// +kubebuilder:validation:MaxLength=30
	// +kubebuilder:validation:XValidation:rule="self.matches('^(al2|al2023|bottlerocket|windows2019|windows2022|windows2025)@.+$')",message="alias must be FAMILY@VERSION, where FAMILY is al2, al2023, bottlerocket, windows2019, windows2022 or windows2025"
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('windows') || self.matches('^[^@]*@latest(@|$)')",message="alias must have the version latest for Windows"
	// +optional
	Alias string `json:"alias,omitempty"`

	// Tags must all be on the image. The value * matches any value.
	// +optional
	Tags SelectorTags `json:"tags,omitempty"`

	// ID is the image's ID.
	// +kubebuilder:validation:Pattern=`ami-[a-z0-9]+`
	// +optional
	ID string `json:"id,omitempty"`

	// Name is the image's name, not its Name tag. It may hold wildcards.
	// +optional
	Name string `json:"name,omitempty"`

	// Owner is an account ID, self, amazon or aws-marketplace. A name without an owner searches self and amazon.
	// +optional
	Owner string `json:"owner,omitempty"`

	// SSMParameter is the name or ARN of a parameter that holds an image's ID.
	// +optional
	SSMParameter string `json:"ssmParameter,omitempty"`
}
