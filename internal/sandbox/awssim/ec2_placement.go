package awssim

import (
	"cmp"
	"slices"
)

var placementGroupKind = kind{resourceType: "placement-group", idPrefix: "pg-", notFound: "InvalidPlacementGroup.Unknown"}

const (
	clusterStrategy   = "cluster"
	spreadStrategy    = "spread"
	partitionStrategy = "partition"

	maxPartitions    = 7
	maxSpreadPerZone = 7
)

type placementGroup struct {
	tagged
	GroupID        string
	GroupName      string `filter:"group-name"`
	GroupARN       string `filter:"group-arn"`
	State          string `filter:"state"`
	Strategy       string `filter:"strategy"`
	SpreadLevel    string `filter:"spread-level"`
	PartitionCount *int
}

func (s *Simulator) placementGroupNamed(name string) (*placementGroup, error) {
	if group := findFunc(s.placementGroups, func(g *placementGroup) bool { return g.GroupName == name }); group != nil {
		return group, nil
	}
	return nil, badRequest(placementGroupKind.notFound).errorf("The Placement Group '%s' is unknown.", name)
}

func (s *Simulator) addPlacementGroup(seed *PlacementGroup) error {
	if _, err := s.placementGroupNamed(seed.Name); err == nil {
		return badRequest("InvalidPlacementGroup.Duplicate").errorf("The placement group '%s' already exists.", seed.Name)
	}
	group := &placementGroup{
		tagged:    tagged{tags{}},
		GroupName: seed.Name,
		GroupARN:  ec2ARN(placementGroupKind.resourceType, seed.Name),
		State:     available,
		Strategy:  seed.Strategy,
	}
	switch {
	case seed.Name == "":
		return missingParameter.errorf("A placement group needs a name.")
	case seed.Strategy == partitionStrategy && seed.Partitions >= 0 && seed.Partitions <= maxPartitions:
		group.PartitionCount = new(cmp.Or(seed.Partitions, 2))
	case seed.Partitions != 0:
		return invalidValue.errorf("Only a partition placement group has partitions, and at most %d.", maxPartitions)
	case seed.Strategy == spreadStrategy:
		group.SpreadLevel = "rack"
	case seed.Strategy != clusterStrategy:
		return invalidValue.errorf("The strategy '%s' is not cluster, spread or partition.", seed.Strategy)
	}
	if err := claimID(s, placementGroupKind, s.placementGroups, &seed.ID); err != nil {
		return err
	}
	group.GroupID = seed.ID
	s.placementGroups[seed.ID] = group
	return nil
}

func (s *Simulator) members(group *placementGroup) []*instance {
	return s.instancesWhere(func(inst *instance) bool {
		return inst.Placement.GroupID == group.GroupID && inst.state() != Terminated
	})
}

func (s *Simulator) resolvePlacement(l *launch) (err error) {
	switch spec := l.Placement; {
	case spec.GroupID != "":
		l.placementGroup, err = find(placementGroupKind, s.placementGroups, spec.GroupID)
	case spec.GroupName != "":
		l.placementGroup, err = s.placementGroupNamed(spec.GroupName)
	}
	if err != nil {
		return err
	}
	number, group := l.Placement.PartitionNumber, l.placementGroup
	if number != nil && (group == nil || group.PartitionCount == nil || *number > *group.PartitionCount) {
		return invalidValue.errorf("The placement group has no partition %d.", *number)
	}
	return nil
}

func (s *Simulator) checkPlacement(l *launch) error {
	group := l.placementGroup
	if group == nil {
		return nil
	}
	var here, elsewhere int
	for _, member := range s.members(group) {
		if member.Placement.AvailabilityZone == l.subnet.AvailabilityZone {
			here++
		} else {
			elsewhere++
		}
	}
	switch {
	case group.Strategy == spreadStrategy && here >= maxSpreadPerZone:
		return badRequest("UnfulfillableCapacity").errorf("You've reached the limit of instances in this spread placement group. " +
			"A spread placement group can have up to seven instances per Availability Zone.")
	case group.Strategy == clusterStrategy && elsewhere > 0:
		return soldOut.errorf("The cluster placement group '%s' is in another Availability Zone.", group.GroupName)
	default:
		return nil
	}
}

// place picks the emptiest partition for a launch that names none.
func (s *Simulator) place(l *launch) placement {
	p := placement{l.Placement, l.subnet.AvailabilityZoneID}
	p.AvailabilityZone, p.Tenancy = l.subnet.AvailabilityZone, cmp.Or(p.Tenancy, "default")
	group := l.placementGroup
	if group == nil {
		return p
	}
	p.GroupID, p.GroupName = group.GroupID, group.GroupName
	if group.PartitionCount != nil && p.PartitionNumber == nil {
		sizes := make([]int, *group.PartitionCount)
		for _, member := range s.members(group) {
			sizes[*member.Placement.PartitionNumber-1]++
		}
		p.PartitionNumber = new(1 + slices.Index(sizes, slices.Min(sizes)))
	}
	return p
}

type describePlacementGroupsInput struct {
	IDs     []string `wire:"GroupId"`
	Names   []string `wire:"GroupName"`
	Filters []filter `wire:"Filter"`
}

type describePlacementGroupsOutput struct{ PlacementGroupSet []*placementGroup }

func (s *Simulator) describePlacementGroups(in *describePlacementGroupsInput) (*describePlacementGroupsOutput, error) {
	for _, name := range in.Names {
		group, err := s.placementGroupNamed(name)
		if err != nil {
			return nil, err
		}
		in.IDs = append(in.IDs, group.GroupID)
	}
	found, _, err := describe(placementGroupKind, s.placementGroups, in.IDs, listing{Filters: in.Filters})
	return &describePlacementGroupsOutput{found}, err
}

type createPlacementGroupInput struct {
	GroupName         string `required:"true"`
	Strategy          string `required:"true"`
	PartitionCount    int
	SpreadLevel       string             `enum:"rack"`
	TagSpecifications []tagSpecification `wire:"TagSpecification"`
}

type createPlacementGroupOutput struct{ PlacementGroup *placementGroup }

func (s *Simulator) createPlacementGroup(in *createPlacementGroupInput) (*createPlacementGroupOutput, error) {
	given, err := tagsForNew(placementGroupKind, in.TagSpecifications)
	if err != nil {
		return nil, err
	}
	seed := PlacementGroup{Name: in.GroupName, Strategy: in.Strategy, Partitions: in.PartitionCount}
	if err := s.addPlacementGroup(&seed); err != nil {
		return nil, err
	}
	s.placementGroups[seed.ID].Tags = given
	return &createPlacementGroupOutput{s.placementGroups[seed.ID]}, nil
}

type deletePlacementGroupInput struct {
	GroupName string `required:"true"`
}

func (s *Simulator) deletePlacementGroup(in *deletePlacementGroupInput) (*acknowledgement, error) {
	group, err := s.placementGroupNamed(in.GroupName)
	if err != nil {
		return nil, err
	}
	if len(s.members(group)) > 0 {
		return nil, badRequest("InvalidPlacementGroup.InUse").errorf("The placement group '%s' is in use and may not be deleted.", in.GroupName)
	}
	delete(s.placementGroups, group.GroupID)
	return acknowledged, nil
}
