package interruption

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
)

func TestShiftIsReportedToThePoolsThatUseTheZone(t *testing.T) {
	scenario(t, func(h *harness) {
		class := envtest.Class()
		class.Status.Subnets = []awsv1.Subnet{{ID: "1", Zone: "a", ZoneID: "az1"}, {ID: "2", Zone: "a", ZoneID: "az1"}, {ID: "3", Zone: "b", ZoneID: "az2"}}
		pool := func(name, key, value string) *karpv1.NodePool {
			p := envtest.Pool(name)
			p.Spec.Template.Spec.Requirements = []karpv1.Requirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
			return p
		}
		classless := envtest.Pool("classless")
		classless.Spec.Template.Spec.NodeClassRef.Name = "missing"
		h.Add(class, classless, pool("anywhere", "team", "x"), pool("by-name", corev1.LabelTopologyZone, "b"), pool("by-id", awsv1.LabelZoneID, "az2"))
		h.shifted = []string{"az1"}
		h.Run((&ShiftReporter{Env: h.Env, Shifts: h}).Start)

		h.pass(10 * time.Minute)
		equal(t, "warnings", h.Said("Warning ZonalShiftActive", "a (az1)"), 1)
		h.pass(shiftReminder)
		equal(t, "warnings with a reminder", h.Said("ZonalShiftActive"), 2)

		h.set(func() { h.shifted = []string{"az2"} })
		h.pass(10 * time.Minute)
		equal(t, "all-clears", h.Said("Normal ZonalShiftCleared", "a (az1)"), 1)
		equal(t, "warnings of the other zone", h.Said("ZonalShiftActive", "b (az2)"), 3)
	})
}
