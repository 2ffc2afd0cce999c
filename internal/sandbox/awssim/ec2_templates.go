package awssim

import (
	"encoding/base64"
	"regexp"
	"time"
)

var templateKind = kind{
	resourceType: "launch-template", idPrefix: "lt-",
	notFound: "InvalidLaunchTemplateId.NotFound", malformed: "InvalidLaunchTemplateId.Malformed", minPage: 1, maxPage: 200, defaultPage: 200,
}

const (
	maxTemplates = 5000
	maxUserData  = 16384
)

var templateName = regexp.MustCompile(`^[a-zA-Z0-9().\-/_]{3,128}$`)

// A launchTemplate has one version.
type launchTemplate struct {
	tagged
	LaunchTemplateID     string
	LaunchTemplateName   string `filter:"launch-template-name"`
	CreateTime           time.Time
	CreatedBy            string
	DefaultVersionNumber int
	LatestVersionNumber  int

	data launchData
}

type templateReference struct {
	LaunchTemplateID   string
	LaunchTemplateName string
}

type templateVersion struct {
	templateReference
	Version string
}

func (s *Simulator) templateNamed(name string) *launchTemplate {
	return findFunc(s.templates, func(t *launchTemplate) bool { return t.LaunchTemplateName == name })
}

func (s *Simulator) findTemplate(ref templateReference) (*launchTemplate, error) {
	switch {
	case (ref.LaunchTemplateID == "") == (ref.LaunchTemplateName == ""):
		return nil, invalidCombination.errorf("Exactly one of the launch template's ID and name must be given.")
	case ref.LaunchTemplateID != "":
		return find(templateKind, s.templates, ref.LaunchTemplateID)
	}
	if template := s.templateNamed(ref.LaunchTemplateName); template != nil {
		return template, nil
	}
	return nil, badRequest("InvalidLaunchTemplateName.NotFoundException").
		errorf("The specified launch template, with template name %s, does not exist.", ref.LaunchTemplateName)
}

func (s *Simulator) findTemplateVersion(ref templateVersion) (*launchTemplate, error) {
	template, err := s.findTemplate(ref.templateReference)
	if err != nil {
		return nil, err
	}
	switch ref.Version {
	case "", "1", "$Latest", "$Default":
		return template, nil
	default:
		return nil, badRequest("InvalidLaunchTemplateId.VersionNotFound").
			errorf("Could not find launch template version %s for launch template %s.", ref.Version, template.LaunchTemplateID)
	}
}

func (t *launchTemplate) access(action string) access {
	return access{action: "ec2:" + action, resource: ec2ARN(templateKind.resourceType, t.LaunchTemplateID), resourceTags: t.Tags}
}

func decodeUserData(encoded string) ([]byte, error) {
	malformed := badRequest("InvalidUserData.Malformed")
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, malformed.errorf("Invalid BASE64 encoding of user data.")
	}
	if len(decoded) > maxUserData {
		return nil, malformed.errorf("User data is limited to %d bytes.", maxUserData)
	}
	return decoded, nil
}

type createTemplateInput struct {
	ClientToken        string
	LaunchTemplateName string             `required:"true"`
	LaunchTemplateData launchData         `required:"true"`
	TagSpecifications  []tagSpecification `wire:"TagSpecification"`
}

type templateOutput struct{ LaunchTemplate *launchTemplate }

// createTemplate checks only the form of the contents. What they refer to is checked at launch.
func (s *Simulator) createTemplate(c *call, in *createTemplateInput) (*templateOutput, error) {
	if !templateName.MatchString(in.LaunchTemplateName) {
		return nil, badRequest("InvalidLaunchTemplateName.MalformedException").
			errorf("A launch template name must be between 3 and 128 characters, and may contain letters, numbers, and the following characters: - ( ) . / _.")
	}
	given, err := tagsForNew(templateKind, in.TagSpecifications)
	if err != nil {
		return nil, err
	}
	if _, err := parseTagSpecifications(in.LaunchTemplateData.TagSpecifications, launchedTypes...); err != nil {
		return nil, err
	}
	if err := s.permit(c, creating(c.action, templateKind.resourceType, given)...); err != nil {
		return nil, err
	}
	if _, err := decodeUserData(in.LaunchTemplateData.UserData); err != nil {
		return nil, err
	}
	if s.templateNamed(in.LaunchTemplateName) != nil {
		return nil, badRequest("InvalidLaunchTemplateName.AlreadyExistsException").errorf("Launch template name already in use.")
	}
	if len(s.templates) >= maxTemplates {
		return nil, badRequest("LaunchTemplateLimitExceeded").errorf("A region can have at most %d launch templates.", maxTemplates)
	}
	template := &launchTemplate{
		tagged:               tagged{given},
		LaunchTemplateID:     s.newID(templateKind.idPrefix),
		LaunchTemplateName:   in.LaunchTemplateName,
		CreateTime:           s.now,
		CreatedBy:            s.callerARN(c.caller),
		DefaultVersionNumber: 1,
		LatestVersionNumber:  1,
		data:                 in.LaunchTemplateData,
	}
	s.templates[template.LaunchTemplateID] = template
	return &templateOutput{template}, nil
}

func (s *Simulator) deleteTemplate(c *call, in *templateReference) (*templateOutput, error) {
	template, err := s.findTemplate(*in)
	if err != nil {
		return nil, err
	}
	if err := s.permit(c, template.access(c.action)); err != nil {
		return nil, err
	}
	delete(s.templates, template.LaunchTemplateID)
	return &templateOutput{template}, nil
}

type describeTemplatesInput struct {
	listing
	IDs   []string `wire:"LaunchTemplateId"`
	Names []string `wire:"LaunchTemplateName"`
}

type describeTemplatesOutput struct {
	LaunchTemplates []*launchTemplate
	NextToken       string
}

func (s *Simulator) describeTemplates(in *describeTemplatesInput) (*describeTemplatesOutput, error) {
	for _, name := range in.Names {
		template, err := s.findTemplate(templateReference{LaunchTemplateName: name})
		if err != nil {
			return nil, err
		}
		in.IDs = append(in.IDs, template.LaunchTemplateID)
	}
	found, next, err := describe(templateKind, s.templates, in.IDs, in.listing)
	return &describeTemplatesOutput{found, next}, err
}
