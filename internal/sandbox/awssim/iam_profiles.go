package awssim

import (
	"cmp"
	"strings"
	"time"
)

const (
	maxProfileName = 128
	maxProfiles    = 1000
)

type instanceProfile struct {
	Path                string
	InstanceProfileName string
	InstanceProfileID   string
	ARN                 string
	CreateDate          time.Time
	// Roles holds at most one.
	Roles []*role
	Tags  tags

	visibleToEC2 time.Time
}

func (s *Simulator) addProfile(path, name string, given tags) (*instanceProfile, error) {
	if err := checkIAMName(name, maxProfileName, path); err != nil {
		return nil, err
	}
	if s.profiles[iamKey(name)] != nil {
		return nil, entityExists.errorf("Instance Profile %s already exists.", name)
	}
	if len(s.profiles) >= maxProfiles {
		return nil, limitExceeded.errorf("Cannot exceed quota for InstanceProfilesPerAccount: %d", maxProfiles)
	}
	profile := &instanceProfile{
		Path:                path,
		InstanceProfileName: name,
		InstanceProfileID:   s.newIAMID("AIPA"),
		ARN:                 iamARN("instance-profile", path, name),
		CreateDate:          s.now,
		Tags:                given,
	}
	s.profiles[iamKey(name)] = profile
	return profile, nil
}

func (s *Simulator) addProfileWithRole(name, roleName string) error {
	r, err := s.findRole(roleName)
	if err != nil {
		return err
	}
	profile, err := s.addProfile("/", name, nil)
	if err != nil {
		return err
	}
	profile.Roles = []*role{r}
	return nil
}

// permitProfile finds a profile that the call may act on.
func (s *Simulator) permitProfile(c *call, name string, requestTags tags) (*instanceProfile, error) {
	profile := s.profiles[iamKey(name)]
	if profile == nil {
		return nil, noSuchEntity.errorf("Instance Profile %s cannot be found.", name)
	}
	return profile, s.permit(c, access{resource: profile.ARN, resourceTags: profile.Tags, requestTags: requestTags})
}

type profileInput struct {
	InstanceProfileName string `required:"true"`
}

type profileOutput struct{ InstanceProfile *instanceProfile }

type createProfileInput struct {
	profileInput
	Path string
	Tags []tag
}

func (s *Simulator) createProfile(c *call, in *createProfileInput) (*profileOutput, error) {
	path := cmp.Or(in.Path, "/")
	given, err := parseIAMTags(in.Tags)
	if err != nil {
		return nil, err
	}
	if err := s.permit(c, access{resource: iamARN("instance-profile", path, in.InstanceProfileName), requestTags: given}); err != nil {
		return nil, err
	}
	profile, err := s.addProfile(path, in.InstanceProfileName, given)
	if err != nil {
		return nil, err
	}
	profile.visibleToEC2 = s.now.Add(s.opts.Delays.ProfileVisibility)
	return &profileOutput{profile}, nil
}

func (s *Simulator) getProfile(c *call, in *profileInput) (*profileOutput, error) {
	profile, err := s.permitProfile(c, in.InstanceProfileName, nil)
	return &profileOutput{profile}, err
}

func (s *Simulator) deleteProfile(c *call, in *profileInput) (nothing, error) {
	profile, err := s.permitProfile(c, in.InstanceProfileName, nil)
	if err != nil {
		return nothing{}, err
	}
	if len(profile.Roles) > 0 {
		return nothing{}, deleteConflict.errorf("Cannot delete entity, must remove roles from instance profile first.")
	}
	delete(s.profiles, iamKey(in.InstanceProfileName))
	return nothing{}, nil
}

type tagProfileInput struct {
	profileInput
	Tags []tag `required:"true"`
}

func (s *Simulator) tagProfile(c *call, in *tagProfileInput) (nothing, error) {
	given, err := parseIAMTags(in.Tags)
	if err != nil {
		return nothing{}, err
	}
	profile, err := s.permitProfile(c, in.InstanceProfileName, given)
	if err != nil {
		return nothing{}, err
	}
	merged := mergeTags(profile.Tags, given)
	if merged.overLimit() {
		return nothing{}, errTooManyIAMTags
	}
	profile.Tags = merged
	return nothing{}, nil
}

type profileRoleInput struct {
	profileInput
	roleInput
}

func (s *Simulator) addRoleToProfile(c *call, in *profileRoleInput) (nothing, error) {
	profile, err := s.permitProfile(c, in.InstanceProfileName, nil)
	if err != nil {
		return nothing{}, err
	}
	r, err := s.findRole(in.RoleName)
	if err != nil {
		return nothing{}, err
	}
	if err := s.permit(c, passing(r.ARN)); err != nil {
		return nothing{}, err
	}
	if len(profile.Roles) > 0 {
		return nothing{}, limitExceeded.errorf("Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1")
	}
	profile.Roles = []*role{r}
	return nothing{}, nil
}

func (s *Simulator) removeRoleFromProfile(c *call, in *profileRoleInput) (nothing, error) {
	profile, err := s.permitProfile(c, in.InstanceProfileName, nil)
	if err != nil {
		return nothing{}, err
	}
	if len(profile.Roles) == 0 || iamKey(profile.Roles[0].RoleName) != iamKey(in.RoleName) {
		return nothing{}, noSuchEntity.errorf("The role with name %s cannot be found in the instance profile.", in.RoleName)
	}
	profile.Roles = nil
	return nothing{}, nil
}

type listProfilesInput struct {
	PathPrefix string
	Marker     string
	MaxItems   int `range:"1,1000"`
}

type listProfilesOutput struct {
	InstanceProfiles []instanceProfile
	IsTruncated      bool
	Marker           string
}

func (s *Simulator) listProfiles(in *listProfilesInput) (*listProfilesOutput, error) {
	const defaultPage = 100
	underPrefix := func(p *instanceProfile) bool { return strings.HasPrefix(p.Path, in.PathPrefix) }
	found, next, err := page(s.profiles, underPrefix, cmp.Or(in.MaxItems, defaultPage), in.Marker, queryCodes.invalidParameter)
	out := &listProfilesOutput{IsTruncated: next != "", Marker: next}
	for _, profile := range found {
		untagged := *profile
		untagged.Tags = nil
		out.InstanceProfiles = append(out.InstanceProfiles, untagged)
	}
	return out, err
}
