package suites

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Result counts the specs of one run.
type Result struct {
	Passed int
	// Skipped specs were skipped by the suite itself, or because an earlier one in their ordered group failed.
	Skipped int
	// NotRun specs were filtered out, or not reached before the suite ended.
	NotRun int
	// Failures includes those of the suite's own set-up and tear-down.
	Failures []Failure
	// CutShort gives Ginkgo's reasons, such as a timeout, for failing the suite as a whole.
	CutShort []string
	Duration time.Duration
}

// Failure is a spec that failed, panicked or timed out.
type Failure struct {
	Spec, Message string
}

// OK reports whether the suite ran to its end with no failure.
func (r Result) OK() bool { return len(r.Failures) == 0 && len(r.CutShort) == 0 }

// ginkgoReport is the part of Ginkgo's JSON report that we read.
type ginkgoReport struct {
	RunTime                    time.Duration
	SpecialSuiteFailureReasons []string
	SpecReports                []struct {
		ContainerHierarchyTexts []string
		LeafNodeType            string
		LeafNodeText            string
		State                   string
		Failure                 struct{ Message string }
	}
}

func parseReport(content []byte) (Result, error) {
	var reports []ginkgoReport
	if err := json.Unmarshal(content, &reports); err != nil {
		return Result{}, fmt.Errorf("reading Ginkgo's report: %w", err)
	}
	var result Result
	for _, report := range reports {
		result.Duration += report.RunTime
		result.CutShort = append(result.CutShort, report.SpecialSuiteFailureReasons...)
		for _, spec := range report.SpecReports {
			switch {
			case spec.State != "passed" && spec.State != "skipped" && spec.State != "pending":
				name := strings.Join(append(spec.ContainerHierarchyTexts, spec.LeafNodeText), " ")
				if spec.LeafNodeType != "It" {
					name = spec.LeafNodeType
				}
				result.Failures = append(result.Failures, Failure{Spec: name, Message: spec.Failure.Message})
			case spec.LeafNodeType != "It":
			case spec.State == "passed":
				result.Passed++
			case spec.State == "skipped" && spec.Failure.Message == "": // Ginkgo gives a reason for every other skip
				result.NotRun++
			default:
				result.Skipped++
			}
		}
	}
	return result, nil
}
