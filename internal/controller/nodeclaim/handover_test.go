package nodeclaim

import (
	"context"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

func (*fakeCloud) Inherit(context.Context, []*karpv1.NodeClaim) error { return nil }

// slowCloud takes its time to answer a launch.
type slowCloud struct {
	*fakeCloud
	delay time.Duration
}

func (s slowCloud) Launch(ctx context.Context, claim *karpv1.NodeClaim, class *awsv1.EC2NodeClass, pool *karpv1.NodePool) (*cloud.Launched, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(s.delay):
		return s.fakeCloud.Launch(ctx, claim, class, pool)
	}
}

func TestLaunchInProgressOutlastsAShutdownBriefly(t *testing.T) {
	for delay, wantRecorded := range map[time.Duration]bool{launchGrace / 2: true, 2 * launchGrace: false} {
		scenario(t, func(h *harness) {
			claim := envtest.Claim("a")
			h.Add(claim)
			h.lifecycle.Cloud = slowCloud{h.cloud, delay}
			ctx, cancel := context.WithTimeout(h.T.Context(), time.Second)
			defer cancel()
			_, err := h.lifecycle.Reconcile(ctx, reconcile.Request{NamespacedName: kube.Named(claim.Name)})
			if recorded := envtest.Latest(h.World, claim).Status.ProviderID != ""; recorded != wantRecorded {
				t.Errorf("a launch of %s: recorded is %v (%v), want %v", delay, recorded, err, wantRecorded)
			}
		})
	}
}

func TestInstanceThatAClaimMayInheritIsNotCollected(t *testing.T) {
	scenario(t, func(h *harness) {
		claim := envtest.Claim("waiting")
		claim.Labels[awsv1.LabelNodeClass] = envtest.Default
		h.Add(claim)
		for _, pool := range []string{envtest.Default, "other"} {
			h.cloud.add(pool).Tags = map[string]string{awsv1.TagNodePool: pool, awsv1.TagNodeClass: envtest.Default}
		}
		time.Sleep(time.Minute)
		h.Must(h.collector().collect(h.T.Context()))
		h.want(h.cloud.running(envtest.Default) && !h.cloud.running("other"), "only the instance of the claim's pool still runs")
	})
}
