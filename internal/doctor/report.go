package doctor

import (
	"fmt"
	"io"
	"slices"

	"github.com/dovetail/dovetail/internal/report"
	"github.com/dovetail/dovetail/internal/terminal"
)

// Check is a subject of findings.
type Check string

// The checks.
const (
	Cluster     Check = "cluster"
	Controller  Check = "controller"
	CRDs        Check = "crds"
	RBAC        Check = "rbac"
	Objects     Check = "objects"
	Credentials Check = "credentials"
	IAM         Check = "iam"
	Selectors   Check = "selectors"
	Subnets     Check = "subnets"
	Queue       Check = "queue"
)

// checks is the order of a report.
var checks = []Check{Cluster, Controller, CRDs, RBAC, Objects, Credentials, IAM, Selectors, Subnets, Queue}

// Status is how a finding bears on the controller.
type Status string

// The statuses. Only Failed stops nodes from being launched or removed.
const (
	OK      Status = "ok"
	Skipped Status = "skipped"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Finding is one result of a check.
type Finding struct {
	Check   Check  `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	// Fix is on every finding that is not OK, unless another's fix covers it.
	Fix string `json:"fix,omitempty"`
	// Commands carry the fix out, in a shell.
	Commands []string `json:"commands,omitempty"`
}

// Report is all findings, by check.
type Report struct {
	Findings []Finding `json:"findings"`
}

// Count is how many findings have the status.
func (r *Report) Count(status Status) int {
	return len(slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Status != status }))
}

// WriteTable writes a line for each finding, and its fix under it.
func WriteTable(w io.Writer, r *Report) error {
	styles := map[Status]terminal.Style{OK: terminal.Good, Skipped: terminal.Faint, Warning: terminal.Warning, Failed: terminal.Bad}
	var rows [][]terminal.Span
	for _, f := range r.Findings {
		rows = append(rows, append([]terminal.Span{styles[f.Status].Of(string(f.Status))}, terminal.Row(string(f.Check), f.Message)...))
		if f.Fix != "" {
			rows = append(rows, terminal.Row("", "", "Fix: "+f.Fix))
		}
		for _, command := range f.Commands {
			rows = append(rows, append(terminal.Row("", ""), terminal.Bold.Of("  "+command)))
		}
	}
	out := terminal.NewScreen(w)
	out.Table("", nil, rows)
	out.Line()
	out.Text(fmt.Sprintf("%s, %s, %d skipped.", report.Count(r.Count(Failed), "failure"), report.Count(r.Count(Warning), "warning"), r.Count(Skipped)))
	return out.Flush()
}
