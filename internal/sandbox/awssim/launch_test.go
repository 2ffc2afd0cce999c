package awssim_test

import (
	"encoding/base64"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

type interfaceRequest = types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest

func withDisk(device string, ebs types.LaunchTemplateEbsBlockDeviceRequest) func(*templateData) {
	return func(d *templateData) {
		d.BlockDeviceMappings = append(d.BlockDeviceMappings, types.LaunchTemplateBlockDeviceMappingRequest{DeviceName: &device, Ebs: &ebs})
	}
}

func withEFA(d *templateData) {
	d.NetworkInterfaces = append(d.NetworkInterfaces, interfaceRequest{DeviceIndex: aws.Int32(1), InterfaceType: new("efa-only")})
}

func TestInstanceIsWhatItsTemplateAskedFor(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	group := w.seed(awssim.Resources{SecurityGroups: []awssim.SecurityGroup{{Name: "web"}}}).SecurityGroups[0].ID
	id := w.launch("spot", "m5.large/b", func(d *templateData) {
		d.MetadataOptions = &types.LaunchTemplateInstanceMetadataOptionsRequest{HttpTokens: "required", HttpPutResponseHopLimit: aws.Int32(2)}
		d.NetworkInterfaces[0].Groups = []string{group}
		d.NetworkInterfaces[0].AssociatePublicIpAddress = new(true)
		d.NetworkInterfaces[0].Ipv4PrefixCount = aws.Int32(1)
		d.NetworkInterfaces[0].ConnectionTrackingSpecification = &types.ConnectionTrackingSpecificationRequest{UdpTimeout: aws.Int32(45)}
	}, withDisk("/dev/xvdb", types.LaunchTemplateEbsBlockDeviceRequest{VolumeSize: aws.Int32(70), VolumeType: "io2", Iops: aws.Int32(1000), Encrypted: new(true)}))

	got := w.instance(id)
	want(t, "placement", []string{*got.Placement.AvailabilityZone, *got.Placement.AvailabilityZoneId, string(got.Placement.Tenancy), *got.SubnetId},
		[]string{zoneB, "use1-az1", "default", w.subnets[zoneB]})
	want(t, "machine", []string{string(got.InstanceType), *got.ImageId, string(got.InstanceLifecycle)}, []string{"m5.large", w.ami, "spot"})
	want(t, "name", *got.PrivateDnsName, "ip-"+strings.ReplaceAll(*got.PrivateIpAddress, ".", "-")+".ec2.internal")
	want(t, "profile", *got.IamInstanceProfile.Arn, "arn:aws:iam::123456789012:instance-profile/nodes")
	want(t, "group", *got.SecurityGroups[0].GroupName, "web")
	want(t, "has a public address", got.PublicIpAddress != nil, true)
	want(t, "pool tag", tagMap(got.Tags)["karpenter.sh/nodepool"], "default")
	want(t, "metadata options", *got.MetadataOptions, types.InstanceMetadataOptionsResponse{
		State: "applied", HttpEndpoint: "enabled", HttpProtocolIpv6: "disabled", HttpPutResponseHopLimit: aws.Int32(2), HttpTokens: "required", InstanceMetadataTags: "disabled",
	}, ignoreUnexported)

	volume := must(w.admin.DescribeVolumes(ctx, &ec2.DescribeVolumesInput{VolumeIds: []string{*got.BlockDeviceMappings[1].Ebs.VolumeId}})).Volumes[0]
	want(t, "size and IOPS", []int32{*volume.Size, *volume.Iops}, []int32{70, 1000})
	want(t, "encrypted", *volume.Encrypted, true)
	want(t, "volume tags", tagMap(volume.Tags), ownerTags)

	eni := must(w.admin.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{Filters: filters("attachment.instance-id", id)})).NetworkInterfaces[0]
	want(t, "interface tags", tagMap(eni.TagSet), ownerTags)
	want(t, "connection tracking", *eni.ConnectionTrackingConfiguration, types.ConnectionTrackingConfiguration{UdpTimeout: aws.Int32(45)}, ignoreUnexported)
	want(t, "prefixes", len(eni.Ipv4Prefixes), 1)

	request := must(w.admin.DescribeSpotInstanceRequests(ctx, &ec2.DescribeSpotInstanceRequestsInput{SpotInstanceRequestIds: []string{*got.SpotInstanceRequestId}}))
	want(t, "spot request tags", tagMap(request.SpotInstanceRequests[0].Tags), ownerTags)
	attribute := must(w.admin.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{InstanceId: &id, Attribute: "userData"}))
	want(t, "user data", *attribute.UserData.Value, base64.StdEncoding.EncodeToString([]byte("hello")))

	machine := w.sim.Instances()[0]
	want(t, "what the machine sees", []string{machine.ID, machine.PrivateDNSName, string(machine.UserData), string(machine.Image.OS), machine.JoinFailure},
		[]string{id, *got.PrivateDnsName, "hello", "AL2023", ""})
	want(t, "disks", machine.Disks, []awssim.Disk{{Device: "/dev/xvda", SizeGiB: 20}, {Device: "/dev/xvdb", SizeGiB: 70}})
	quoted := must(w.ec2.DescribeSpotPriceHistory(ctx, &ec2.DescribeSpotPriceHistoryInput{InstanceTypes: []types.InstanceType{"m5.large"}, AvailabilityZone: new(zoneB)}))
	want(t, "price", machine.PricePerHour, must(strconv.ParseFloat(*quoted.SpotPriceHistory[0].SpotPrice, 64)))
}

