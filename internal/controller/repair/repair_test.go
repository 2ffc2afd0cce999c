package repair

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

type harness struct{ *envtest.World }

type machine struct {
	claim *karpv1.NodeClaim
	node  *corev1.Node
}

func scenario(t *testing.T, play func(harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { play(harness{envtest.New(t)}) })
}

// machines adds healthy nodes to a pool, or with "" to none.
func (h harness) machines(pool string, count int) []machine {
	var added []machine
	for i := range count {
		claim, node := envtest.Machine(fmt.Sprintf("%sm%d", pool, i))
		claim.Status.ImageID = "ami-1"
		for _, labels := range []map[string]string{claim.Labels, node.Labels} {
			if labels[karpv1.LabelNodePool] = pool; pool == "" {
				delete(labels, karpv1.LabelNodePool)
			}
		}
		h.Add(claim, node)
		added = append(added, machine{claim, node})
	}
	return added
}

func condition(kind corev1.NodeConditionType, status corev1.ConditionStatus, age time.Duration) corev1.NodeCondition {
	return corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(time.Now().Add(-age))}
}

func (h harness) report(m machine, conditions ...corev1.NodeCondition) {
	envtest.Edit(h.World, m.node, func(node *corev1.Node) { node.Status.Conditions = conditions })
}

func (h harness) fail(age time.Duration, machines ...machine) {
	for _, m := range machines {
		h.report(m, condition(corev1.NodeReady, corev1.ConditionFalse, age))
	}
}

// expect reconciles the node, and checks the wait it asks for and whether it is forced out.
func (h harness) expect(m machine, wait time.Duration, removed bool) {
	h.T.Helper()
	result, err := (&Reconciler{h.Env}).Reconcile(h.T.Context(), reconcile.Request{NamespacedName: kube.Named(m.node.Name)})
	h.Must(err)
	if claim := envtest.Latest(h.World, m.claim); result.RequeueAfter != wait || h.Overdue(claim) != removed || kube.Deleting(claim) != removed {
		h.T.Errorf("%s: wait %s, deleting %t, overdue %t; want %s and %t", claim.Name, result.RequeueAfter, kube.Deleting(claim), h.Overdue(claim), wait, removed)
	}
}

func TestEachConditionIsToleratedForItsTime(t *testing.T) {
	for _, c := range []struct {
		kind    corev1.NodeConditionType
		status  corev1.ConditionStatus
		minutes time.Duration
		label   string
	}{
		{"Ready", "False", 30, "ready"},
		{"Ready", "Unknown", 30, "ready"},
		{"AcceleratedHardwareReady", "False", 10, "accelerated_hardware_ready"},
		{"StorageReady", "False", 30, "storage_ready"},
		{"NetworkingReady", "False", 30, "networking_ready"},
		{"KernelReady", "False", 30, "kernel_ready"},
		{"ContainerRuntimeReady", "False", 30, "container_runtime_ready"},
	} {
		t.Run(string(c.kind)+string(c.status), func(t *testing.T) {
			scenario(t, func(h harness) {
				m := h.machines("pool", 1)[0]
				envtest.Edit(h.World, m.node, func(node *corev1.Node) { node.Annotations = map[string]string{karpv1.AnnotationDoNotDisrupt: "true"} })
				h.report(m, condition(c.kind, c.status, 0))
				h.expect(m, c.minutes*time.Minute, false)
				time.Sleep(c.minutes * time.Minute)
				h.expect(m, 0, true)
				h.expect(m, 0, true)
				var repaired dto.Metric
				h.Must(h.Metrics.ClaimsRepaired.WithLabelValues(c.label, "pool", "", "ami-1").Write(&repaired))
				if count, events := repaired.GetCounter().GetValue(), h.Said("NodeRepair", string(c.kind)); count != 1 || events != 1 {
					t.Errorf("counted %v times, with %d events", count, events)
				}
			})
		})
	}
}

func TestEarliestConditionDecides(t *testing.T) {
	scenario(t, func(h harness) {
		m := h.machines("pool", 1)[0]
		h.report(m, condition("Ready", "False", 15*time.Minute), condition("AcceleratedHardwareReady", "False", time.Minute))
		h.expect(m, 9*time.Minute, false)
	})
}

func TestWhatIsLeftAlone(t *testing.T) {
	scenario(t, func(h harness) {
		m := h.machines("pool", 1)[0]
		for _, harmless := range []corev1.NodeCondition{
			condition("Ready", "True", time.Hour),
			condition("DiskPressure", "True", time.Hour),
			condition("KernelReady", "Unknown", time.Hour),
			{Type: "KernelReady", Status: "False"},
		} {
			h.report(m, harmless)
			h.expect(m, 0, false)
		}
		h.fail(time.Hour, m)
		envtest.Edit(h.World, m.claim, func(c *karpv1.NodeClaim) { c.Spec.NodeClassRef.Group = "eks.amazonaws.com" })
		h.expect(m, 0, false)
	})
}

func TestRepairIsHeldWhileOverAFifthIsUnhealthy(t *testing.T) {
	for size, most := range map[int]int{2: 1, 5: 1, 6: 2, 10: 2, 11: 3} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			scenario(t, func(h harness) {
				h.fail(time.Hour, h.machines("other", 3)...)
				pool := h.machines("pool", size)
				h.fail(time.Hour, pool[:most]...)
				// It counts from its first second.
				h.fail(0, pool[most])
				for range 10 {
					h.expect(pool[0], recheckPeriod, false)
					time.Sleep(recheckPeriod)
				}
				if events := h.Said("Warning NodeRepairBlocked", "NodePool pool"); events != 1 {
					t.Errorf("%d events", events)
				}
				h.report(pool[most], condition("Ready", "True", 0))
				for _, m := range pool[:most] {
					h.expect(m, 0, true)
				}
			})
		})
	}
}

func TestNodeWithoutAPoolGoesByTheCluster(t *testing.T) {
	scenario(t, func(h harness) {
		alone, unmanaged := h.machines("", 1)[0], machine{node: envtest.Joined("unmanaged")}
		h.machines("pool", 3)
		h.Add(unmanaged.node)
		h.fail(time.Hour, alone, unmanaged)
		h.expect(alone, recheckPeriod, false)
		h.report(unmanaged)
		h.expect(alone, 0, true)
	})
}

func TestStuckDrainOfAnUnhealthyNodeIsForced(t *testing.T) {
	scenario(t, func(h harness) {
		m := h.machines("pool", 1)[0]
		h.Remove(m.claim)
		h.fail(time.Hour, m)
		h.expect(m, 0, true)
	})
}
