package catalog

import (
	"slices"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
)

// EBSDriver is the CSI driver whose volumes count against an instance's attachment limit.
const EBSDriver = "ebs.csi.aws.com"

// assumedDiskBytes is the size of a disk that only its AMI or snapshot knows.
const assumedDiskBytes = 20 * gibibyte

// Disks returns the volumes that the class's nodes launch with: its own
// mappings or, if it has none, the defaults of its AMI family.
func Disks(class *awsv1.EC2NodeClass) []awsv1.BlockDeviceMapping {
	if len(class.Spec.BlockDeviceMappings) > 0 {
		return class.Spec.BlockDeviceMappings
	}
	return defaultDisks(class.AMIFamily())
}

// defaultDisks lists the device that holds pods' data last.
func defaultDisks(family string) []awsv1.BlockDeviceMapping {
	disk := func(device string, gib int64) awsv1.BlockDeviceMapping {
		return awsv1.BlockDeviceMapping{DeviceName: &device, EBS: &awsv1.BlockDevice{
			Encrypted:  new(true),
			VolumeType: new(string(ec2types.VolumeTypeGp3)),
			VolumeSize: resource.NewQuantity(gib*gibibyte, resource.BinarySI),
		}}
	}
	switch {
	case family == awsv1.AMIFamilyCustom:
		return nil
	case family == awsv1.AMIFamilyBottlerocket:
		return []awsv1.BlockDeviceMapping{disk("/dev/xvda", 4), disk("/dev/xvdb", 20)}
	case isWindows(family):
		return []awsv1.BlockDeviceMapping{disk("/dev/sda1", 50)}
	default:
		return []awsv1.BlockDeviceMapping{disk("/dev/xvda", 20)}
	}
}

func isWindows(family string) bool { return awsv1.WindowsBuild(family) != "" }

// dataDiskBytes is the size of the EBS volume that holds pods' ephemeral storage.
func dataDiskBytes(class *awsv1.EC2NodeClass) int64 {
	own, defaults := class.Spec.BlockDeviceMappings, defaultDisks(class.AMIFamily())
	candidates := slices.DeleteFunc(slices.Clone(own), func(disk awsv1.BlockDeviceMapping) bool { return !disk.RootVolume })
	if len(defaults) > 0 {
		standard := defaults[len(defaults)-1]
		for _, disk := range own {
			if ptr.Equal(disk.DeviceName, standard.DeviceName) {
				candidates = append(candidates, disk)
			}
		}
		candidates = append(candidates, standard)
	} else if len(own) > 0 {
		candidates = append(candidates, own[len(own)-1])
	}
	for _, disk := range candidates {
		if disk.EBS != nil && disk.EBS.VolumeSize != nil {
			return disk.EBS.VolumeSize.Value()
		}
	}
	return assumedDiskBytes
}

// volumeRate is a volume type's list price in us-east-1, in USD per month. Disks
// only tip the balance between plans, so one region's prices serve for all.
type volumeRate struct {
	perGiB, perIOPS, perMiBps   float64
	includedIOPS, includedMiBps int64
}

var volumeRates = map[ec2types.VolumeType]volumeRate{
	ec2types.VolumeTypeGp3:      {perGiB: 0.08, perIOPS: 0.005, perMiBps: 0.04, includedIOPS: 3000, includedMiBps: 125},
	ec2types.VolumeTypeGp2:      {perGiB: 0.10},
	ec2types.VolumeTypeIo1:      {perGiB: 0.125, perIOPS: 0.065},
	ec2types.VolumeTypeIo2:      {perGiB: 0.125, perIOPS: 0.065},
	ec2types.VolumeTypeSt1:      {perGiB: 0.045},
	ec2types.VolumeTypeSc1:      {perGiB: 0.015},
	ec2types.VolumeTypeStandard: {perGiB: 0.05},
}

// disksPrice is in USD per hour.
func disksPrice(disks []awsv1.BlockDeviceMapping) float64 {
	const hoursPerMonth = 730
	if len(disks) == 0 {
		// The AMI brings a root volume of its own.
		disks = []awsv1.BlockDeviceMapping{{}}
	}
	var monthly float64
	for _, disk := range disks {
		volume := ptr.Deref(disk.EBS, awsv1.BlockDevice{})
		rate := volumeRates[ec2types.VolumeType(ptr.Deref(volume.VolumeType, string(ec2types.VolumeTypeGp3)))]
		bytes := int64(assumedDiskBytes)
		if volume.VolumeSize != nil {
			bytes = volume.VolumeSize.Value()
		}
		monthly += rate.perGiB*float64(bytes)/gibibyte +
			rate.perIOPS*float64(max(ptr.Deref(volume.IOPS, 0)-rate.includedIOPS, 0)) +
			rate.perMiBps*float64(max(ptr.Deref(volume.Throughput, 0)-rate.includedMiBps, 0))
	}
	return monthly / hoursPerMonth
}

// ebsAttachments predicts how many volumes the EBS CSI driver will offer to attach.
func ebsAttachments(info *ec2types.InstanceTypeInfo, class *awsv1.EC2NodeClass, disks []awsv1.BlockDeviceMapping) (limit int64, known bool) {
	if info.EbsInfo == nil || info.EbsInfo.MaximumEbsAttachments == nil {
		return 0, false
	}
	limit = int64(*info.EbsInfo.MaximumEbsAttachments) - int64(max(len(disks), 1))
	if info.EbsInfo.AttachmentLimitType == ec2types.AttachmentLimitTypeShared && info.Hypervisor != ec2types.InstanceTypeHypervisorXen {
		// Interfaces take from the same slots. EC2's figure allows for the
		// first, and the CNI adds a spare to those that the node launches with.
		limit -= int64(max(len(class.Spec.NetworkInterfaces), 1))
	}
	return max(limit, 1), true
}