func TestFleetFollowsItsStrategy(t *testing.T) {
	w := newWorld(t)
	in := w.fleetInput("on-demand", 2, "m5.xlarge/a c5.large/a m5.large/a")
	w.wantFleet(in, "c5.large/a", "c5.large/a")

	in.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: "prioritized"}
	in.LaunchTemplateConfigs[0].Overrides[0].Priority = new(0.25)
	in.LaunchTemplateConfigs[0].Overrides[2].Priority = new(0.125)
	w.wantFleet(in, "m5.large/a", "m5.large/a")

	// Zone a now has the fewest addresses left.
	in = w.fleetInput("on-demand", 1, "m5.large/a m5.large/b m5.large/c")
	w.wantFleet(in, "m5.large/b")
	w.wantFleet(in, "m5.large/c")
}

func TestFleetMovesOnWhenASubnetRunsOut(t *testing.T) {
	w := newWorld(t)
	w.subnets[zoneA] = w.seed(awssim.Resources{Subnets: []awssim.Subnet{{Zone: zoneA, FreeIPs: 2}}}).Subnets[0].ID
	in := w.fleetInput("on-demand", 3, "c5.large/a m5.large/b")
	out := w.wantFleet(in, "c5.large/a", "c5.large/a", "m5.large/b", "c5.large/a InsufficientFreeAddressesInSubnet")

	w.terminate(out.Instances[0].InstanceIds[0])
	subnet := must(w.ec2.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{SubnetIds: []string{w.subnets[zoneA]}})).Subnets[0]
	want(t, "free addresses", *subnet.AvailableIpAddressCount, 1)
}

func TestTemplateContentsAreCheckedAtLaunch(t *testing.T) {
	w := newWorld(t)
	type ebs = types.LaunchTemplateEbsBlockDeviceRequest
	for _, tc := range []struct {
		pool, code string
		edit       func(*templateData)
	}{
		{"m6g.large/a", "InvalidParameterValue", func(*templateData) {}},
		{"m99.large/a", "InvalidParameterValue", func(*templateData) {}},
		{"m5.large/a", "InvalidAMIID.NotFound", func(d *templateData) { d.ImageId = new("ami-0123456789abcdef0") }},
		{"m5.large/a", "InvalidAMIID.Malformed", func(d *templateData) { d.ImageId = new("ami-123") }},
		{"m5.large/a", "InvalidGroup.NotFound", func(d *templateData) { d.NetworkInterfaces[0].Groups = []string{"sg-01234567"} }},
		{"m5.large/a", "InvalidParameterValue", func(d *templateData) { d.IamInstanceProfile.Name = new("absent") }},
		{"m5.large/a", "InvalidParameterValue", func(d *templateData) { d.NetworkInterfaces[0].Ipv6AddressCount = aws.Int32(1) }},
		{"m5.large/a", "InvalidParameterCombination", withEFA},
		{"m5.large/a", "InvalidParameterCombination", func(d *templateData) {
			d.CpuOptions = &types.LaunchTemplateCpuOptionsRequest{NestedVirtualization: "enabled"}
		}},
		{"m5.large/a", "InvalidBlockDeviceMapping", withDisk("/dev/xvda", ebs{VolumeSize: aws.Int32(10)})},
		{"m5.large/a", "InvalidBlockDeviceMapping", withDisk("/dev/xvdb", ebs{VolumeType: "gp3"})},
		{"m5.large/a", "InvalidParameterCombination", withDisk("/dev/xvda", ebs{VolumeType: "io1"})},
		{"m5.large/a", "UnauthorizedOperation", func(d *templateData) { d.TagSpecifications = nil }},
	} {
		w.wantFleet(w.fleetInput("on-demand", 1, tc.pool, tc.edit), tc.pool+" "+tc.code)
	}
	want(t, "instances", len(w.sim.Instances()), 0)
}

