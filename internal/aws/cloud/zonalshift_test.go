package cloud

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	shifttypes "github.com/aws/aws-sdk-go-v2/service/arczonalshift/types"
	"k8s.io/utils/clock"
)

func TestOnlyAppliedUnexpiredShiftsCount(t *testing.T) {
	past, future := time.Now().Add(-time.Minute), time.Now().Add(time.Hour)
	c := &Cloud{opts: Options{Clock: clock.RealClock{}}}
	c.shifts.applied = appliedShifts(&arczonalshift.GetManagedResourceOutput{
		ZonalShifts: []shifttypes.ZonalShiftInResource{
			{AwayFrom: new("manual"), AppliedStatus: shifttypes.AppliedStatusApplied, ExpiryTime: &future},
			{AwayFrom: new("expired"), AppliedStatus: shifttypes.AppliedStatusApplied, ExpiryTime: &past},
			{AwayFrom: new("overridden"), AppliedStatus: shifttypes.AppliedStatusNotApplied, ExpiryTime: &future},
		},
		Autoshifts: []shifttypes.AutoshiftInResource{
			{AwayFrom: new("automatic"), AppliedStatus: shifttypes.AutoshiftAppliedStatusApplied},
			{AwayFrom: new("overridden"), AppliedStatus: shifttypes.AutoshiftAppliedStatusNotApplied},
		},
	})
	if got, want := c.ShiftedZones(), []string{"automatic", "manual"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
