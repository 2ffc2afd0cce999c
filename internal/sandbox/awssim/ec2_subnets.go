package awssim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
)

var subnetKind = kind{resourceType: "subnet", idPrefix: "subnet-", notFound: "InvalidSubnetID.NotFound", minPage: 5, maxPage: 1000}

// Each subnet is a /19 of 10.0.0.0/10, of which AWS keeps the first four
// addresses and the last.
const (
	subnetBits    = 19
	subnetSize    = 1 << (32 - subnetBits)
	firstHost     = 4
	usableHosts   = subnetSize - firstHost - 1
	maxSubnets    = 200
	hostsInPrefix = 16
)

type subnet struct {
	tagged
	SubnetID                      string `filter:"subnet-id"`
	SubnetARN                     string `filter:"subnet-arn"`
	OwnerID                       string `filter:"owner-id"`
	VPCID                         string `filter:"vpc-id"`
	State                         string `filter:"state"`
	AvailabilityZone              string `filter:"availability-zone"`
	AvailabilityZoneID            string `filter:"availability-zone-id"`
	CIDRBlock                     string `filter:"cidr-block"`
	AvailableIPAddressCount       int    `filter:"available-ip-address-count"`
	MapPublicIPOnLaunch           bool   `filter:"map-public-ip-on-launch"`
	AssignIPv6AddressOnCreation   bool
	IPv6CIDRBlockAssociationSet   []ipv6Block
	PrivateDNSNameOptionsOnLaunch dnsNameOptions

	number, capacity int
	// used holds offsets into the block. The search for a free one goes round
	// from cursor, so that a node's name is not soon seen again.
	used   map[int]bool
	cursor int
	// ipv6Prefixes counts those that have been handed out.
	ipv6Prefixes int
}

type ipv6Block struct{ IPv6CIDRBlock string }

type dnsNameOptions struct {
	HostnameType                 string
	EnableResourceNameDNSARecord bool
}

func (s *Simulator) addSubnet(seed *Subnet) error {
	z, err := s.findZone(seed.Zone)
	if err != nil {
		return err
	}
	if seed.FreeIPs < 0 || seed.FreeIPs > usableHosts {
		return fmt.Errorf("freeIPs is %d, not between 1 and %d", seed.FreeIPs, usableHosts)
	}
	if len(s.subnets) == maxSubnets {
		return fmt.Errorf("a VPC has at most %d subnets", maxSubnets)
	}
	if err := claimID(s, subnetKind, s.subnets, &seed.ID); err != nil {
		return err
	}
	n := &subnet{
		tagged:                        tagged{mergeTags(seed.Tags)},
		SubnetID:                      seed.ID,
		SubnetARN:                     ec2ARN(subnetKind.resourceType, seed.ID),
		OwnerID:                       AccountID,
		VPCID:                         s.vpcID,
		State:                         available,
		AvailabilityZone:              z.ZoneName,
		AvailabilityZoneID:            z.ZoneID,
		MapPublicIPOnLaunch:           seed.Public,
		AssignIPv6AddressOnCreation:   s.ipv6,
		PrivateDNSNameOptionsOnLaunch: dnsNameOptions{HostnameType: "ip-name"},
		number:                        len(s.subnets),
		capacity:                      cmp.Or(seed.FreeIPs, usableHosts),
		used:                          map[int]bool{},
	}
	n.CIDRBlock = netip.PrefixFrom(n.address(0), subnetBits).String()
	if s.ipv6 {
		n.IPv6CIDRBlockAssociationSet = []ipv6Block{{netip.PrefixFrom(n.ipv6Address(0, 0), 64).String()}}
	}
	s.subnets[n.SubnetID] = n
	return nil
}

func (n *subnet) address(offset int) netip.Addr {
	var bytes [4]byte
	binary.BigEndian.PutUint32(bytes[:], uint32(10<<24+n.number*subnetSize+offset))
	return netip.AddrFrom4(bytes)
}

