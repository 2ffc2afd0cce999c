package v1

import corev1 "k8s.io/api/core/v1"

// LabelNodeClass holds the name of a node's EC2NodeClass, and marks the Node as managed.
const LabelNodeClass = Group + "/ec2nodeclass"

// Labels that describe an instance type.
const (
	LabelInstanceCategory                     = Group + "/instance-category"
	LabelInstanceGeneration                   = Group + "/instance-generation"
	LabelInstanceFamily                       = Group + "/instance-family"
	LabelInstanceSize                         = Group + "/instance-size"
	LabelInstanceCPU                          = Group + "/instance-cpu"
	LabelInstanceCPUManufacturer              = Group + "/instance-cpu-manufacturer"
	LabelInstanceCPUSustainedClockSpeedMHz    = Group + "/instance-cpu-sustained-clock-speed-mhz"
	LabelInstanceMemory                       = Group + "/instance-memory"
	LabelInstanceHypervisor                   = Group + "/instance-hypervisor"
	LabelInstanceLocalNVMe                    = Group + "/instance-local-nvme"
	LabelInstanceEBSBandwidth                 = Group + "/instance-ebs-bandwidth"
	LabelInstanceNetworkBandwidth             = Group + "/instance-network-bandwidth"
	LabelInstanceGPUName                      = Group + "/instance-gpu-name"
	LabelInstanceGPUManufacturer              = Group + "/instance-gpu-manufacturer"
	LabelInstanceGPUCount                     = Group + "/instance-gpu-count"
	LabelInstanceGPUMemory                    = Group + "/instance-gpu-memory"
	LabelInstanceAcceleratorName              = Group + "/instance-accelerator-name"
	LabelInstanceAcceleratorManufacturer      = Group + "/instance-accelerator-manufacturer"
	LabelInstanceAcceleratorCount             = Group + "/instance-accelerator-count"
	LabelInstanceEncryptionInTransitSupported = Group + "/instance-encryption-in-transit-supported"
	LabelInstanceCapabilityFlex               = Group + "/instance-capability-flex"
)

// Labels that describe where and how an instance runs.
const (
	LabelZoneID                           = "topology.k8s.aws/zone-id"
	LabelInstanceTenancy                  = Group + "/instance-tenancy"
	LabelCapacityReservationID            = Group + "/capacity-reservation-id"
	LabelCapacityReservationType          = Group + "/capacity-reservation-type"
	LabelCapacityReservationInterruptible = Group + "/capacity-reservation-interruptible"
	LabelPlacementGroupID                 = Group + "/placement-group-id"
	LabelPlacementGroupPartition          = Group + "/placement-group-partition"
)

// Values of LabelInstanceTenancy.
const (
	TenancyDefault   = "default"
	TenancyDedicated = "dedicated"
)

// Annotations of EC2NodeClasses and NodeClaims.
const (
	AnnotationNodeClassHash        = Group + "/ec2nodeclass-hash"
	AnnotationNodeClassHashVersion = Group + "/ec2nodeclass-hash-version"
	AnnotationInstanceProfile      = Group + "/instance-profile-name"
	AnnotationTagged               = Group + "/tagged"
	AnnotationClusterNameTagged    = "compatibility." + Group + "/cluster-name-tagged"
)

// TerminationFinalizer holds an EC2NodeClass until its claims, instance profiles and launch templates are gone.
const TerminationFinalizer = Group + "/termination"

// Keys of the tags on EC2 and IAM resources. The standard IAM policy is scoped by them.
const (
	TagName           = "Name"
	TagNodePool       = "karpenter.sh/nodepool"
	TagNodeClaim      = "karpenter.sh/nodeclaim"
	TagNodeClass      = LabelNodeClass
	TagEKSClusterName = "eks:eks-cluster-name"
	// TagClusterPrefix is followed by the cluster's name; the value is TagValueOwned.
	TagClusterPrefix = "kubernetes.io/cluster/"
	TagValueOwned    = "owned"
)

// Extended resources of EC2 instances.
const (
	ResourceNVIDIAGPU          corev1.ResourceName = "nvidia.com/gpu"
	ResourceAMDGPU             corev1.ResourceName = "amd.com/gpu"
	ResourceHabanaGaudi        corev1.ResourceName = "habana.ai/gaudi"
	ResourceNeuron             corev1.ResourceName = "aws.amazon.com/neuron"
	ResourceNeuronCore         corev1.ResourceName = "aws.amazon.com/neuroncore"
	ResourceEFA                corev1.ResourceName = "vpc.amazonaws.com/efa"
	ResourcePodENI             corev1.ResourceName = "vpc.amazonaws.com/pod-eni"
	ResourcePrivateIPv4Address corev1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"
	ResourceNIPSlots           corev1.ResourceName = "eks.amazonaws.com/nip-slots"
)
