package awssim

import (
	"strings"

	"github.com/dovetail/dovetail/internal/sandbox/awssim/wire"
)

var stsService = &service{
	protocol:   queryProtocol{dialect: wire.Query, version: "2011-06-15", namespace: "https://sts.amazonaws.com/doc/2011-06-15/"},
	codes:      queryCodes,
	global:     true,
	operations: map[string]operation{"GetCallerIdentity": scoped((*Simulator).getCallerIdentity)},
}

type callerIdentity struct{ Account, ARN, UserID string }

// getCallerIdentity needs no permission, and cannot be denied.
func (s *Simulator) getCallerIdentity(c *call, _ *nothing) (*callerIdentity, error) {
	return &callerIdentity{AccountID, s.callerARN(c.caller), strings.ToUpper(idFor("AIDA", string(c.caller)))}, nil
}
