package awssim

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

type tags map[string]string

// A tag is one entry of a request's list of tags.
type tag struct {
	Key   string `required:"true"`
	Value *string
}

type tagSpecification struct {
	ResourceType string `required:"true"`
	Tags         []tag  `wire:"Tag"`
}

const (
	maxTags           = 50
	maxTagKey         = 127
	maxTagValue       = 256
	reservedTagPrefix = "aws:"
	maxIDsPerCall     = 1000
)

// mergeTags returns a new map, in which later sets win.
func mergeTags(sets ...tags) tags {
	merged := tags{}
	for _, set := range sets {
		maps.Copy(merged, set)
	}
	return merged
}

// parseTags checks a request's tags. Services differ in the error that they give.
func parseTags(list []tag, invalid errorKind) (tags, error) {
	parsed := tags{}
	for _, t := range list {
		var value string
		if t.Value != nil {
			value = *t.Value
		}
		switch _, repeated := parsed[t.Key]; {
		case repeated:
			return nil, invalid.errorf("Duplicate tag key '%s' specified.", t.Key)
		case strings.HasPrefix(strings.ToLower(t.Key), reservedTagPrefix):
			return nil, invalid.errorf("Tag keys starting with 'aws:' are reserved for internal use")
		case utf8.RuneCountInString(t.Key) > maxTagKey:
			return nil, invalid.errorf("The tag key '%s' is longer than %d characters.", t.Key, maxTagKey)
		case utf8.RuneCountInString(value) > maxTagValue:
			return nil, invalid.errorf("The value of the tag '%s' is longer than %d characters.", t.Key, maxTagValue)
		}
		parsed[t.Key] = value
	}
	return parsed, nil
}

// overLimit does not count the tags that AWS itself adds.
func (t tags) overLimit() bool {
	var own int
	for key := range t {
		if !strings.HasPrefix(key, reservedTagPrefix) {
			own++
		}
	}
	return own > maxTags
}

var errTooManyTags = badRequest("TagLimitExceeded").errorf("A resource can have at most %d tags.", maxTags)

// tagsByType are the tags for the resources that a call creates.
type tagsByType map[string]tags

func parseTagSpecifications(specifications []tagSpecification, resourceTypes ...string) (tagsByType, error) {
	byType := tagsByType{}
	for _, spec := range specifications {
		if !slices.Contains(resourceTypes, spec.ResourceType) {
			return nil, invalidValue.errorf("'%s' is not a valid taggable resource type for this operation.", spec.ResourceType)
		}
		if byType[spec.ResourceType] != nil {
			return nil, invalidValue.errorf("The resource type '%s' is in more than one tag specification.", spec.ResourceType)
		}
		parsed, err := parseTags(spec.Tags, invalidValue)
		if err != nil {
			return nil, err
		}
		if parsed.overLimit() {
			return nil, errTooManyTags
		}
		byType[spec.ResourceType] = parsed
	}
	return byType, nil
}

// tagsForNew is for the calls that create one resource.
func tagsForNew(k kind, specifications []tagSpecification) (tags, error) {
	byType, err := parseTagSpecifications(specifications, k.resourceType)
	return mergeTags(byType[k.resourceType]), err
}

// tagged is embedded in each resource that has tags. The map is never nil.
type tagged struct {
	Tags tags `wire:"tagSet"`
}

func (t tagged) tagSet() tags { return t.Tags }

// tagsOf returns the live tags of a resource, as an access to it.
func tagsOf[T interface{ tagSet() tags }](k kind, items map[string]*T, id string) (access, error) {
	item, err := find(k, items, id)
	if err != nil {
		return access{}, err
	}
	return access{resource: ec2ARN(k.resourceType, id), resourceTags: (*item).tagSet()}, nil
}

func (s *Simulator) findTagged(id string) (access, error) {
	prefix, _, _ := strings.Cut(id, "-")
	switch prefix + "-" {
	case instanceKind.idPrefix:
		return tagsOf(instanceKind, s.visibleInstances(id), id)
	case volumeKind.idPrefix:
		return tagsOf(volumeKind, s.volumes, id)
	case interfaceKind.idPrefix:
		return tagsOf(interfaceKind, s.interfaces, id)
	case spotRequestKind.idPrefix:
		return tagsOf(spotRequestKind, s.spotRequests, id)
	case subnetKind.idPrefix:
		return tagsOf(subnetKind, s.subnets, id)
	case securityGroupKind.idPrefix:
		return tagsOf(securityGroupKind, s.securityGroups, id)
	case imageKind.idPrefix:
		return tagsOf(imageKind, s.images, id)
	case templateKind.idPrefix:
		return tagsOf(templateKind, s.templates, id)
	case reservationKind.idPrefix:
		return tagsOf(reservationKind, s.reservations, id)
	case placementGroupKind.idPrefix:
		return tagsOf(placementGroupKind, s.placementGroups, id)
	default:
		return access{}, badRequest("InvalidID").errorf("The ID '%s' is not valid", id)
	}
}

type tagsInput struct {
	ResourceIDs []string `required:"true" wire:"ResourceId"`
	Tags        []tag    `wire:"Tag"`
}

// permitTagging returns the tags that the call gives, and the live tags of each resource.
func (s *Simulator) permitTagging(c *call, in *tagsInput) (given tags, targets []access, err error) {
	if len(in.ResourceIDs) > maxIDsPerCall {
		return nil, nil, invalidValue.errorf("At most %d resources can be tagged in one call.", maxIDsPerCall)
	}
	if given, err = parseTags(in.Tags, invalidValue); err != nil {
		return nil, nil, err
	}
	for _, id := range in.ResourceIDs {
		target, err := s.findTagged(id)
		if err != nil {
			return nil, nil, err
		}
		target.requestTags = given
		targets = append(targets, target)
	}
	return given, targets, s.permit(c, targets...)
}

func (s *Simulator) createTags(c *call, in *tagsInput) (*acknowledgement, error) {
	if len(in.Tags) == 0 {
		return nil, missingParameter.errorf("The request must contain the parameter tagSet")
	}
	given, targets, err := s.permitTagging(c, in)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(targets, func(t access) bool { return mergeTags(t.resourceTags, given).overLimit() }) {
		return nil, errTooManyTags
	}
	for _, target := range targets {
		maps.Copy(target.resourceTags, given)
	}
	return acknowledged, nil
}

func (s *Simulator) deleteTags(c *call, in *tagsInput) (*acknowledgement, error) {
	_, targets, err := s.permitTagging(c, in)
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		maps.DeleteFunc(target.resourceTags, func(key, value string) bool {
			if len(in.Tags) == 0 {
				return !strings.HasPrefix(key, reservedTagPrefix)
			}
			return slices.ContainsFunc(in.Tags, func(t tag) bool { return t.Key == key && (t.Value == nil || *t.Value == value) })
		})
	}
	return acknowledged, nil
}
