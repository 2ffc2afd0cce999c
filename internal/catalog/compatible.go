package catalog

import (
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

// compatible reports whether the type has all that the class asks of a machine.
func compatible(info *ec2types.InstanceTypeInfo, class *awsv1.EC2NodeClass, placement *Placement) bool {
	family, spec := class.AMIFamily(), &class.Spec
	nested := spec.CPUOptions != nil &&
		ptr.Deref(spec.CPUOptions.NestedVirtualization, "") == string(ec2types.NestedVirtualizationSpecificationEnabled)
	switch {
	case isWindows(family) && architecture(info) != karpv1.ArchitectureAMD64:
		return false
	case family == awsv1.AMIFamilyAL2023 && strings.HasPrefix(string(info.InstanceType), "a1."):
		// AL2023 is built for a later ARM than the first Graviton.
		return false
	case spec.ConnectionTracking != nil && info.Hypervisor != ec2types.InstanceTypeHypervisorNitro:
		return false
	case nested && !slices.Contains(info.ProcessorInfo.SupportedFeatures, ec2types.SupportedAdditionalProcessorFeatureNestedVirtualization):
		return false
	default:
		return joins(info, placement) && holdsInterfaces(info.NetworkInfo, spec.NetworkInterfaces)
	}
}

func joins(info *ec2types.InstanceTypeInfo, placement *Placement) bool {
	return placement == nil || info.PlacementGroupInfo != nil &&
		slices.Contains(info.PlacementGroupInfo.SupportedStrategies, ec2types.PlacementGroupStrategy(placement.Strategy))
}

func holdsInterfaces(network *ec2types.NetworkInfo, layout []awsv1.NetworkInterface) bool {
	for _, nic := range layout {
		if network.EnaSupport == ec2types.EnaSupportUnsupported || int64(nic.DeviceIndex) >= cardInterfaces(network, nic.NetworkCardIndex) {
			return false
		}
	}
	return countEFAOnly(layout) <= maxEFAInterfaces(network)
}

// cardInterfaces is how many interfaces a network card takes, or 0 if there is no such card.
func cardInterfaces(network *ec2types.NetworkInfo, index int32) int64 {
	for _, card := range network.NetworkCards {
		if ptr.Deref(card.NetworkCardIndex, 0) == index {
			return int64(ptr.Deref(card.MaximumNetworkInterfaces, 0))
		}
	}
	return 0
}

func maxEFAInterfaces(network *ec2types.NetworkInfo) int64 {
	if network.EfaInfo == nil {
		return 0
	}
	return int64(ptr.Deref(network.EfaInfo.MaximumEfaInterfaces, 0))
}

func countEFAOnly(layout []awsv1.NetworkInterface) int64 {
	var count int64
	for _, nic := range layout {
		if nic.InterfaceType == awsv1.InterfaceTypeEFAOnly {
			count++
		}
	}
	return count
}
