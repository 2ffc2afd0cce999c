package awssim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dovetail/dovetail/internal/sandbox/awssim/policy"
)

// An access is one thing that a call needs to be allowed to do.
type access struct {
	// action defaults to the call's own.
	action   string
	resource string
	// resourceTags are those that the resource has, and requestTags those that the call gives it.
	resourceTags, requestTags tags
	// keys are further condition keys.
	keys map[string]string
}

// permit ends a call that is not allowed, or that is only a dry run.
func (s *Simulator) permit(c *call, accesses ...access) error {
	if err := s.authorize(c, accesses); err != nil {
		return err
	}
	if c.dryRun {
		return errDryRun
	}
	return nil
}

func (s *Simulator) authorize(c *call, accesses []access) error {
	if c.caller == Admin {
		return nil
	}
	var statements []policy.Statement
	if role, err := s.findRole(s.ControllerRole()); err == nil {
		statements = slices.Concat(append(slices.Collect(maps.Values(role.inline)), role.standard)...)
	}
	for _, a := range accesses {
		request := a.request(c)
		reason := "because no identity-based policy allows the " + request.Action + " action"
		switch policy.Decide(statements, request) {
		case policy.Allowed:
			continue
		case policy.Denied:
			reason = "with an explicit deny in an identity-based policy"
		case policy.NotAllowed:
		}
		return c.service.codes.denied.errorf("User: %s is not authorized to perform: %s on resource: %s %s",
			s.callerARN(c.caller), request.Action, request.Resource, reason)
	}
	return nil
}

func (a access) request(c *call) policy.Request {
	r := policy.Request{Action: cmp.Or(a.action, c.iamAction()), Resource: a.resource}
	r.Set("aws:RequestedRegion", c.region)
	for key, value := range a.resourceTags {
		r.Set("aws:ResourceTag/"+key, value)
		r.Set(c.serviceName+":ResourceTag/"+key, value)
	}
	for key, value := range a.requestTags {
		r.Set("aws:RequestTag/"+key, value)
		r.Set("aws:TagKeys", key)
	}
	for key, value := range a.keys {
		r.Set(key, value)
	}
	return r
}

// creating is what an EC2 action needs in order to make a resource with tags.
func creating(action, resourceType string, given tags) []access {
	resource := ec2ARN(resourceType, "*")
	accesses := []access{{action: "ec2:" + action, resource: resource, requestTags: given}}
	if len(given) > 0 {
		accesses = append(accesses, access{
			action: "ec2:CreateTags", resource: resource, requestTags: given,
			keys: map[string]string{"ec2:CreateAction": action},
		})
	}
	return accesses
}

// passing is what it takes to let instances act as a role.
func passing(roleARN string) access {
	return access{action: "iam:PassRole", resource: roleARN, keys: map[string]string{"iam:PassedToService": "ec2.amazonaws.com"}}
}

func (s *Simulator) callerARN(caller Caller) string {
	if caller == Admin {
		return iamARN("user", "/", string(Admin))
	}
	return "arn:aws:sts::" + AccountID + ":assumed-role/" + s.ControllerRole() + "/" + string(caller)
}

func regionalARN(service, resource string) string {
	return "arn:aws:" + service + ":" + Region + ":" + AccountID + ":" + resource
}

func ec2ARN(resourceType, id string) string {
	if resourceType == imageKind.resourceType || resourceType == "snapshot" {
		return "arn:aws:ec2:" + Region + "::" + resourceType + "/" + id
	}
	return regionalARN("ec2", resourceType+"/"+id)
}

func iamARN(resourceType, path, name string) string {
	return "arn:aws:iam::" + AccountID + ":" + resourceType + path + name
}
