package awssim

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"
)

var (
	instanceKind = kind{
		resourceType: "instance", idPrefix: "i-",
		notFound: "InvalidInstanceID.NotFound", malformed: "InvalidInstanceID.Malformed", minPage: 5, maxPage: 1000,
	}
	spotRequestKind = kind{
		resourceType: "spot-instances-request", idPrefix: "sir-",
		notFound: "InvalidSpotInstanceRequestID.NotFound", minPage: 5, maxPage: 1000,
	}
)

type instance struct {
	tagged
	InstanceID                       string        `filter:"instance-id"`
	InstanceType                     string        `filter:"instance-type"`
	InstanceState                    instanceState `filter:"instance-state-"`
	InstanceLifecycle                string        `filter:"instance-lifecycle"`
	ImageID                          string        `filter:"image-id"`
	Architecture                     string        `filter:"architecture"`
	Platform                         string        `filter:"platform"`
	ClientToken                      string        `filter:"client-token"`
	AmiLaunchIndex                   int           `filter:"launch-index"`
	LaunchTime                       time.Time
	Placement                        placement `filter:""`
	VPCID                            string    `filter:"vpc-id"`
	SubnetID                         string    `filter:"subnet-id"`
	PrivateDNSName                   string    `filter:"private-dns-name"`
	PrivateIPAddress                 string    `filter:"private-ip-address"`
	IPAddress                        string    `filter:"ip-address"`
	IPv6Address                      string    `filter:"ipv6-address"`
	PrivateDNSNameOptions            dnsNameOptions
	GroupSet                         []groupReference     `filter:"instance."`
	NetworkInterfaceSet              []*attachedInterface `filter:"network-interface."`
	RootDeviceName                   string
	RootDeviceType                   string
	BlockDeviceMapping               []instanceDisk
	IamInstanceProfile               *profileReference `filter:"iam-instance-profile."`
	SpotInstanceRequestID            string            `filter:"spot-instance-request-id"`
	CapacityReservationID            string            `filter:"capacity-reservation-id"`
	CapacityReservationSpecification reservationSpec
	MetadataOptions                  appliedMetadataOptions
	Monitoring                       struct{ State string }
	EnclaveOptions                   toggle
	CPUOptions                       cpuOptions

	// facts holds the parts of an Instance that never change.
	facts   Instance
	number  int
	batchID string
	// visible is when calls other than the launch start to know the instance.
	visible   time.Time
	subnet    *subnet
	addresses []addressRun
	// crashed and retirement are zero unless that has happened or been announced.
	crashed, retirement time.Time
	// doomed instances have had their two-minute warning.
	doomed bool
}

type instanceState struct {
	Code int   `filter:"code"`
	Name State `filter:"name"`
}

var stateCodes = map[State]int{Pending: 0, Running: 16, ShuttingDown: 32, Terminated: 48, Stopping: 64, Stopped: 80}

type placement struct {
	placementSpec
	AvailabilityZoneID string `filter:"availability-zone-id"`
}

type profileReference struct {
	ARN string `filter:"arn"`
	ID  string `filter:"id"`
}

type appliedMetadataOptions struct {
	metadataOptions
	State string
}

type cpuOptions struct {
	CoreCount, ThreadsPerCore *int32
	NestedVirtualization      string
}

// A batch is what EC2 calls a reservation: the instances of one launch.
type batch struct {
	ReservationID string
	OwnerID       string
	InstancesSet  []*instance
}

func (inst *instance) state() State { return inst.InstanceState.Name }

