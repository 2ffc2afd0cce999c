package kubelet

import (
	"net/netip"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Machine is an instance that has been switched on: what its operating system
// could learn from its hardware and from the instance metadata service.
type Machine struct {
	ID     string
	Type   ec2types.InstanceTypeInfo
	Zone   string
	ZoneID string
	// DNSName is the private DNS name, which becomes the name of the Node.
	DNSName string
	// IPv4 is the primary private address. IPv6 and PublicIP may be unset.
	IPv4, IPv6, PublicIP netip.Addr
	Image                Image
	// UserData is decoded from base64.
	UserData []byte
	// Disks are the EBS volumes: the image's own, overlaid with the launch's.
	Disks []Disk
	// EFAInterfaces counts the attached interfaces of type efa or efa-only.
	EFAInterfaces int
}

// Disk is an EBS volume of a machine.
type Disk struct {
	Device  string
	SizeGiB int64
}

// Image is what is installed on a machine. It decides how user data is read.
type Image struct {
	ID string
	OS OS
	// Variant names the image's drivers. "standard" has none for accelerators.
	Variant string
	// KubernetesVersion is the kubelet's minor version, such as "1.34". Empty
	// means the control plane's.
	KubernetesVersion string
}

// OS is a family of EKS-optimized images.
type OS string

// The image families that can join a cluster.
const (
	AL2          OS = "AL2"
	AL2023       OS = "AL2023"
	Bottlerocket OS = "Bottlerocket"
	Windows2019  OS = "Windows2019"
	Windows2022  OS = "Windows2022"
	Windows2025  OS = "Windows2025"
)
