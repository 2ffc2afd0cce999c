package nodeclaim

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// lagging is a cache whose Nodes and pods stand still.
type lagging struct {
	client.Client
	past client.Reader
}

func (l lagging) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch list.(type) {
	case *corev1.NodeList, *corev1.PodList:
		return l.past.List(ctx, list, options...)
	default:
		return l.Client.List(ctx, list, options...)
	}
}

// lag makes the cache show only these Nodes and pods, until catchUp is called.
func (h *harness) lag(shown ...client.Object) (catchUp func()) {
	current := h.Client
	h.Client = lagging{current, envtest.New(h.T, shown...).Client}
	return func() { h.Client, h.changed = current, true }
}

func TestUnreadableClaimKeepsItsInstanceAndShieldsNoStray(t *testing.T) {
	scenario(t, func(h *harness) {
		claim, _ := envtest.Machine("unreadable")
		h.Live = envtest.WithUnreadable(h.Live, claim)
		h.cloud.add("unreadable")
		h.cloud.add("stray")
		time.Sleep(time.Minute)
		h.Must(h.collector().collect(h.T.Context()))
		h.want(h.cloud.running("unreadable") && !h.cloud.running("stray"), "only the stray is terminated")
	})
}

func TestInstanceThatStopsBeforeItJoinsIsGivenUpSoon(t *testing.T) {
	for _, state := range []ec2types.InstanceStateName{ec2types.InstanceStateNameShuttingDown, ec2types.InstanceStateNameStopped, ""} {
		t.Run(string(state), func(t *testing.T) {
			scenario(t, func(h *harness) {
				claim := envtest.Claim("a")
				h.Add(claim)
				h.pass(time.Minute)
				var last *karpv1.NodeClaim
				h.Observe(func(before, _ client.Object) { last, _ = before.(*karpv1.NodeClaim) })
				if h.cloud.instances[envtest.ProviderID("a")].State = state; state == "" {
					clear(h.cloud.instances)
				}
				h.pass(bootCheckEvery + terminationPoll)
				h.want(!h.exists(claim) && len(h.cloud.instances) == 0, "claim and instance are gone")
				h.want(FailedToJoin(last, time.Now()) && slices.Equal(h.outcomes, []string{karpv1.ReasonRegistrationFailed}), "the pool hears of it")
				h.want(h.Said("Warning InstanceStopped", envtest.ProviderID("a")) == 1, "an event names the instance")
			})
		})
	}
}

func TestPromptBootCostsNoLookup(t *testing.T) {
	scenario(t, func(h *harness) {
		h.Add(envtest.Claim("a"))
		h.pass(bootCheckEvery)
		h.Add(envtest.Joined("a"))
		h.pass(time.Hour)
		h.want(h.cloud.gets == 0, "EC2 was not asked")
	})
}

func TestInstanceThatEC2ShowsLateIsNotTakenForGone(t *testing.T) {
	scenario(t, func(h *harness) {
		kept, deleted := envtest.Claim("kept"), envtest.Claim("deleted")
		h.cloud.hidden = true
		h.Add(kept, deleted)
		_, notReady := h.machine("starting")
		h.silence(notReady)
		h.pass(time.Second)
		h.Remove(deleted)
		h.pass(time.Minute)
		h.Must(h.collector().retireIfDead(h.T.Context(), envtest.Latest(h.World, envtest.Claim("starting"))))
		h.want(h.exists(deleted), "the deleted claim waits for its instance")
		for _, name := range []string{"kept", "starting"} {
			h.want(!kube.Deleting(envtest.Latest(h.World, envtest.Claim(name))), name+" is kept")
		}

		h.cloud.hidden = false
		h.pass(2 * terminationPoll)
		h.want(!h.exists(deleted) && !h.cloud.running("deleted"), "the deleted claim takes its instance along")

		h.cloud.hidden = true
		h.pass(cloud.SettleTime)
		h.want(!h.exists(kept), "a lasting absence is believed")
	})
}