// newInstance makes a pending instance, which waits for boot.
func (s *Simulator) newInstance(l *launch) (*instance, error) {
	cpu := l.machine.VCpuInfo
	inst := &instance{
		tagged:                           tagged{mergeTags(l.tags[instanceKind.resourceType], l.systemTags())},
		InstanceID:                       s.newID(instanceKind.idPrefix),
		InstanceType:                     l.InstanceType,
		InstanceState:                    instanceState{stateCodes[Pending], Pending},
		InstanceLifecycle:                l.market(),
		ImageID:                          l.ImageID,
		Architecture:                     l.image.Architecture,
		Platform:                         l.image.Platform,
		LaunchTime:                       s.now,
		Placement:                        s.place(l),
		VPCID:                            s.vpcID,
		SubnetID:                         l.subnet.SubnetID,
		PrivateDNSNameOptions:            l.subnet.PrivateDNSNameOptionsOnLaunch,
		RootDeviceName:                   l.image.RootDeviceName,
		RootDeviceType:                   l.image.RootDeviceType,
		CapacityReservationSpecification: l.CapacityReservationSpecification,
		MetadataOptions:                  appliedMetadataOptions{l.MetadataOptions.withDefaults(), "applied"},
		EnclaveOptions:                   l.EnclaveOptions,
		CPUOptions:                       cpuOptions{cpu.DefaultCores, cpu.DefaultThreadsPerCore, l.CPUOptions.NestedVirtualization},
		number:                           s.serial,
		visible:                          s.now.Add(s.hiddenFor(l)),
		subnet:                           l.subnet,
	}
	if err := s.attachInterfaces(inst, l); err != nil {
		s.releaseResources(inst)
		return nil, err
	}
	inst.Monitoring.State = disabled
	if l.Monitoring.Enabled {
		inst.Monitoring.State = enabled
	}
	if l.profile != nil {
		inst.IamInstanceProfile = &profileReference{l.profile.ARN, l.profile.InstanceProfileID}
	}
	if l.market() == Spot {
		s.addSpotRequest(inst, l)
	}
	inst.facts = s.factsOf(inst, l)
	s.attachVolumes(inst, l)
	s.occupyReservation(inst, l)
	s.instances[inst.InstanceID] = inst
	return inst, nil
}

func (l *launch) systemTags() tags {
	system := tags{}
	if l.fleetID != "" {
		system["aws:ec2:fleet-id"] = l.fleetID
	}
	if l.template != nil {
		system["aws:ec2launchtemplate:id"], system["aws:ec2launchtemplate:version"] = l.template.LaunchTemplateID, "1"
	}
	return system
}

func (s *Simulator) factsOf(inst *instance, l *launch) Instance {
	// An address that the instance lacks is to be the zero Addr.
	address := func(text string) netip.Addr {
		parsed, _ := netip.ParseAddr(text)
		return parsed
	}
	facts := Instance{
		ID:             inst.InstanceID,
		Type:           l.InstanceType,
		Info:           &l.machine.InstanceTypeInfo,
		Zone:           l.subnet.AvailabilityZone,
		ZoneID:         l.subnet.AvailabilityZoneID,
		PricePerHour:   s.price(l.InstanceType, l.subnet.AvailabilityZone, l.market()),
		LaunchTime:     s.now,
		PrivateDNSName: inst.PrivateDNSName,
		PrivateIP:      address(inst.PrivateIPAddress),
		IPv6:           address(inst.IPv6Address),
		PublicIP:       address(inst.IPAddress),
		Image:          l.image.export(),
		UserData:       l.userData,
		JoinFailure:    s.joinFailure(l),
	}
	for _, eni := range inst.NetworkInterfaceSet {
		if strings.HasPrefix(eni.InterfaceType, "efa") {
			facts.EFAs++
		}
	}
	return facts
}

func (s *Simulator) joinFailure(l *launch) string {
	switch {
	case l.profile == nil || len(l.profile.Roles) == 0:
		return "the instance has no IAM role to authenticate with"
	case !s.accessEntries[l.profile.Roles[0].ARN]:
		return "the cluster has no access entry for the role " + l.profile.Roles[0].RoleName
	case s.strike(NeverJoin, l.coveredBy) != nil:
		return "the fault " + string(NeverJoin) + " was injected"
	default:
		return ""
	}
}

func (inst *instance) capacityType() string {
	switch {
	case inst.InstanceLifecycle == Spot:
		return Spot
	case inst.CapacityReservationID != "":
		return Reserved
	default:
		return OnDemand
	}
}