func TestFleetRequestsThatAreRefusedWhole(t *testing.T) {
	w := newWorld(t)
	send := func(in *ec2.CreateFleetInput) error { return failure(w.ec2.CreateFleet(t.Context(), in)) }

	in := w.fleetInput("on-demand", 1, "m5.large/a")
	in.LaunchTemplateConfigs[0].LaunchTemplateSpecification.LaunchTemplateName = new("absent")
	wantCode(t, send(in), "InvalidLaunchTemplateName.NotFoundException")

	in = w.fleetInput("on-demand", 1, "m5.large/a")
	in.Type = types.FleetTypeMaintain
	wantCode(t, send(in), "InvalidParameterValue", "Type")

	big := func(overrides int) *ec2.CreateFleetInput {
		in := w.fleetInput("spot", 1, strings.Repeat("m5zn.12xlarge/a ", overrides))
		for i := range overrides {
			override := &in.LaunchTemplateConfigs[0].Overrides[i]
			override.ImageId, override.Priority = &w.ami, new(1.2345)
		}
		in.DryRun = new(true)
		return in
	}
	wantCode(t, send(big(60*7)), "DryRunOperation")
	wantCode(t, send(big(100*6)), "InvalidInput")
	want(t, "instances", len(w.sim.Instances()), 0)
}

func TestClientTokenReplaysTheFirstReply(t *testing.T) {
	w := newWorld(t)
	in := w.fleetInput("on-demand", 1, "m5.large/a")
	in.ClientToken = new("once")
	first, second := must(w.ec2.CreateFleet(t.Context(), in)), must(w.ec2.CreateFleet(t.Context(), in))
	want(t, "ids", second.Instances[0].InstanceIds, first.Instances[0].InstanceIds)
	want(t, "instances", len(w.sim.Instances()), 1)

	*in.TargetCapacitySpecification.TotalTargetCapacity = 2
	wantCode(t, failure(w.ec2.CreateFleet(t.Context(), in)), "IdempotentParameterMismatch")
	in.ClientToken = new(strings.Repeat("x", 65))
	wantCode(t, failure(w.ec2.CreateFleet(t.Context(), in)), "InvalidParameterValue", "64")
}

func TestLaunchTemplates(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	create := func(name string, userDataBytes int) error {
		return failure(w.ec2.CreateLaunchTemplate(ctx, w.templateInput(name, func(d *templateData) {
			d.UserData = new(base64.StdEncoding.EncodeToString(make([]byte, userDataBytes)))
		})))
	}
	byName := &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{"a.b/c"}}

	wantCode(t, create("a.b/c", 16385), "InvalidUserData.Malformed", "User data is limited to")
	wantCode(t, create("a b", 1), "InvalidLaunchTemplateName.MalformedException")
	want(t, "error at the limit", create("a.b/c", 16384), nil)
	wantCode(t, create("a.b/c", 1), "InvalidLaunchTemplateName.AlreadyExistsException")

	found := must(w.ec2.DescribeLaunchTemplates(ctx, byName)).LaunchTemplates[0]
	want(t, "tags", tagMap(found.Tags), ownerTags)
	must(w.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: found.LaunchTemplateId}))
	wantCode(t, failure(w.ec2.DescribeLaunchTemplates(ctx, byName)), "InvalidLaunchTemplateName.NotFoundException")
}

