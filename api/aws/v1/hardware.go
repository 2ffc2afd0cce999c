package v1

import "k8s.io/apimachinery/pkg/api/resource"

// BlockDeviceMapping attaches one volume at launch.
type BlockDeviceMapping struct {
	// DeviceName is where the volume appears, such as /dev/xvda.
	// +optional
	DeviceName *string `json:"deviceName,omitempty"`

	// EBS describes the volume.
	// +optional
	EBS *BlockDevice `json:"ebs,omitempty"`

	// RootVolume marks the volume that holds the kubelet's directory, and so the node's ephemeral storage.
	// +optional
	RootVolume bool `json:"rootVolume,omitempty"`
}

// BlockDevice is an EBS volume.
// +kubebuilder:validation:XValidation:rule="has(self.volumeSize) || has(self.snapshotID)",message="volumeSize is required unless snapshotID is set"
// +kubebuilder:validation:XValidation:rule="!has(self.volumeInitializationRate) || (has(self.snapshotID) && size(self.snapshotID) > 0)",message="volumeInitializationRate needs a snapshotID"
type BlockDevice struct {
	// DeleteOnTermination says whether the volume is deleted with its instance.
	// +optional
	DeleteOnTermination *bool `json:"deleteOnTermination,omitempty"`

	// Encrypted says whether the volume is encrypted.
	// +optional
	Encrypted *bool `json:"encrypted,omitempty"`

	// IOPS is the provisioned operations per second of a gp3, io1 or io2 volume.
	// +optional
	IOPS *int64 `json:"iops,omitempty"`

	// KMSKeyID is the ID, alias or ARN of the key that encrypts the volume.
	// +optional
	KMSKeyID *string `json:"kmsKeyID,omitempty"`

	// SnapshotID is the snapshot that the volume is created from.
	// +optional
	SnapshotID *string `json:"snapshotID,omitempty"`

	// Throughput is the provisioned MiB per second of a gp3 volume.
	// +optional
	Throughput *int64 `json:"throughput,omitempty"`

	// VolumeInitializationRate is the MiB per second at which the snapshot is copied in.
	// +kubebuilder:validation:Minimum=100
	// +kubebuilder:validation:Maximum=300
	// +optional
	VolumeInitializationRate *int32 `json:"volumeInitializationRate,omitempty"`

	// VolumeSize is a whole number with a unit, up to 59000Gi, 64000G, 58Ti or 64T. It is rounded up to whole GiB.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]{0,3}Gi?|([1-4][0-9]|5[0-8])[0-9]{3}Gi|59000Gi|([1-5][0-9]|6[0-3])[0-9]{3}G|64000G|([1-9]|[1-4][0-9]|5[0-8])Ti|([1-9]|[1-5][0-9]|6[0-4])T)$`
	// +optional
	VolumeSize *resource.Quantity `json:"volumeSize,omitempty"`

	// VolumeType is the EBS volume type.
	// +kubebuilder:validation:Enum=gp2;gp3;io1;io2;sc1;st1;standard
	// +optional
	VolumeType *string `json:"volumeType,omitempty"`
}

// InstanceStorePolicy says what is done with an instance's local disks.
// +kubebuilder:validation:Enum=RAID0
type InstanceStorePolicy string

// InstanceStorePolicyRAID0 stripes the local disks into the node's ephemeral storage.
const InstanceStorePolicyRAID0 InstanceStorePolicy = "RAID0"

// InterfaceType is the kind of a network interface.
// +kubebuilder:validation:Enum=interface;efa-only
type InterfaceType string

// The kinds of network interface.
const (
	InterfaceTypeInterface InterfaceType = "interface"
	InterfaceTypeEFAOnly   InterfaceType = "efa-only"
)

// NetworkInterface attaches one network interface at launch.
type NetworkInterface struct {
	// NetworkCardIndex is the card that the interface is on.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +required
	NetworkCardIndex int32 `json:"networkCardIndex"`

	// DeviceIndex is the interface's position on the card.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +required
	DeviceIndex int32 `json:"deviceIndex"`

	// InterfaceType is interface for IP traffic, or efa-only for an Elastic Fabric Adapter without an address.
	// +required
	InterfaceType InterfaceType `json:"interfaceType"`
}

// MetadataOptions govern the instance metadata service.
type MetadataOptions struct {
	// HTTPEndpoint turns the service on or off.
	// +kubebuilder:default=enabled
	// +kubebuilder:validation:Enum=enabled;disabled
	// +optional
	HTTPEndpoint *string `json:"httpEndpoint,omitempty"`

	// HTTPProtocolIPv6 turns the service's IPv6 address on or off.
	// +kubebuilder:default=disabled
	// +kubebuilder:validation:Enum=enabled;disabled
	// +optional
	HTTPProtocolIPv6 *string `json:"httpProtocolIPv6,omitempty"`

	// HTTPPutResponseHopLimit is how many hops a token may travel. Pods off the host network need 2.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	// +optional
	HTTPPutResponseHopLimit *int64 `json:"httpPutResponseHopLimit,omitempty"`

	// HTTPTokens is required to allow only IMDSv2, or optional to allow IMDSv1 too.
	// +kubebuilder:default=required
	// +kubebuilder:validation:Enum=required;optional
	// +optional
	HTTPTokens *string `json:"httpTokens,omitempty"`
}

// ConnectionTracking holds the idle timeouts of tracked connections, in seconds.
// +kubebuilder:validation:XValidation:rule="has(self.udpTimeout) || has(self.udpStreamTimeout) || has(self.tcpEstablishedTimeout)",message="connectionTracking needs tcpEstablishedTimeout, udpStreamTimeout or udpTimeout"
type ConnectionTracking struct {
	// TCPEstablishedTimeout applies to established TCP connections.
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=432000
	// +optional
	TCPEstablishedTimeout *int32 `json:"tcpEstablishedTimeout,omitempty"`

	// UDPStreamTimeout applies to UDP flows with more than one exchange.
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=180
	// +optional
	UDPStreamTimeout *int32 `json:"udpStreamTimeout,omitempty"`

	// UDPTimeout applies to UDP flows in one direction, or with a single exchange.
	// +kubebuilder:validation:Minimum=30
	// +kubebuilder:validation:Maximum=60
	// +optional
	UDPTimeout *int32 `json:"udpTimeout,omitempty"`
}

// CPUOptions holds processor features.
type CPUOptions struct {
	// NestedVirtualization lets the node run virtual machines of its own.
	// +kubebuilder:validation:Enum=enabled;disabled
	// +optional
	NestedVirtualization *string `json:"nestedVirtualization,omitempty"`
}
