package workload

import (
	"slices"
	"strings"
	"testing"
)

func TestGenerateIsExactAndRepeatable(t *testing.T) {
	for _, family := range Families() {
		for _, pods := range []int{1, 997, 10_000} {
			apps, err := Generate(family, pods, 1)
			if err != nil {
				t.Fatal(err)
			}
			total := 0
			for _, app := range apps {
				if app.Replicas < 1 || app.MilliCPU < 1 || app.MemoryMiB < 1 {
					t.Errorf("%s has the empty application %+v", family, app)
				}
				total += app.Replicas
			}
			if total != pods {
				t.Errorf("%s has %d pods, want %d", family, total, pods)
			}
			if again, _ := Generate(family, pods, 1); !slices.Equal(apps, again) {
				t.Errorf("%s differs between two runs of one seed", family)
			}
			if other, _ := Generate(family, pods, 2); pods > 1 && slices.Equal(apps, other) {
				t.Errorf("%s ignores its seed", family)
			}
		}
	}
}

func TestGenerateListsTheFamiliesItKnows(t *testing.T) {
	if _, err := Generate("web", 1, 1); err == nil || !strings.Contains(err.Error(), "services batch") {
		t.Errorf("err = %v, want the list of families", err)
	}
}
