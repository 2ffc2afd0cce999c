package template

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
)

type networkInterface = ec2types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest

func interfaces(class *awsv1.EC2NodeClass, spec Spec) []networkInterface {
	ordinary := ordinaryInterface(class, spec.IPv6)
	var list []networkInterface
	add := func(base networkInterface, card, device int32, kind string) {
		base.NetworkCardIndex, base.DeviceIndex, base.InterfaceType = &card, &device, &kind
		list = append(list, base)
	}
	switch {
	case len(class.Spec.NetworkInterfaces) > 0:
		for _, own := range class.Spec.NetworkInterfaces {
			base := ordinary
			if own.InterfaceType == awsv1.InterfaceTypeEFAOnly {
				// It has no IP address, and EC2 refuses any setting about one.
				base = networkInterface{Groups: ordinary.Groups}
			}
			add(base, own.NetworkCardIndex, own.DeviceIndex, string(own.InterfaceType))
		}
	case spec.EFAs > 0:
		for card := range *clamp(int64(spec.EFAs)) {
			// Device 0 is the primary interface, of which an instance has one.
			add(ordinary, card, min(card, 1), string(ec2types.NetworkInterfaceTypeEfa))
		}
	default:
		list = append(list, ordinary)
	}
	return list
}

func ordinaryInterface(class *awsv1.EC2NodeClass, ipv6 bool) networkInterface {
	i := networkInterface{DeviceIndex: aws.Int32(0), AssociatePublicIpAddress: class.Spec.AssociatePublicIPAddress}
	for _, group := range class.Status.SecurityGroups {
		i.Groups = append(i.Groups, group.ID)
	}
	if ipv6 {
		i.Ipv6PrefixCount, i.PrimaryIpv6, i.Ipv6AddressCount = class.Spec.IPPrefixCount, new(true), aws.Int32(1)
	} else {
		i.Ipv4PrefixCount = class.Spec.IPPrefixCount
	}
	if tracking := class.Spec.ConnectionTracking; tracking != nil {
		i.ConnectionTrackingSpecification = &ec2types.ConnectionTrackingSpecificationRequest{
			TcpEstablishedTimeout: tracking.TCPEstablishedTimeout,
			UdpStreamTimeout:      tracking.UDPStreamTimeout,
			UdpTimeout:            tracking.UDPTimeout,
		}
	}
	return i
}
