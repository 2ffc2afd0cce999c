package inventory

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSpotPricesThatWaverAreKeptSteady(t *testing.T) {
	type prices = map[string]map[string]float64
	got := prices{"m5.large": {"a": 1.02, "b": 0.96, "c": 1.06, "d": 0.5}, "c5.large": {"a": 0.7}}
	keepSteady(got, prices{"m5.large": {"a": 0.98, "b": 1, "c": 1}, "gone.large": {"a": 1}})
	want := prices{"m5.large": {"a": 0.98, "b": 1, "c": 1.06, "d": 0.5}, "c5.large": {"a": 0.7}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("prices (-want +got):\n%s", diff)
	}
}
