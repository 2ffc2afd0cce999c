package controller

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Alerts select events by reason. Each reconciler's tests say when its events
// come; this one keeps a reason from being renamed, or left out of the manual.
func TestKarpentersEventReasonsAreRecordedAndDocumented(t *testing.T) {
	const reasons = `Nominated FailedScheduling Evicted Disrupted DoNotDisruptUntil DoNotDisruptGracePeriodElapsed InvalidDoNotDisruptAnnotation
		DisruptionBlocked DisruptionTerminating Unconsolidatable ConsolidationCandidate ConsolidationRejected ConsolidationApproved
		SpotRebalanceRecommendation TerminationGracePeriodExpiring SpotInterrupted CapacityReservationInstanceInterrupted InstanceStopping
		InstanceTerminating InstanceUnhealthy TerminatingOnInterruption DisruptionLaunching DisruptionWaitingReadiness
		InsufficientCapacityError UnregisteredTaintMissing FailedConsistencyCheck AwaitingVolumeDetachment FailedDraining NodeRepairBlocked
		ZonalShiftCleared NoCompatibleInstanceTypes ZonalShiftActive WaitingOnNodeClaimTermination Finalized`
	var code strings.Builder
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		code.Write(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	for reason := range strings.FieldsSeq(reasons) {
		if !strings.Contains(code.String(), `"`+reason+`"`) && !strings.Contains(code.String(), "karpv1.Reason"+reason+",") {
			t.Errorf("nothing records %s", reason)
		}
		if !strings.Contains(string(manual), "`"+reason+"`") {
			t.Errorf("docs/metrics.md lacks %s", reason)
		}
	}
}
