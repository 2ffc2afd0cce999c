package disruption

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
	"github.com/dovetail/dovetail/internal/controller/kube"
	"github.com/dovetail/dovetail/internal/controller/nodeclaim"
)

// An empty node is tainted after untilTainted, and deleted after untilDeleted.
const (
	untilTainted = tickEvery + stayEmpty
	untilDeleted = untilTainted + settleTime
)

type harness struct {
	*envtest.World
	pool *karpv1.NodePool
}

func scenario(t *testing.T, play func(*harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &harness{pool: envtest.Pool(envtest.Default)}
		h.World = envtest.New(t, h.pool)
		play(h)
	})
}

func (h *harness) start() {
	h.Run((&Executor{Env: h.Env, Methods: []Method{&Emptiness{Env: h.Env, Activity: &nodeclaim.Activity{}}}}).Start)
}

func (*harness) pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func (h *harness) add(name string) (*karpv1.NodeClaim, *corev1.Node) {
	claim, node := envtest.Machine(name)
	h.Add(claim, node, envtest.Daemon("agent-"+name, node))
	return claim, node
}

func (h *harness) addEmpty(count int) {
	for i := range count {
		h.add(fmt.Sprint("empty", i))
	}
}

func (h *harness) setBudgets(budgets ...karpv1.Budget) {
	envtest.Edit(h.World, h.pool, func(p *karpv1.NodePool) { p.Spec.Disruption.Budgets = budgets })
}

func (h *harness) deleting() []*karpv1.NodeClaim {
	return slices.DeleteFunc(h.Claims(), func(c *karpv1.NodeClaim) bool { return !kube.Deleting(c) })
}

// want counts the nodes that carry a mark of disruption, and those being deleted.
func (h *harness) want(marked, deleting int) {
	h.T.Helper()
	got := 0
	for _, node := range h.State.Nodes() {
		if isMarked(node) {
			got++
		}
	}
	if got != marked || len(h.deleting()) != deleting {
		h.T.Fatalf("%d nodes are marked and %d deleting, want %d and %d", got, len(h.deleting()), marked, deleting)
	}
}

func TestEmptyNodeIsTaintedAndThenDeleted(t *testing.T) {
	scenario(t, func(h *harness) {
		claim, node := h.add("empty")
		_, busy := h.add("busy")
		h.Add(envtest.Running("web", busy))
		h.start()
		h.pass(untilTainted - time.Second)
		h.want(0, 0)
		h.pass(time.Second)
		h.want(1, 0)
		reason := condition.Get(envtest.Latest(h.World, claim), karpv1.ConditionDisruptionReason)
		if reason == nil || reason.Reason != "Empty" || !kube.HasTaint(envtest.Latest(h.World, node), karpv1.DisruptedTaint()) {
			h.T.Errorf("the empty node lacks its taint or its reason: %v", reason)
		}
		h.pass(time.Hour)
		h.want(1, 1)
	})
}

func TestEmptyNodeIsKept(t *testing.T) {
	policy := func(edit func(*karpv1.NodePool)) func(*harness, *corev1.Node) {
		return func(h *harness, _ *corev1.Node) { envtest.Edit(h.World, h.pool, edit) }
	}
	for name, prepare := range map[string]func(*harness, *corev1.Node){
		"before consolidateAfter": policy(func(p *karpv1.NodePool) { p.Spec.Disruption.ConsolidateAfter = "2m" }),
		"under Never":             policy(func(p *karpv1.NodePool) { p.Spec.Disruption.ConsolidateAfter = karpv1.Never }),
		"in a static pool":        policy(func(p *karpv1.NodePool) { p.Spec.Replicas = new(int64(1)) }),
		"under a budget of 0":     policy(func(p *karpv1.NodePool) { p.Spec.Disruption.Budgets[0].Nodes = "0" }),
		"under an unreadable schedule": policy(func(p *karpv1.NodePool) {
			p.Spec.Disruption.Budgets[0].Schedule, p.Spec.Disruption.Budgets[0].Duration = "99 * * * *", "1h"
		}),
		"without its pool": func(h *harness, _ *corev1.Node) { h.Remove(h.pool) },
		"until initialized": func(h *harness, node *corev1.Node) {
			envtest.Edit(h.World, node, func(n *corev1.Node) { delete(n.Labels, karpv1.LabelInitialized) })
		},
		"by its annotation": func(h *harness, node *corev1.Node) {
			envtest.Edit(h.World, node, func(n *corev1.Node) { n.Annotations = map[string]string{karpv1.AnnotationDoNotDisrupt: "true"} })
		},
		"by a daemon's annotation": func(h *harness, node *corev1.Node) {
			pod := envtest.Daemon("backup", node)
			pod.Annotations = map[string]string{karpv1.AnnotationDoNotDisrupt: "true"}
			h.Add(pod)
		},
		"for a pending pod that fits": func(h *harness, _ *corev1.Node) { h.Add(envtest.Pending("web", "1")) },
		"for a pod that the scheduler has nominated": func(h *harness, node *corev1.Node) {
			pod := envtest.Pending("preemptor", "1")
			pod.Status.NominatedNodeName = node.Name
			h.Add(pod)
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(h *harness) {
				_, node := h.add("empty")
				prepare(h, node)
				h.start()
				for range 60 {
					h.pass(time.Second)
					h.want(0, 0)
				}
			})
		})
	}
}