func (inst *instance) export() Instance {
	snapshot := inst.facts
	snapshot.State = inst.state()
	snapshot.CapacityType = inst.capacityType()
	snapshot.Tags = maps.Clone(inst.Tags)
	snapshot.Crashed = !inst.crashed.IsZero()
	return snapshot
}

// instancesWhere lists instances from the oldest to the newest.
func (s *Simulator) instancesWhere(matches func(*instance) bool) []*instance {
	return slices.SortedFunc(maps.Values(subset(s.instances, matches)), func(a, b *instance) int { return cmp.Compare(a.number, b.number) })
}

// visibleInstances returns those of the instances, or of all if none is named,
// that EC2's API admits to.
func (s *Simulator) visibleInstances(ids ...string) map[string]*instance {
	candidates := s.instances
	if len(ids) > 0 {
		candidates = make(map[string]*instance, len(ids))
		for _, id := range ids {
			candidates[id] = s.instances[id]
		}
	}
	return subset(candidates, func(inst *instance) bool { return inst != nil && !s.now.Before(inst.visible) })
}

type describeInstancesInput struct {
	listing
	IDs []string `wire:"InstanceId"`
}

type describeInstancesOutput struct {
	ReservationSet []*batch
	NextToken      string
}

func (s *Simulator) describeInstances(in *describeInstancesInput) (*describeInstancesOutput, error) {
	found, next, err := describe(instanceKind, s.visibleInstances(in.IDs...), in.IDs, in.listing)
	out := &describeInstancesOutput{NextToken: next}
	batches := map[string]*batch{}
	for _, inst := range found {
		if batches[inst.batchID] == nil {
			batches[inst.batchID] = &batch{ReservationID: inst.batchID, OwnerID: AccountID}
			out.ReservationSet = append(out.ReservationSet, batches[inst.batchID])
		}
		batches[inst.batchID].InstancesSet = append(batches[inst.batchID].InstancesSet, inst)
	}
	return out, err
}

type describeAttributeInput struct {
	InstanceID string `required:"true"`
	Attribute  string `enum:"userData" required:"true"`
}

type describeAttributeOutput struct {
	InstanceID string
	UserData   struct{ Value string }
}

func (s *Simulator) describeInstanceAttribute(in *describeAttributeInput) (*describeAttributeOutput, error) {
	inst, err := find(instanceKind, s.visibleInstances(in.InstanceID), in.InstanceID)
	if err != nil {
		return nil, err
	}
	out := &describeAttributeOutput{InstanceID: inst.InstanceID}
	out.UserData.Value = base64.StdEncoding.EncodeToString(inst.facts.UserData)
	return out, nil
}

type spotRequest struct {
	tagged
	SpotInstanceRequestID    string `filter:"spot-instance-request-id"`
	InstanceID               string `filter:"instance-id"`
	State                    string `filter:"state"`
	Type                     string `filter:"type"`
	LaunchedAvailabilityZone string `filter:"launched-availability-zone"`
	ProductDescription       string `filter:"product-description"`
	CreateTime               time.Time
}

func (s *Simulator) addSpotRequest(inst *instance, l *launch) {
	inst.SpotInstanceRequestID = s.newID(spotRequestKind.idPrefix)
	s.spotRequests[inst.SpotInstanceRequestID] = &spotRequest{
		tagged:                   tagged{mergeTags(l.tags[spotRequestKind.resourceType])},
		SpotInstanceRequestID:    inst.SpotInstanceRequestID,
		InstanceID:               inst.InstanceID,
		State:                    active,
		Type:                     "one-time",
		LaunchedAvailabilityZone: l.subnet.AvailabilityZone,
		ProductDescription:       linux,
		CreateTime:               s.now,
	}
}

type describeSpotRequestsInput struct {
	listing
	IDs []string `wire:"SpotInstanceRequestId"`
}

type describeSpotRequestsOutput struct {
	SpotInstanceRequestSet []*spotRequest
	NextToken              string
}

func (s *Simulator) describeSpotRequests(in *describeSpotRequestsInput) (*describeSpotRequestsOutput, error) {
	found, next, err := describe(spotRequestKind, s.spotRequests, in.IDs, in.listing)
	return &describeSpotRequestsOutput{found, next}, err
}