// publicAddress maps an address into 100.64.0.0/10, which nobody routes.
func (n *subnet) publicAddress(offset int) netip.Addr {
	bytes := n.address(offset).As4()
	bytes[0], bytes[1] = 100, bytes[1]+64
	return netip.AddrFrom4(bytes)
}

// ipv6Address is a host in one of the subnet's /80s, in the range for documentation.
func (n *subnet) ipv6Address(prefix, host int) netip.Addr {
	return netip.MustParseAddr(fmt.Sprintf("2001:db8:0:%x:%x::%x", n.number, prefix, host))
}

// takeIPv6Prefix goes round the /80s beyond those that hold interfaces' own addresses.
func (n *subnet) takeIPv6Prefix() netip.Prefix {
	n.ipv6Prefixes++
	return netip.PrefixFrom(n.ipv6Address(subnetSize+n.ipv6Prefixes%(1<<16-subnetSize), 0), 80)
}

// take allocates an aligned run of addresses, and returns its offset.
func (n *subnet) take(count int) (offset int, ok bool) {
	if len(n.used)+count > n.capacity {
		return 0, false
	}
	for range subnetSize / count {
		n.cursor = (n.cursor/count + 1) * count % subnetSize
		if n.isFree(n.cursor, count) {
			for i := range count {
				n.used[n.cursor+i] = true
			}
			return n.cursor, true
		}
	}
	return 0, false
}

func (n *subnet) isFree(offset, count int) bool {
	for i := offset; i < offset+count; i++ {
		if n.used[i] || i < firstHost || i >= firstHost+usableHosts {
			return false
		}
	}
	return true
}

func (n *subnet) free(offset, count int) {
	for i := range count {
		delete(n.used, offset+i)
	}
}

func (s *Simulator) freeAddresses(n *subnet) int {
	if s.findFault(FullSubnets, func(f *Fault) bool { return f.coversSubnet(n) }) != nil {
		return 0
	}
	return n.capacity - len(n.used)
}

type describeSubnetsInput struct {
	listing
	IDs []string `wire:"SubnetId"`
}

type describeSubnetsOutput struct {
	SubnetSet []*subnet
	NextToken string
}

func (s *Simulator) describeSubnets(in *describeSubnetsInput) (*describeSubnetsOutput, error) {
	for _, n := range s.subnets {
		n.AvailableIPAddressCount = s.freeAddresses(n)
	}
	found, next, err := describe(subnetKind, s.subnets, in.IDs, in.listing)
	return &describeSubnetsOutput{found, next}, err
}

type booleanAttribute struct{ Value bool }

type modifySubnetInput struct {
	SubnetID                             string `required:"true"`
	MapPublicIPOnLaunch                  *booleanAttribute
	EnableResourceNameDNSARecordOnLaunch *booleanAttribute
	PrivateDNSHostnameTypeOnLaunch       string `enum:"ip-name,resource-name"`
}

func (s *Simulator) modifySubnet(in *modifySubnetInput) (*acknowledgement, error) {
	n, err := find(subnetKind, s.subnets, in.SubnetID)
	if err != nil {
		return nil, err
	}
	public, record, hostnameType := in.MapPublicIPOnLaunch, in.EnableResourceNameDNSARecordOnLaunch, in.PrivateDNSHostnameTypeOnLaunch
	switch {
	case public != nil && record == nil && hostnameType == "":
		n.MapPublicIPOnLaunch = public.Value
	case public == nil && record != nil && hostnameType == "":
		n.PrivateDNSNameOptionsOnLaunch.EnableResourceNameDNSARecord = record.Value
	case public == nil && record == nil && hostnameType != "":
		n.PrivateDNSNameOptionsOnLaunch.HostnameType = hostnameType
	default:
		return nil, invalidCombination.errorf("Exactly one attribute can be modified at a time.")
	}
	return acknowledged, nil
}