func (w *world) runInput(minCount, maxCount int32) *ec2.RunInstancesInput {
	return &ec2.RunInstancesInput{ImageId: &w.ami, InstanceType: "t3.nano", SubnetId: new(w.subnets[zoneA]), MinCount: &minCount, MaxCount: &maxCount}
}

func TestRunInstancesLaunchesAtLeastTheMinimumOrNothing(t *testing.T) {
	w := newWorld(t)
	w.subnets[zoneA] = w.seed(awssim.Resources{Subnets: []awssim.Subnet{{Zone: zoneA, FreeIPs: 3}}}).Subnets[0].ID
	wantCode(t, failure(w.admin.RunInstances(t.Context(), w.runInput(4, 5))), "InsufficientFreeAddressesInSubnet")
	want(t, "instances", len(w.sim.Instances()), 0)
	want(t, "volumes", len(must(w.admin.DescribeVolumes(t.Context(), &ec2.DescribeVolumesInput{})).Volumes), 0)

	want(t, "launched", len(must(w.admin.RunInstances(t.Context(), w.runInput(2, 5))).Instances), 3)
	want(t, "join failure", w.sim.Instances()[0].JoinFailure, "the instance has no IAM role to authenticate with")
}

func TestEFAInterfaces(t *testing.T) {
	w := newWorld(t)
	interfaces := w.instance(w.launch("on-demand", "c5n.18xlarge/a", withEFA)).NetworkInterfaces
	want(t, "types", []string{*interfaces[0].InterfaceType, *interfaces[1].InterfaceType}, []string{"interface", "efa-only"})
	want(t, "the EFA's address", interfaces[1].PrivateIpAddress, nil)
	want(t, "EFAs", w.sim.Instances()[0].EFAs, 1)
}

func TestIPv6AndLocalZoneProfiles(t *testing.T) {
	w := newWorld(t, func(o *awssim.Options) { o.ServiceCIDR, o.LocalZone = "fd00:10::/108", true })
	got := w.instance(w.launch("on-demand", "c5d.2xlarge/-bos-1a", func(d *templateData) {
		d.NetworkInterfaces[0].PrimaryIpv6, d.NetworkInterfaces[0].Ipv6AddressCount = new(true), aws.Int32(1)
	}))
	address := got.NetworkInterfaces[0].Ipv6Addresses[0]
	want(t, "primary", *address.IsPrimaryIpv6, true)
	want(t, "address", w.sim.Instances()[0].IPv6.String(), *address.Ipv6Address)

	zones := must(w.admin.DescribeAvailabilityZones(t.Context(), &ec2.DescribeAvailabilityZonesInput{Filters: filters("zone-type", "local-zone")}))
	want(t, "zone", *zones.AvailabilityZones[0].ZoneName, *got.Placement.AvailabilityZone)
	w.wantFleet(w.fleetInput("on-demand", 1, "m6a.large/-bos-1a"), "m6a.large/-bos-1a Unsupported")
}

func TestSubnetAttributesApplyToLaterLaunches(t *testing.T) {
	w := newWorld(t)
	want(t, "public address", w.instance(w.launch("on-demand", "m5.large/a")).PublicIpAddress, nil)
	subnet := new(w.subnets[zoneA])
	must(w.admin.ModifySubnetAttribute(t.Context(), &ec2.ModifySubnetAttributeInput{SubnetId: subnet, PrivateDnsHostnameTypeOnLaunch: "resource-name"}))
	must(w.admin.ModifySubnetAttribute(t.Context(), &ec2.ModifySubnetAttributeInput{SubnetId: subnet, MapPublicIpOnLaunch: &types.AttributeBooleanValue{Value: new(true)}}))
	got := w.instance(w.launch("on-demand", "m5.large/a"))
	want(t, "name", *got.PrivateDnsName, *got.InstanceId+".ec2.internal")
	want(t, "has a public address", got.PublicIpAddress != nil, true)
}
