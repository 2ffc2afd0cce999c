package awssim

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

var interfaceKind = kind{resourceType: "network-interface", idPrefix: "eni-", notFound: "InvalidNetworkInterfaceID.NotFound", minPage: 5, maxPage: 1000}

const (
	plainInterface = "interface"
	efaOnly        = "efa-only"
	attached       = "attached"
	inUse          = "in-use"
)

// An interfaceSpec asks for a network interface at launch.
type interfaceSpec struct {
	NetworkCardIndex                int
	DeviceIndex                     int    `required:"true"`
	InterfaceType                   string `enum:"interface,efa,efa-only"`
	SubnetID                        string
	GroupIDs                        []string `wire:"SecurityGroupId"`
	AssociatePublicIPAddress        *bool
	IPv4PrefixCount                 int `range:"0,100"`
	IPv6PrefixCount                 int `range:"0,100"`
	IPv6AddressCount                int `range:"0,100"`
	PrimaryIPv6                     bool
	ConnectionTrackingSpecification *connectionTracking

	groups []*securityGroup
}

type connectionTracking struct {
	TCPEstablishedTimeout *int `range:"60,432000"`
	UDPStreamTimeout      *int `range:"60,180"`
	UDPTimeout            *int `range:"30,60"`
}

func (spec interfaceSpec) sameSlot(other interfaceSpec) bool {
	return spec.NetworkCardIndex == other.NetworkCardIndex && spec.DeviceIndex == other.DeviceIndex
}

func (spec interfaceSpec) over(base interfaceSpec) interfaceSpec {
	spec.InterfaceType = cmp.Or(spec.InterfaceType, base.InterfaceType)
	spec.SubnetID = cmp.Or(spec.SubnetID, base.SubnetID)
	spec.AssociatePublicIPAddress = cmp.Or(spec.AssociatePublicIPAddress, base.AssociatePublicIPAddress)
	spec.IPv4PrefixCount = cmp.Or(spec.IPv4PrefixCount, base.IPv4PrefixCount)
	spec.IPv6PrefixCount = cmp.Or(spec.IPv6PrefixCount, base.IPv6PrefixCount)
	spec.IPv6AddressCount = cmp.Or(spec.IPv6AddressCount, base.IPv6AddressCount)
	spec.PrimaryIPv6 = spec.PrimaryIPv6 || base.PrimaryIPv6
	spec.ConnectionTrackingSpecification = cmp.Or(spec.ConnectionTrackingSpecification, base.ConnectionTrackingSpecification)
	if len(spec.GroupIDs) == 0 {
		spec.GroupIDs = base.GroupIDs
	}
	return spec
}

