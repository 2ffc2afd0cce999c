package controlplane

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
)

// auditPolicy logs one line for each request of one user, as it arrives.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules: [{level: Metadata, users: [%q]}]
`

// prepareAudit returns the API server's flags for Options.AuditUser.
func (c *ControlPlane) prepareAudit() ([]string, error) {
	if c.options.AuditUser == "" {
		return nil, nil
	}
	err := os.WriteFile(filepath.Join(c.options.Dir, "audit.yaml"), fmt.Appendf(nil, auditPolicy, c.options.AuditUser), 0o600)
	// The size is in megabytes, and large enough that the log is never rotated.
	return []string{"--audit-policy-file=audit.yaml", "--audit-log-path=audit.log", "--audit-log-maxsize=100000"}, err
}

// AuditedRequests counts the requests of Options.AuditUser so far.
func (c *ControlPlane) AuditedRequests() (int, error) {
	log, err := os.ReadFile(filepath.Join(c.options.Dir, "audit.log"))
	return bytes.Count(log, []byte("\n")), err
}