func TestPendingPodThatDoesNotFitKeepsNoNode(t *testing.T) {
	scenario(t, func(h *harness) {
		h.add("empty")
		h.Add(envtest.Pending("giant", "64"))
		h.start()
		h.pass(untilDeleted)
		h.want(1, 1)
	})
}

func TestRemovalIsCalledOff(t *testing.T) {
	for name, change := range map[string]func(*harness, *corev1.Node){
		"a pod that only the API server knows has bound": func(h *harness, node *corev1.Node) {
			pod := envtest.Running("job", node)
			pod.Annotations = map[string]string{karpv1.AnnotationDoNotDisrupt: "true"}
			h.Add(pod)
			h.State.Delete(pod)
		},
		"a pod that fits is pending": func(h *harness, _ *corev1.Node) { h.Add(envtest.Pending("web", "1")) },
		"the budget has closed":      func(h *harness, _ *corev1.Node) { h.setBudgets(karpv1.Budget{Nodes: "0"}) },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(h *harness) {
				_, node := h.add("empty")
				h.start()
				h.pass(untilTainted)
				h.want(1, 0)
				change(h, node)
				h.pass(settleTime + tickEvery)
				h.want(0, 0)
			})
		})
	}
}

func TestMarksOfAnEarlierProcessAreCleared(t *testing.T) {
	scenario(t, func(h *harness) {
		claim, node := envtest.Machine("left")
		kube.AddTaint(node, karpv1.DisruptedTaint())
		condition.SetTrue(claim, karpv1.ConditionDisruptionReason, time.Now())
		h.Add(claim, node, envtest.Running("web", node))
		h.start()
		h.pass(tickEvery)
		h.want(0, 0)
	})
}

func TestLowestBudgetForTheReasonHoldsAtEveryInstant(t *testing.T) {
	scenario(t, func(h *harness) {
		h.setBudgets(
			karpv1.Budget{Nodes: "2"},
			karpv1.Budget{Nodes: "1", Reasons: []karpv1.DisruptionReason{karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonDrifted}},
			karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{karpv1.DisruptionReasonUnderutilized}},
		)
		h.addEmpty(3)
		h.start()
		for gone := range 3 {
			h.pass(time.Minute)
			h.want(gone+1, gone+1)
			for _, claim := range h.deleting() {
				envtest.Edit(h.World, claim, func(c *karpv1.NodeClaim) { condition.SetTrue(c, karpv1.ConditionInstanceTerminating, time.Now()) })
			}
		}
	})
}

func TestPercentageRoundsUpAndCountsUnreadyNodes(t *testing.T) {
	scenario(t, func(h *harness) {
		h.setBudgets(karpv1.Budget{Nodes: "50%"})
		h.addEmpty(4)
		_, sick := h.add("sick")
		h.Add(envtest.Running("web", sick))
		envtest.Edit(h.World, sick, func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
		h.start()
		h.pass(time.Minute)
		h.want(2, 2)
	})
}

func TestScheduledBudgetBlocksOnlyWhileActive(t *testing.T) {
	scenario(t, func(h *harness) {
		// The fake clock starts at midnight UTC.
		h.setBudgets(karpv1.Budget{Nodes: "0", Schedule: "@daily", Duration: "10m"})
		h.add("empty")
		h.start()
		h.pass(10*time.Minute - time.Second)
		h.want(0, 0)
		if h.Said("DisruptionBlocked", "Empty") == 0 {
			h.T.Error("no event says that the budget blocks")
		}
		h.pass(untilDeleted)
		h.want(1, 1)
	})
}

func TestFailingDeletionKeepsItsShareOfTheBudget(t *testing.T) {
	scenario(t, func(h *harness) {
		h.setBudgets(karpv1.Budget{Nodes: "1"})
		h.addEmpty(2)
		h.Refuse(func(verb string, _ client.Object) error {
			if verb == "delete" {
				return errors.New("the API server is away")
			}
			return nil
		})
		h.start()
		h.pass(untilDeleted)
		for range 200 {
			h.pass(time.Second)
			h.want(1, 0)
		}
		h.Refuse(nil)
		h.pass(untilDeleted)
		h.want(1, 1)
	})
}
