package awssim

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/dovetail/dovetail/internal/sandbox/awssim/wire"
)

var iamService = &service{
	protocol: queryProtocol{dialect: wire.Query, version: "2010-05-08", namespace: "https://iam.amazonaws.com/doc/2010-05-08/"},
	codes:    queryCodes,
	global:   true,
	operations: map[string]operation{
		"CreateInstanceProfile":         scoped((*Simulator).createProfile),
		"GetInstanceProfile":            scoped((*Simulator).getProfile),
		"DeleteInstanceProfile":         scoped((*Simulator).deleteProfile),
		"TagInstanceProfile":            scoped((*Simulator).tagProfile),
		"AddRoleToInstanceProfile":      scoped((*Simulator).addRoleToProfile),
		"RemoveRoleFromInstanceProfile": scoped((*Simulator).removeRoleFromProfile),
		"ListInstanceProfiles":          unscoped((*Simulator).listProfiles),

		"CreateRole":       unscoped((*Simulator).createRole),
		"GetRole":          unscoped((*Simulator).getRole),
		"DeleteRole":       unscoped((*Simulator).deleteRole),
		"AttachRolePolicy": unscoped((*Simulator).attachRolePolicy),
		"DetachRolePolicy": unscoped((*Simulator).detachRolePolicy),
		"PutRolePolicy":    unscoped((*Simulator).putRolePolicy),
		"DeleteRolePolicy": unscoped((*Simulator).deleteRolePolicy),
	},
}

var (
	noSuchEntity   = errorKind{http.StatusNotFound, "NoSuchEntity"}
	entityExists   = errorKind{http.StatusConflict, "EntityAlreadyExists"}
	deleteConflict = errorKind{http.StatusConflict, "DeleteConflict"}
	limitExceeded  = errorKind{http.StatusConflict, "LimitExceeded"}

	iamName = regexp.MustCompile(`^[\w+=,.@-]+$`)
	iamPath = regexp.MustCompile(`^/([!-~]{1,510}/)?$`)
	iamTag  = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)
)

// iamKey is a name as a map key: IAM's names are not told apart by case.
func iamKey(name string) string { return strings.ToLower(name) }

func (s *Simulator) newIAMID(prefix string) string { return strings.ToUpper(s.newID(prefix)) }

func checkIAMName(name string, maxLength int, path string) error {
	switch {
	case len(name) > maxLength || !iamName.MatchString(name):
		return queryCodes.invalidParameter.errorf("The name %q is not 1 to %d letters, digits and any of +=,.@_-", name, maxLength)
	case !iamPath.MatchString(path):
		return queryCodes.invalidParameter.errorf("The path %q must begin and end with / and be at most 512 printable ASCII characters.", path)
	default:
		return nil
	}
}

// parseIAMTags allows fewer characters than EC2 does.
func parseIAMTags(list []tag) (tags, error) {
	parsed, err := parseTags(list, badRequest("InvalidInput"))
	for key, value := range parsed {
		if !iamTag.MatchString(key + value) {
			return nil, queryCodes.invalidParameter.errorf("The tag %s=%s has a character that is not a letter, a digit, a space or one of _.:/=+-@", key, value)
		}
	}
	if parsed.overLimit() {
		return nil, errTooManyIAMTags
	}
	return parsed, err
}

var errTooManyIAMTags = limitExceeded.errorf("A resource can have at most %d tags.", maxTags)