func TestNodeJoinsWhileTheCacheLags(t *testing.T) {
	scenario(t, func(h *harness) {
		claim, node := envtest.Claim("a"), envtest.Joined("a")
		h.holding = true
		h.Add(node)
		envtest.Edit(h.World, node, func(n *corev1.Node) { n.Labels["changed"] = "since" })
		h.lag(envtest.Joined("a"))
		var writes int
		h.Refuse(func(_ string, object client.Object) error {
			if _, isNode := object.(*corev1.Node); isNode {
				writes++
			}
			return nil
		})
		h.Add(claim)
		h.pass(20 * time.Second)
		h.holding = false
		h.pass(time.Second)
		h.wantCondition(claim, karpv1.ConditionInitialized, "True")
		h.want(writes <= 4, "the Node is not written again and again")
	})
}

func TestStaleCacheCutsNoDrainShort(t *testing.T) {
	open := func(h *harness) (*karpv1.NodeClaim, *corev1.Node) { return h.machine("a") }
	for name, c := range map[string]struct {
		start func(*harness) (*karpv1.NodeClaim, *corev1.Node)
		shown func(*corev1.Node) []client.Object
	}{
		"no Node": {open, func(*corev1.Node) []client.Object { return nil }},
		"no pod": {open, func(node *corev1.Node) []client.Object {
			closed := node.DeepCopy()
			closed.ResourceVersion, closed.Finalizers, closed.Spec.Taints = "", nil, []corev1.Taint{karpv1.DisruptedTaint()}
			closed.Labels[corev1.LabelNodeExcludeBalancers] = "karpenter"
			return []client.Object{closed}
		}},
		"a Node that has yet to open": {
			func(h *harness) (*karpv1.NodeClaim, *corev1.Node) {
				return h.machine("a", func(c *karpv1.NodeClaim) { c.Status.NodeName, c.Status.Conditions = "", nil })
			},
			func(*corev1.Node) []client.Object { return []client.Object{envtest.Joined("a")} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(h *harness) {
				claim, node := c.start(h)
				h.Add(envtest.Running("web", node))
				removed := h.removals()
				catchUp := h.lag(c.shown(node)...)
				h.Remove(claim)
				h.pass(time.Minute)
				h.want(h.cloud.running("a"), "the instance runs while it has a pod")
				catchUp()
				h.pass(time.Minute)
				h.wantRemoved(removed, "web")
				h.want(!h.exists(claim) && !h.cloud.running("a"), "the drain ends once the cache has caught up")
			})
		})
	}
}

func TestOrphanIsNotReleasedOnAStaleViewOfItsPods(t *testing.T) {
	scenario(t, func(h *harness) {
		_, node := envtest.Machine("orphan")
		h.Add(node, envtest.Running("web", node))
		h.Remove(node)
		h.lag()
		for range 2 {
			_, err := h.collector().releaseOrphan(h.T.Context(), reconcile.Request{NamespacedName: kube.Named(node.Name)})
			h.Must(err)
		}
		h.want(h.exists(node), "the Node waits for its pod")
	})
}

func TestFailedCollectionIsRepeatedSoon(t *testing.T) {
	scenario(t, func(h *harness) {
		lists := &countingCloud{fakeCloud: h.cloud}
		h.cloud.listErr = errors.New("throttled")
		ctx, cancel := context.WithTimeout(h.T.Context(), time.Hour+time.Second)
		defer cancel()
		h.Must((&Collector{Env: h.Env, Cloud: lists}).Start(ctx))
		h.want(lists.count > int(time.Hour/earlyEvery), "a round every 20 s")
	})
}

type countingCloud struct {
	*fakeCloud
	count int
}

func (c *countingCloud) List(ctx context.Context) ([]*cloud.Instance, error) {
	c.count++
	return c.fakeCloud.List(ctx)
}
