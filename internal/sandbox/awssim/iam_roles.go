package awssim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dovetail/dovetail/internal/sandbox/awssim/policy"
)

const maxRoleName = 64

type role struct {
	Path                     string
	RoleName                 string
	RoleID                   string
	ARN                      string
	CreateDate               time.Time
	AssumeRolePolicyDocument string
	Tags                     tags

	// standard is empty for all but the controller's role.
	standard []policy.Statement
	inline   map[string][]policy.Statement
	// managed holds the ARNs of attached policies, which grant nothing here.
	managed map[string]bool
}

func (s *Simulator) addRole(path, name, trustPolicy string) *role {
	r := &role{
		Path:                     path,
		RoleName:                 name,
		RoleID:                   s.newIAMID("AROA"),
		ARN:                      iamARN("role", path, name),
		CreateDate:               s.now,
		AssumeRolePolicyDocument: url.PathEscape(trustPolicy),
		inline:                   map[string][]policy.Statement{},
		managed:                  map[string]bool{},
	}
	s.roles[iamKey(name)] = r
	return r
}

// trusting is a trust policy that lets a service assume a role.
func trusting(service string) string {
	return fmt.Sprintf(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":%q},"Action":"sts:AssumeRole"}]}`, service)
}

func (s *Simulator) addNodeRole(name *string) error {
	if err := checkIAMName(*name, maxRoleName, "/"); err != nil {
		return err
	}
	r := s.roles[iamKey(*name)]
	if r == nil {
		r = s.addRole("/", *name, trusting("ec2.amazonaws.com"))
	}
	s.accessEntries[r.ARN] = true
	s.grant(allowPassing(r.ARN))
	return nil
}

func (s *Simulator) findRole(name string) (*role, error) {
	if s.roles[iamKey(name)] == nil {
		return nil, noSuchEntity.errorf("The role with name %s cannot be found.", name)
	}
	return s.roles[iamKey(name)], nil
}

// changeRole is the frame of the calls that act on one role and return nothing.
func (s *Simulator) changeRole(in roleInput, change func(*role) error) (nothing, error) {
	r, err := s.findRole(in.RoleName)
	if err != nil {
		return nothing{}, err
	}
	return nothing{}, change(r)
}

type roleInput struct {
	RoleName string `required:"true"`
}

type roleOutput struct{ Role *role }

type createRoleInput struct {
	roleInput
	Path                     string
	AssumeRolePolicyDocument string `required:"true"`
	Tags                     []tag
}

var malformedPolicy = badRequest("MalformedPolicyDocument")

func (s *Simulator) createRole(in *createRoleInput) (*roleOutput, error) {
	path := cmp.Or(in.Path, "/")
	given, err := parseIAMTags(in.Tags)
	if err := cmp.Or(err, checkIAMName(in.RoleName, maxRoleName, path)); err != nil {
		return nil, err
	}
	if !json.Valid([]byte(in.AssumeRolePolicyDocument)) {
		return nil, malformedPolicy.errorf("This policy contains invalid Json")
	}
	if s.roles[iamKey(in.RoleName)] != nil {
		return nil, entityExists.errorf("Role with name %s already exists.", in.RoleName)
	}
	r := s.addRole(path, in.RoleName, in.AssumeRolePolicyDocument)
	r.Tags = given
	return &roleOutput{r}, nil
}

func (s *Simulator) getRole(in *roleInput) (*roleOutput, error) {
	r, err := s.findRole(in.RoleName)
	return &roleOutput{r}, err
}

func (s *Simulator) deleteRole(in *roleInput) (nothing, error) {
	return s.changeRole(*in, func(r *role) error {
		if len(r.standard)+len(r.inline)+len(r.managed) > 0 {
			return deleteConflict.errorf("Cannot delete entity, must detach and delete all policies first.")
		}
		if findFunc(s.profiles, func(p *instanceProfile) bool { return slices.Contains(p.Roles, r) }) != nil {
			return deleteConflict.errorf("Cannot delete entity, must remove roles from instance profile first.")
		}
		delete(s.roles, iamKey(r.RoleName))
		return nil
	})
}

type managedPolicyInput struct {
	roleInput
	PolicyARN string `required:"true"`
}

func (s *Simulator) attachRolePolicy(in *managedPolicyInput) (nothing, error) {
	return s.changeRole(in.roleInput, func(r *role) error {
		if !strings.HasPrefix(in.PolicyARN, "arn:aws:iam::aws:policy/") {
			return noSuchEntity.errorf("Policy %s does not exist or is not attachable.", in.PolicyARN)
		}
		r.managed[in.PolicyARN] = true
		return nil
	})
}

func (s *Simulator) detachRolePolicy(in *managedPolicyInput) (nothing, error) {
	return s.changeRole(in.roleInput, func(r *role) error {
		if !r.managed[in.PolicyARN] {
			return noSuchEntity.errorf("Policy %s was not found.", in.PolicyARN)
		}
		delete(r.managed, in.PolicyARN)
		return nil
	})
}

type inlinePolicyInput struct {
	roleInput
	PolicyName string `required:"true"`
}

type putRolePolicyInput struct {
	inlinePolicyInput
	PolicyDocument string `required:"true"`
}

func (s *Simulator) putRolePolicy(in *putRolePolicyInput) (nothing, error) {
	return s.changeRole(in.roleInput, func(r *role) error {
		statements, err := policy.Parse(in.PolicyDocument)
		if err != nil {
			return malformedPolicy.errorf("%v", err)
		}
		r.inline[iamKey(in.PolicyName)] = statements
		return nil
	})
}

func (s *Simulator) deleteRolePolicy(in *inlinePolicyInput) (nothing, error) {
	return s.changeRole(in.roleInput, func(r *role) error {
		if r.inline[iamKey(in.PolicyName)] == nil {
			return noSuchEntity.errorf("The role policy with name %s cannot be found.", in.PolicyName)
		}
		delete(r.inline, iamKey(in.PolicyName))
		return nil
	})
}