// resolveNetwork leaves the launch with at least one interface, the primary first.
func (s *Simulator) resolveNetwork(l *launch) (err error) {
	if len(l.NetworkInterfaces) == 0 {
		l.NetworkInterfaces = []interfaceSpec{{GroupIDs: l.SecurityGroupIDs}}
	} else if len(l.SecurityGroupIDs) > 0 {
		return invalidCombination.errorf("Network interfaces and an instance-level security groups may not be specified on the same request")
	}
	specs := l.NetworkInterfaces
	slices.SortFunc(specs, func(a, b interfaceSpec) int {
		return cmp.Or(cmp.Compare(a.NetworkCardIndex, b.NetworkCardIndex), cmp.Compare(a.DeviceIndex, b.DeviceIndex))
	})
	if !specs[0].sameSlot(interfaceSpec{}) || specs[0].InterfaceType == efaOnly {
		return invalidValue.errorf("An instance needs an interface with an IP address at device index 0 of network card 0.")
	}
	subnetID := cmp.Or(l.subnetID, specs[0].SubnetID)
	if subnetID == "" {
		return badRequest("VPCIdNotSpecified").errorf("No default VPC for this user. A subnet must be given.")
	}
	if l.subnet, err = find(subnetKind, s.subnets, subnetID); err != nil {
		return err
	}
	if zone := l.Placement.AvailabilityZone; zone != "" && zone != l.subnet.AvailabilityZone {
		return invalidValue.errorf("Value (%s) for parameter availabilityZone is invalid. Subnet '%s' is in the availability zone %s",
			zone, subnetID, l.subnet.AvailabilityZone)
	}
	for i := range specs {
		if i > 0 && specs[i].sameSlot(specs[i-1]) {
			return invalidValue.errorf("Each network interface requires a unique device index.")
		}
		if err := s.resolveGroups(&specs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Simulator) resolveGroups(spec *interfaceSpec) error {
	if len(spec.GroupIDs) == 0 {
		spec.groups = []*securityGroup{s.securityGroupNamed(defaultSecurityGroup)}
	}
	for _, id := range spec.GroupIDs {
		group, err := find(securityGroupKind, s.securityGroups, id)
		if err != nil {
			return err
		}
		spec.groups = append(spec.groups, group)
	}
	return nil
}

func checkInterfaces(l *launch) error {
	network := l.machine.NetworkInfo
	var efas, maxEFAs int
	if network.EfaInfo != nil {
		maxEFAs = int(aws.ToInt32(network.EfaInfo.MaximumEfaInterfaces))
	}
	for _, spec := range l.NetworkInterfaces {
		if strings.HasPrefix(spec.InterfaceType, "efa") {
			efas++
		}
		switch {
		case spec.NetworkCardIndex < 0 || spec.NetworkCardIndex >= len(network.NetworkCards):
			return invalidValue.errorf("The instance type %s has no network card %d.", l.InstanceType, spec.NetworkCardIndex)
		case efas > maxEFAs:
			return invalidCombination.errorf("The instance type %s supports at most %d EFA interfaces.", l.InstanceType, maxEFAs)
		case len(l.NetworkInterfaces) > 1 && aws.ToBool(spec.AssociatePublicIPAddress):
			return invalidCombination.errorf("The associatePublicIPAddress parameter cannot be specified when launching with multiple network interfaces.")
		case spec.IPv6AddressCount+spec.IPv6PrefixCount > 0 && len(l.subnet.IPv6CIDRBlockAssociationSet) == 0:
			return invalidValue.errorf("The subnet %s does not contain any IPv6 CIDR block ranges.", l.subnet.SubnetID)
		}
	}
	if len(l.NetworkInterfaces) > int(aws.ToInt32(network.MaximumNetworkInterfaces)) {
		return badRequest("AttachmentLimitExceeded").errorf("Interface count %d exceeds the limit for %s", len(l.NetworkInterfaces), l.InstanceType)
	}
	return nil
}

// An attachedInterface is a network interface as its instance describes it.
type attachedInterface struct {
	NetworkInterfaceID              string           `filter:"network-interface-id"`
	InterfaceType                   string           `filter:"interface-type"`
	Status                          string           `filter:"status"`
	OwnerID                         string           `filter:"owner-id"`
	VPCID                           string           `filter:"vpc-id"`
	SubnetID                        string           `filter:"subnet-id"`
	PrivateIPAddress                string           `filter:"private-ip-address"`
	GroupSet                        []groupReference `filter:""`
	IPv6AddressesSet                []ipv6Address
	IPv4PrefixSet                   []struct{ IPv4Prefix string }
	IPv6PrefixSet                   []struct{ IPv6Prefix string }
	ConnectionTrackingConfiguration *connectionTracking
	Attachment                      interfaceAttachment `filter:"attachment."`
}

type ipv6Address struct {
	IPv6Address   string
	IsPrimaryIPv6 bool
}

type interfaceAttachment struct {
	AttachmentID        string `filter:"attachment-id"`
	InstanceID          string `filter:"instance-id"`
	DeviceIndex         int    `filter:"device-index"`
	NetworkCardIndex    int
	Status              string `filter:"status"`
	AttachTime          time.Time
	DeleteOnTermination bool
}

type networkInterface struct {
	attachedInterface
	tagged
	AvailabilityZone string `filter:"availability-zone"`
}

// An addressRun is a part of a subnet that an instance holds.
type addressRun struct{ offset, count int }

func (n *subnet) full() error {
	return badRequest("InsufficientFreeAddressesInSubnet").
		errorf("There are not enough free addresses in subnet '%s' to satisfy the requested number of instances.", n.SubnetID)
}

func (inst *instance) takeAddresses(count int) (offset int, err error) {
	offset, ok := inst.subnet.take(count)
	if !ok {
		return 0, inst.subnet.full()
	}
	inst.addresses = append(inst.addresses, addressRun{offset, count})
	return offset, nil
}

// attachInterfaces gives an instance its interfaces, addresses and name.
func (s *Simulator) attachInterfaces(inst *instance, l *launch) error {
	for _, spec := range l.NetworkInterfaces {
		eni := &networkInterface{
			tagged:           tagged{mergeTags(l.tags[interfaceKind.resourceType])},
			AvailabilityZone: l.subnet.AvailabilityZone,
			attachedInterface: attachedInterface{
				NetworkInterfaceID:              s.newID(interfaceKind.idPrefix),
				InterfaceType:                   cmp.Or(spec.InterfaceType, plainInterface),
				Status:                          inUse,
				OwnerID:                         AccountID,
				VPCID:                           s.vpcID,
				SubnetID:                        l.subnet.SubnetID,
				ConnectionTrackingConfiguration: spec.ConnectionTrackingSpecification,
				Attachment: interfaceAttachment{
					AttachmentID:        s.newID("eni-attach-"),
					InstanceID:          inst.InstanceID,
					DeviceIndex:         spec.DeviceIndex,
					NetworkCardIndex:    spec.NetworkCardIndex,
					Status:              attached,
					AttachTime:          s.now,
					DeleteOnTermination: true,
				},
			},
		}
		for _, group := range spec.groups {
			eni.GroupSet = append(eni.GroupSet, group.groupReference)
		}
		if spec.InterfaceType != efaOnly {
			if err := inst.assignAddresses(eni, spec); err != nil {
				return err
			}
		}
		s.interfaces[eni.NetworkInterfaceID] = eni
		inst.NetworkInterfaceSet = append(inst.NetworkInterfaceSet, &eni.attachedInterface)
	}

	primary := inst.NetworkInterfaceSet[0]
	inst.GroupSet, inst.PrivateIPAddress = primary.GroupSet, primary.PrivateIPAddress
	if len(primary.IPv6AddressesSet) > 0 {
		inst.IPv6Address = primary.IPv6AddressesSet[0].IPv6Address
	}
	public := cmp.Or(l.NetworkInterfaces[0].AssociatePublicIPAddress, &l.subnet.MapPublicIPOnLaunch)
	if *public && len(l.NetworkInterfaces) == 1 {
		inst.IPAddress = l.subnet.publicAddress(inst.addresses[0].offset).String()
	}
	host := "ip-" + strings.ReplaceAll(inst.PrivateIPAddress, ".", "-")
	if inst.PrivateDNSNameOptions.HostnameType == "resource-name" {
		host = inst.InstanceID
	}
	inst.PrivateDNSName = host + ".ec2.internal"
	return nil
}

func (inst *instance) assignAddresses(eni *networkInterface, spec interfaceSpec) error {
	n := inst.subnet
	offset, err := inst.takeAddresses(1)
	if err != nil {
		return err
	}
	eni.PrivateIPAddress = n.address(offset).String()
	for range spec.IPv4PrefixCount {
		start, err := inst.takeAddresses(hostsInPrefix)
		if err != nil {
			return err
		}
		eni.IPv4PrefixSet = append(eni.IPv4PrefixSet, struct{ IPv4Prefix string }{netip.PrefixFrom(n.address(start), 28).String()})
	}
	if n.AssignIPv6AddressOnCreation {
		spec.IPv6AddressCount = max(spec.IPv6AddressCount, 1)
	}
	for i := range spec.IPv6AddressCount {
		eni.IPv6AddressesSet = append(eni.IPv6AddressesSet, ipv6Address{n.ipv6Address(offset, i+1).String(), spec.PrimaryIPv6 && i == 0})
	}
	for range spec.IPv6PrefixCount {
		eni.IPv6PrefixSet = append(eni.IPv6PrefixSet, struct{ IPv6Prefix string }{n.takeIPv6Prefix().String()})
	}
	return nil
}

type describeInterfacesInput struct {
	listing
	IDs []string `wire:"NetworkInterfaceId"`
}

type describeInterfacesOutput struct {
	NetworkInterfaceSet []*networkInterface
	NextToken           string
}

func (s *Simulator) describeInterfaces(in *describeInterfacesInput) (*describeInterfacesOutput, error) {
	found, next, err := describe(interfaceKind, s.interfaces, in.IDs, in.listing)
	return &describeInterfacesOutput{found, next}, err
}
