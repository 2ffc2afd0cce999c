package catalog

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

var (
	// familyName finds the category and the generation in c7gn or u-6tb1.
	familyName = regexp.MustCompile(`^([a-z]+)(?:-\d+tb)?(\d+)`)
	// fixedBandwidth reads a network performance such as "25 Gigabit" or "4x 100 Gigabit".
	fixedBandwidth = regexp.MustCompile(`^(?:(\d+)x )?([\d.]+) Gigabit$`)
)

// architecture is the type's kubernetes.io/arch, or "" if no node runs on it.
func architecture(info *ec2types.InstanceTypeInfo) string {
	switch supported := info.ProcessorInfo.SupportedArchitectures; {
	case slices.Contains(supported, ec2types.ArchitectureTypeX8664):
		return karpv1.ArchitectureAMD64
	case slices.Contains(supported, ec2types.ArchitectureTypeArm64):
		return karpv1.ArchitectureARM64
	default:
		return ""
	}
}

func typeLabels(info *ec2types.InstanceTypeInfo, region string) map[string]string {
	family, size, _ := strings.Cut(string(info.InstanceType), ".")
	labels := map[string]string{
		corev1.LabelInstanceTypeStable: string(info.InstanceType),
		corev1.LabelArchStable:         architecture(info),
		corev1.LabelOSStable:           string(corev1.Linux),
		corev1.LabelTopologyRegion:     region,

		awsv1.LabelInstanceFamily:                       family,
		awsv1.LabelInstanceSize:                         size,
		awsv1.LabelInstanceCPU:                          decimal(info.VCpuInfo.DefaultVCpus),
		awsv1.LabelInstanceCPUManufacturer:              slug(info.ProcessorInfo.Manufacturer),
		awsv1.LabelInstanceCPUSustainedClockSpeedMHz:    thousandths(ptr.Deref(info.ProcessorInfo.SustainedClockSpeedInGhz, 0)),
		awsv1.LabelInstanceMemory:                       decimal(info.MemoryInfo.SizeInMiB),
		awsv1.LabelInstanceHypervisor:                   string(info.Hypervisor),
		awsv1.LabelInstanceEncryptionInTransitSupported: strconv.FormatBool(ptr.Deref(info.NetworkInfo.EncryptionInTransitSupported, false)),
		awsv1.LabelInstanceCapabilityFlex:               strconv.FormatBool(strings.Contains(family, "-flex")),
	}
	if parts := familyName.FindStringSubmatch(family); parts != nil {
		labels[awsv1.LabelInstanceCategory], labels[awsv1.LabelInstanceGeneration] = parts[1], parts[2]
	}
	if store := info.InstanceStorageInfo; store != nil && store.TotalSizeInGB != nil && store.NvmeSupport != ec2types.EphemeralNvmeSupportUnsupported {
		labels[awsv1.LabelInstanceLocalNVMe] = decimal(store.TotalSizeInGB)
	}
	if ebs := info.EbsInfo; ebs != nil && ebs.EbsOptimizedInfo != nil && ebs.EbsOptimizedSupport == ec2types.EbsOptimizedSupportDefault {
		labels[awsv1.LabelInstanceEBSBandwidth] = decimal(ebs.EbsOptimizedInfo.MaximumBandwidthInMbps)
	}
	if gigabits := sustainedBandwidth(info.NetworkInfo); gigabits > 0 {
		labels[awsv1.LabelInstanceNetworkBandwidth] = thousandths(gigabits)
	}
	addDeviceLabels(labels, info)
	return labels
}

// addDeviceLabels describes the GPUs and accelerators of a type that has one kind of them.
func addDeviceLabels(labels map[string]string, info *ec2types.InstanceTypeInfo) {
	if info.GpuInfo != nil && len(info.GpuInfo.Gpus) == 1 {
		gpu := info.GpuInfo.Gpus[0]
		labels[awsv1.LabelInstanceGPUName] = slug(gpu.Name)
		labels[awsv1.LabelInstanceGPUManufacturer] = slug(gpu.Manufacturer)
		labels[awsv1.LabelInstanceGPUCount] = decimal(gpu.Count)
		if gpu.MemoryInfo != nil {
			labels[awsv1.LabelInstanceGPUMemory] = decimal(gpu.MemoryInfo.SizeInMiB)
		}
	}
	accelerator := func(name, maker *string, count *int32) {
		labels[awsv1.LabelInstanceAcceleratorName] = slug(name)
		labels[awsv1.LabelInstanceAcceleratorManufacturer] = slug(maker)
		labels[awsv1.LabelInstanceAcceleratorCount] = decimal(count)
	}
	switch neuron, inference := info.NeuronInfo, info.InferenceAcceleratorInfo; {
	case neuron != nil && len(neuron.NeuronDevices) == 1:
		accelerator(neuron.NeuronDevices[0].Name, new("aws"), neuron.NeuronDevices[0].Count)
	case inference != nil && len(inference.Accelerators) == 1:
		device := inference.Accelerators[0]
		accelerator(device.Name, device.Manufacturer, device.Count)
	}
}

// sustainedBandwidth is in Gbps. It is 0 for the old types whose network EC2
// rates only in words, such as "Moderate".
func sustainedBandwidth(network *ec2types.NetworkInfo) float64 {
	rating := ptr.Deref(network.NetworkPerformance, "")
	if parts := fixedBandwidth.FindStringSubmatch(rating); parts != nil {
		cards, _ := strconv.Atoi(parts[1])
		each, _ := strconv.ParseFloat(parts[2], 64)
		return float64(max(cards, 1)) * each
	}
	var baseline float64
	if strings.HasSuffix(rating, "Gigabit") {
		for _, card := range network.NetworkCards {
			baseline += ptr.Deref(card.BaselineBandwidthInGbps, 0)
		}
	}
	return baseline
}

func decimal[T int32 | int64](number *T) string {
	return strconv.FormatInt(int64(ptr.Deref(number, 0)), 10)
}

// thousandths turns GHz into MHz and Gbps into Mbps, because Gt and Lt compare only integers.
func thousandths(number float64) string { return strconv.Itoa(int(math.Round(number * 1000))) }

func slug(name *string) string {
	return strings.ReplaceAll(strings.ToLower(ptr.Deref(name, "")), " ", "-")
}
