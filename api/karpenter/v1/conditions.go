package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Conditions of a NodePool, besides Ready.
const (
	ConditionValidationSucceeded     = "ValidationSucceeded"
	ConditionNodeClassReady          = "NodeClassReady"
	ConditionNodeRegistrationHealthy = "NodeRegistrationHealthy"
)

// Reasons in a NodePool's conditions.
const (
	ReasonNodePoolValidationFailed  = "NodePoolValidationFailed"
	ReasonNodeClassNotFound         = "NodeClassNotFound"
	ReasonNodeClassTerminating      = "NodeClassTerminating"
	ReasonNodeClassReadinessUnknown = "NodeClassReadinessUnknown"
	ReasonRegistrationFailed        = "RegistrationFailed"
)

// Conditions of a NodeClaim, besides Ready.
const (
	ConditionLaunched             = "Launched"
	ConditionRegistered           = "Registered"
	ConditionInitialized          = "Initialized"
	ConditionDrifted              = "Drifted"
	ConditionConsolidatable       = "Consolidatable"
	ConditionDisruptionReason     = "DisruptionReason"
	ConditionDrained              = "Drained"
	ConditionVolumesDetached      = "VolumesDetached"
	ConditionInstanceTerminating  = "InstanceTerminating"
	ConditionConsistentStateFound = "ConsistentStateFound"
)

// Reasons in a NodeClaim's conditions.
const (
	ReasonSubnetResolutionFailed        = "SubnetResolutionFailed"
	ReasonLaunchFailed                  = "LaunchFailed"
	ReasonLaunchUnconfirmed             = "LaunchUnconfirmed"
	ReasonRequestLimitExceeded          = "RequestLimitExceeded"
	ReasonNodeNotFound                  = "NodeNotFound"
	ReasonInstanceStopped               = "InstanceStopped"
	ReasonRegistrationHookPending       = "RegistrationHookPending"
	ReasonMultipleNodesFound            = "MultipleNodesFound"
	ReasonNodeNotReady                  = "NodeNotReady"
	ReasonStartupTaintsExist            = "StartupTaintsExist"
	ReasonKnownEphemeralTaintsExist     = "KnownEphemeralTaintsExist"
	ReasonResourceNotRegistered         = "ResourceNotRegistered"
	ReasonDRADriverPoolsNotPublished    = "DRADriverPoolsNotPublished"
	ReasonDraining                      = "Draining"
	ReasonAwaitingVolumeDetachment      = "AwaitingVolumeDetachment"
	ReasonTerminationGracePeriodElapsed = "TerminationGracePeriodElapsed"
	ReasonConsistencyCheckFailed        = "ConsistencyCheckFailed"
)

// Reasons in the Drifted condition, in the order in which they are checked.
const (
	ReasonNodePoolDrifted          = "NodePoolDrifted"
	ReasonRequirementsDrifted      = "RequirementsDrifted"
	ReasonInstanceTypeNotFound     = "InstanceTypeNotFound"
	ReasonNodeClassDrift           = "NodeClassDrift"
	ReasonAMIDrift                 = "AMIDrift"
	ReasonSecurityGroupDrift       = "SecurityGroupDrift"
	ReasonSubnetDrift              = "SubnetDrift"
	ReasonCapacityReservationDrift = "CapacityReservationDrift"
	ReasonPlacementGroupDrift      = "PlacementGroupDrift"
)

// GetConditions implements condition.Object.
func (p *NodePool) GetConditions() []metav1.Condition { return p.Status.Conditions }

// SetConditions implements condition.Object.
func (p *NodePool) SetConditions(conditions []metav1.Condition) { p.Status.Conditions = conditions }

// ReadyInputs implements condition.Object.
func (*NodePool) ReadyInputs() []string {
	return []string{ConditionValidationSucceeded, ConditionNodeClassReady}
}

// GetConditions implements condition.Object.
func (c *NodeClaim) GetConditions() []metav1.Condition {
	conditions := make([]metav1.Condition, len(c.Status.Conditions))
	for i, condition := range c.Status.Conditions {
		conditions[i] = metav1.Condition(condition)
	}
	return conditions
}

// FindCondition lets the condition package read one without a copy of all.
func (c *NodeClaim) FindCondition(conditionType string) (metav1.Condition, bool) {
	for i := range c.Status.Conditions {
		if c.Status.Conditions[i].Type == conditionType {
			return metav1.Condition(c.Status.Conditions[i]), true
		}
	}
	return metav1.Condition{}, false
}

// SetConditions implements condition.Object.
func (c *NodeClaim) SetConditions(conditions []metav1.Condition) {
	c.Status.Conditions = make([]NodeClaimCondition, len(conditions))
	for i, condition := range conditions {
		c.Status.Conditions[i] = NodeClaimCondition(condition)
	}
}

// ReadyInputs implements condition.Object.
func (*NodeClaim) ReadyInputs() []string {
	return []string{ConditionLaunched, ConditionRegistered, ConditionInitialized}
}
