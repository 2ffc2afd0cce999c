package awssim

import (
	"cmp"
	"slices"
)

// launchData describes an instance, in a launch template or in RunInstances.
type launchData struct {
	ImageID             string
	InstanceType        string
	UserData            string
	SecurityGroupIDs    []string             `wire:"SecurityGroupId"`
	BlockDeviceMappings []blockDeviceMapping `wire:"BlockDeviceMapping"`
	NetworkInterfaces   []interfaceSpec      `wire:"NetworkInterface"`
	TagSpecifications   []tagSpecification   `wire:"TagSpecification"`
	IamInstanceProfile  struct{ ARN, Name string }
	Monitoring          toggle
	EnclaveOptions      toggle
	MetadataOptions     metadataOptions
	Placement           placementSpec
	CPUOptions          struct {
		NestedVirtualization string `enum:"enabled,disabled"`
	}
	CapacityReservationSpecification reservationSpec
	InstanceMarketOptions            struct {
		MarketType string `enum:"spot,capacity-block,interruptible-capacity-reservation"`
	}
}

// launchedTypes are the resources that a launch creates and can tag.
var launchedTypes = []string{instanceKind.resourceType, volumeKind.resourceType, interfaceKind.resourceType, spotRequestKind.resourceType}

// The markets other than on-demand, which has no name in launch data, and Spot.
const (
	capacityBlockMarket = "capacity-block"
	interruptibleMarket = "interruptible-capacity-reservation"
)

type toggle struct{ Enabled bool }

type metadataOptions struct {
	HTTPEndpoint            string `enum:"enabled,disabled"`
	HTTPProtocolIPv6        string `enum:"enabled,disabled"`
	HTTPPutResponseHopLimit int    `range:"1,64"`
	HTTPTokens              string `enum:"optional,required"`
	InstanceMetadataTags    string `enum:"enabled,disabled"`
}

func (m metadataOptions) withDefaults() metadataOptions {
	return metadataOptions{
		HTTPEndpoint:            cmp.Or(m.HTTPEndpoint, enabled),
		HTTPProtocolIPv6:        cmp.Or(m.HTTPProtocolIPv6, disabled),
		HTTPPutResponseHopLimit: cmp.Or(m.HTTPPutResponseHopLimit, 1),
		HTTPTokens:              cmp.Or(m.HTTPTokens, "optional"),
		InstanceMetadataTags:    cmp.Or(m.InstanceMetadataTags, disabled),
	}
}

type placementSpec struct {
	AvailabilityZone string `filter:"availability-zone"`
	GroupID          string
	GroupName        string `filter:"placement-group-name"`
	PartitionNumber  *int   `filter:"placement-partition-number" range:"1,7"`
	Tenancy          string `enum:"default,dedicated"            filter:"tenancy"`
}

type reservationSpec struct {
	CapacityReservationPreference string `enum:"open,none,capacity-reservations-only"`
	CapacityReservationTarget     *struct {
		CapacityReservationID string `required:"true"`
	}
}

// over lays a request's data over a template's. Interfaces are merged by their
// position, and disks are replaced by their name. Tags are left to the caller.
func (d launchData) over(base launchData) launchData {
	d.ImageID = cmp.Or(d.ImageID, base.ImageID)
	d.InstanceType = cmp.Or(d.InstanceType, base.InstanceType)
	d.UserData = cmp.Or(d.UserData, base.UserData)
	d.IamInstanceProfile = cmp.Or(d.IamInstanceProfile, base.IamInstanceProfile)
	d.Monitoring = cmp.Or(d.Monitoring, base.Monitoring)
	d.EnclaveOptions = cmp.Or(d.EnclaveOptions, base.EnclaveOptions)
	d.MetadataOptions = cmp.Or(d.MetadataOptions, base.MetadataOptions)
	d.CPUOptions = cmp.Or(d.CPUOptions, base.CPUOptions)
	d.CapacityReservationSpecification = cmp.Or(d.CapacityReservationSpecification, base.CapacityReservationSpecification)
	d.InstanceMarketOptions = cmp.Or(d.InstanceMarketOptions, base.InstanceMarketOptions)
	d.Placement = placementSpec{
		AvailabilityZone: cmp.Or(d.Placement.AvailabilityZone, base.Placement.AvailabilityZone),
		GroupID:          cmp.Or(d.Placement.GroupID, base.Placement.GroupID),
		GroupName:        cmp.Or(d.Placement.GroupName, base.Placement.GroupName),
		PartitionNumber:  cmp.Or(d.Placement.PartitionNumber, base.Placement.PartitionNumber),
		Tenancy:          cmp.Or(d.Placement.Tenancy, base.Placement.Tenancy),
	}
	if len(d.SecurityGroupIDs) == 0 {
		d.SecurityGroupIDs = base.SecurityGroupIDs
	}
	d.BlockDeviceMappings = slices.Concat(base.BlockDeviceMappings, d.BlockDeviceMappings)

	interfaces := slices.Clone(base.NetworkInterfaces)
	for _, spec := range d.NetworkInterfaces {
		if i := slices.IndexFunc(interfaces[:len(base.NetworkInterfaces)], spec.sameSlot); i >= 0 {
			interfaces[i] = spec.over(interfaces[i])
		} else {
			interfaces = append(interfaces, spec)
		}
	}
	d.NetworkInterfaces = interfaces
	return d
}
