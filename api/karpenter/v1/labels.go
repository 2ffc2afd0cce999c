package v1

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
)

// Labels of NodeClaims and Nodes.
const (
	LabelNodePool        = Group + "/nodepool"
	LabelCapacityType    = Group + "/capacity-type"
	LabelRegistered      = Group + "/registered"
	LabelInitialized     = Group + "/initialized"
	LabelDoNotSyncTaints = Group + "/do-not-sync-taints"
)

// Values of LabelCapacityType.
const (
	CapacityTypeOnDemand = "on-demand"
	CapacityTypeSpot     = "spot"
	CapacityTypeReserved = "reserved"
)

// Values of the kubernetes.io/arch label.
const (
	ArchitectureAMD64 = "amd64"
	ArchitectureARM64 = "arm64"
)

// Annotations of NodePools, NodeClaims, Nodes and Pods.
const (
	AnnotationDoNotDisrupt           = Group + "/do-not-disrupt"
	AnnotationNodePoolHash           = Group + "/nodepool-hash"
	AnnotationNodePoolHashVersion    = Group + "/nodepool-hash-version"
	AnnotationTerminationTimestamp   = Group + "/nodeclaim-termination-timestamp"
	AnnotationMinValuesRelaxed       = Group + "/nodeclaim-min-values-relaxed"
	AnnotationPriceOverlayApplied    = Group + "/price-overlay-applied"
	AnnotationCapacityOverlayApplied = Group + "/capacity-overlay-applied"
	AnnotationRequestedDRADrivers    = Group + "/requested-dra-drivers"
)

// TerminationFinalizer holds a NodeClaim and its Node until the instance is gone.
const TerminationFinalizer = Group + "/termination"

// ResourceNodes counts nodes in a NodePool's limits and status.
const ResourceNodes corev1.ResourceName = "nodes"

// Keys of the taints that Dovetail puts on Nodes.
const (
	TaintKeyUnregistered = Group + "/unregistered"
	TaintKeyDisrupted    = Group + "/disrupted"
)

// UnregisteredTaint keeps pods off a Node until it has its claim's labels and taints.
func UnregisteredTaint() corev1.Taint {
	return corev1.Taint{Key: TaintKeyUnregistered, Effect: corev1.TaintEffectNoExecute}
}

// DisruptedTaint keeps pods off a Node that is being removed.
func DisruptedTaint() corev1.Taint {
	return corev1.Taint{Key: TaintKeyDisrupted, Effect: corev1.TaintEffectNoSchedule}
}

// IsEphemeralTaint reports whether a healthy new Node sheds the taint by itself.
func IsEphemeralTaint(taint corev1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady:
		return taint.Effect != corev1.TaintEffectPreferNoSchedule
	case corev1.TaintNodeUnreachable, "node.cloudprovider.kubernetes.io/uninitialized":
		return taint.Effect == corev1.TaintEffectNoSchedule
	case TaintKeyUnregistered:
		return taint.Effect == corev1.TaintEffectNoExecute
	default:
		return strings.HasPrefix(taint.Key, "readiness.k8s.io/")
	}
}

var wellKnownLabels = slices.Sorted(slices.Values([]string{
	LabelNodePool,
	LabelCapacityType,
	corev1.LabelArchStable,
	corev1.LabelOSStable,
	corev1.LabelTopologyZone,
	corev1.LabelTopologyRegion,
	corev1.LabelInstanceTypeStable,
	corev1.LabelWindowsBuild,
	awsv1.LabelZoneID,
	awsv1.LabelInstanceCategory,
	awsv1.LabelInstanceGeneration,
	awsv1.LabelInstanceFamily,
	awsv1.LabelInstanceSize,
	awsv1.LabelInstanceCPU,
	awsv1.LabelInstanceCPUManufacturer,
	awsv1.LabelInstanceCPUSustainedClockSpeedMHz,
	awsv1.LabelInstanceMemory,
	awsv1.LabelInstanceHypervisor,
	awsv1.LabelInstanceLocalNVMe,
	awsv1.LabelInstanceEBSBandwidth,
	awsv1.LabelInstanceNetworkBandwidth,
	awsv1.LabelInstanceGPUName,
	awsv1.LabelInstanceGPUManufacturer,
	awsv1.LabelInstanceGPUCount,
	awsv1.LabelInstanceGPUMemory,
	awsv1.LabelInstanceAcceleratorName,
	awsv1.LabelInstanceAcceleratorManufacturer,
	awsv1.LabelInstanceAcceleratorCount,
	awsv1.LabelInstanceEncryptionInTransitSupported,
	awsv1.LabelInstanceCapabilityFlex,
	awsv1.LabelInstanceTenancy,
	awsv1.LabelCapacityReservationID,
	awsv1.LabelCapacityReservationType,
	awsv1.LabelCapacityReservationInterruptible,
	awsv1.LabelPlacementGroupID,
	awsv1.LabelPlacementGroupPartition,
}))

var labelAliases = map[string]string{
	"beta.kubernetes.io/arch":           corev1.LabelArchStable,
	"beta.kubernetes.io/os":             corev1.LabelOSStable,
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	"topology.ebs.csi.aws.com/zone":     corev1.LabelTopologyZone,
}

// WellKnownLabels returns, sorted, the keys whose values follow from the choice
// of pool, instance type and offering.
func WellKnownLabels() []string {
	return slices.Clone(wellKnownLabels)
}

// IsWellKnownLabel reports whether key is one of WellKnownLabels.
func IsWellKnownLabel(key string) bool {
	_, found := slices.BinarySearch(wellKnownLabels, key)
	return found
}

// LabelAliases maps each older spelling of a well-known key to the stable one.
func LabelAliases() map[string]string {
	return maps.Clone(labelAliases)
}

// NormalizeLabel returns the stable key for an alias, and any other key unchanged.
func NormalizeLabel(key string) string {
	if stable, ok := labelAliases[key]; ok {
		return stable
	}
	return key
}

// IsRestrictedLabel reports whether no pool, overlay or pending pod may ask for
// the key: the host name, and keys in the autoscaler's own domains that are not well known.
func IsRestrictedLabel(key string) bool {
	if IsWellKnownLabel(key) {
		return false
	}
	domain, _, hasDomain := strings.Cut(key, "/")
	return key == corev1.LabelHostname || hasDomain && (inDomain(domain, Group) || inDomain(domain, awsv1.Group))
}

func inDomain(name, domain string) bool {
	return name == domain || strings.HasSuffix(name, "."+domain)
}
