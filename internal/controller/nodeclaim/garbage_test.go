package nodeclaim

import (
	"errors"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

func (h *harness) collector() *Collector { return &Collector{Env: h.Env, Cloud: h.cloud} }

func TestOnlyOldUnclaimedInstancesAreCollected(t *testing.T) {
	scenario(t, func(h *harness) {
		const launchID = "6f1d4a52-3c0b-4e57-9d2a-7b8e5c1f0a94"
		h.machine("claimed")
		h.cloud.add("stray")
		strayNode := envtest.Joined("stray")
		unrecorded := envtest.Claim("unrecorded")
		unrecorded.Annotations = map[string]string{cloud.AnnotationLaunch: launchID + "@" + time.Now().Format(time.RFC3339)}
		h.cloud.add("unrecorded").LaunchID = launchID
		h.Add(strayNode, unrecorded)
		time.Sleep(time.Minute)
		h.cloud.add("young")

		h.Must(h.collector().collect(h.T.Context()))
		h.want(!h.cloud.running("stray") && !h.exists(strayNode), "the stray and its Node are gone")
		for _, name := range []string{"claimed", "unrecorded", "young"} {
			h.want(h.cloud.running(name), name+" still runs")
		}
	})
}

func TestStaleCacheCostsNoInstance(t *testing.T) {
	scenario(t, func(h *harness) {
		h.machine("a")
		time.Sleep(time.Minute)
		h.Client = envtest.New(h.T).Client
		h.Must(h.collector().collect(h.T.Context()))
		h.want(h.cloud.running("a"), "the instance still runs")
	})
}

func TestClaimIsCollectedOnceItsInstanceIsGoneAndItsNodeSilent(t *testing.T) {
	scenario(t, func(h *harness) {
		dead, deadNode := h.machine("dead")
		ready, _ := h.machine("ready")
		silent, silentNode := h.machine("silent")
		h.silence(deadNode)
		h.silence(silentNode)
		delete(h.cloud.instances, dead.Status.ProviderID)
		delete(h.cloud.instances, ready.Status.ProviderID)

		h.Must(h.collector().collect(h.T.Context()))
		h.pass(time.Minute)
		h.want(!h.exists(dead) && h.exists(ready) && h.exists(silent), "only the dead claim is gone")
	})
}

func TestFailedListingCollectsNothing(t *testing.T) {
	scenario(t, func(h *harness) {
		claim, node := h.machine("unlisted")
		h.silence(node)
		clear(h.cloud.instances)
		h.cloud.add("stray")
		h.cloud.listErr = errors.New("the second page failed")
		time.Sleep(time.Minute)

		err := h.collector().collect(h.T.Context())
		h.want(errors.Is(err, h.cloud.listErr), "the error is returned")
		h.want(h.cloud.running("stray") && !kube.Deleting(envtest.Latest(h.World, claim)), "nothing is touched")
	})
}

func TestDeletedNodeWithoutAClaimIsDrainedAndReleased(t *testing.T) {
	scenario(t, func(h *harness) {
		_, node := envtest.Machine("orphan")
		h.Add(node, envtest.Running("web", node))
		removed := h.removals()
		h.Remove(node)
		for range 2 {
			_, err := h.collector().releaseOrphan(h.T.Context(), reconcile.Request{NamespacedName: kube.Named(node.Name)})
			h.Must(err)
		}
		h.wantRemoved(removed, "web")
		h.want(!h.exists(node), "the Node is gone")
	})
}
