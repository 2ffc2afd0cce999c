package suites

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestParseReport(t *testing.T) {
	got, err := parseReport([]byte(`[{
		"RunTime": 90000000000,
		"SpecialSuiteFailureReasons": ["Suite Timeout Elapsed"],
		"SpecReports": [
			{"LeafNodeType": "BeforeSuite", "State": "passed"},
			{"LeafNodeType": "It", "State": "passed"},
			{"LeafNodeType": "It", "State": "pending"},
			{"LeafNodeType": "It", "State": "skipped", "Failure": {"Message": "not on this version"}},
			{"LeafNodeType": "It", "State": "skipped"},
			{"LeafNodeType": "It", "State": "timedout", "ContainerHierarchyTexts": ["Nodes"], "LeafNodeText": "join", "Failure": {"Message": "too slow"}},
			{"LeafNodeType": "AfterSuite", "State": "panicked", "Failure": {"Message": "nil"}}
		]}]`))
	if err != nil {
		t.Fatal(err)
	}
	want := Result{
		Passed: 1, Skipped: 2, NotRun: 1, Duration: 90 * time.Second,
		Failures: []Failure{{Spec: "Nodes join", Message: "too slow"}, {Spec: "AfterSuite", Message: "nil"}},
		CutShort: []string{"Suite Timeout Elapsed"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFind(t *testing.T) {
	folder := t.TempDir()
	if _, err := Find(folder, nil); err == nil || !strings.Contains(err.Error(), "holds no suite") {
		t.Errorf("empty folder: got %v", err)
	}
	for _, name := range []string{"b.test", "a.test", "...test", "notes.txt"} {
		if err := os.WriteFile(filepath.Join(folder, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	a, b := Suite{Name: "a", Path: filepath.Join(folder, "a.test")}, Suite{Name: "b", Path: filepath.Join(folder, "b.test")}
	if got, err := Find(folder, nil); err != nil || !cmp.Equal(got, []Suite{a, b}) {
		t.Errorf("all: got %v, %v", got, err)
	}
	if got, err := Find(folder, []string{"b"}); err != nil || !cmp.Equal(got, []Suite{b}) {
		t.Errorf("by name: got %v, %v", got, err)
	}
	if _, err := Find(folder, []string{"c"}); err == nil || !strings.Contains(err.Error(), `"c", only a, b`) {
		t.Errorf("unknown name: got %v", err)
	}
}
