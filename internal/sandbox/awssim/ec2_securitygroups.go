package awssim

import (
	"cmp"
	"slices"
)

var securityGroupKind = kind{
	resourceType: "security-group", idPrefix: "sg-",
	notFound: "InvalidGroup.NotFound", malformed: "InvalidGroupId.Malformed", minPage: 5, maxPage: 1000,
}

type groupReference struct {
	GroupID   string `filter:"group-id"`
	GroupName string `filter:"group-name"`
}

type securityGroup struct {
	groupReference
	tagged
	GroupDescription string `filter:"description"`
	OwnerID          string `filter:"owner-id"`
	VPCID            string `filter:"vpc-id"`
	SecurityGroupARN string
}

const defaultSecurityGroup = "default"

func (s *Simulator) securityGroupNamed(name string) *securityGroup {
	return findFunc(s.securityGroups, func(g *securityGroup) bool { return g.GroupName == name })
}

func (s *Simulator) addSecurityGroup(seed *SecurityGroup) error {
	if err := claimID(s, securityGroupKind, s.securityGroups, &seed.ID); err != nil {
		return err
	}
	seed.Name = cmp.Or(seed.Name, "group-"+seed.ID)
	if s.securityGroupNamed(seed.Name) != nil {
		return badRequest("InvalidGroup.Duplicate").errorf("The security group '%s' already exists for VPC '%s'", seed.Name, s.vpcID)
	}
	s.securityGroups[seed.ID] = &securityGroup{
		groupReference:   groupReference{seed.ID, seed.Name},
		tagged:           tagged{mergeTags(seed.Tags)},
		GroupDescription: seed.Name,
		OwnerID:          AccountID,
		VPCID:            s.vpcID,
		SecurityGroupARN: ec2ARN(securityGroupKind.resourceType, seed.ID),
	}
	return nil
}

type describeSecurityGroupsInput struct {
	listing
	IDs []string `wire:"GroupId"`
}

type describeSecurityGroupsOutput struct {
	SecurityGroupInfo []*securityGroup
	NextToken         string
}

func (s *Simulator) describeSecurityGroups(in *describeSecurityGroupsInput) (*describeSecurityGroupsOutput, error) {
	found, next, err := describe(securityGroupKind, s.securityGroups, in.IDs, in.listing)
	return &describeSecurityGroupsOutput{found, next}, err
}

type createSecurityGroupInput struct {
	GroupName         string             `required:"true"`
	GroupDescription  string             `required:"true"`
	VPCID             string             `required:"true"`
	TagSpecifications []tagSpecification `wire:"TagSpecification"`
}

type createSecurityGroupOutput struct {
	tagged
	GroupID          string
	SecurityGroupARN string
}

func (s *Simulator) createSecurityGroup(in *createSecurityGroupInput) (*createSecurityGroupOutput, error) {
	if in.VPCID != s.vpcID {
		return nil, kind{resourceType: "vpc", notFound: "InvalidVpcID.NotFound"}.missing(in.VPCID)
	}
	given, err := tagsForNew(securityGroupKind, in.TagSpecifications)
	if err != nil {
		return nil, err
	}
	seed := SecurityGroup{Name: in.GroupName, Tags: given}
	if err := s.addSecurityGroup(&seed); err != nil {
		return nil, err
	}
	group := s.securityGroups[seed.ID]
	group.GroupDescription = in.GroupDescription
	return &createSecurityGroupOutput{group.tagged, group.GroupID, group.SecurityGroupARN}, nil
}

type deleteSecurityGroupInput struct {
	GroupID string `required:"true"`
}

func (s *Simulator) deleteSecurityGroup(in *deleteSecurityGroupInput) (*acknowledgement, error) {
	group, err := find(securityGroupKind, s.securityGroups, in.GroupID)
	if err != nil {
		return nil, err
	}
	if group.GroupName == defaultSecurityGroup {
		return nil, badRequest("CannotDelete").errorf("The default security group cannot be deleted.")
	}
	if findFunc(s.interfaces, func(n *networkInterface) bool { return slices.Contains(n.GroupSet, group.groupReference) }) != nil {
		return nil, badRequest("DependencyViolation").errorf("resource %s has a dependent object", in.GroupID)
	}
	delete(s.securityGroups, in.GroupID)
	return acknowledged, nil
}
