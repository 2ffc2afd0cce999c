package nodeclaim

import (
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
)

func TestInitializationWaitsForRequestedDrivers(t *testing.T) {
	scenario(t, func(h *harness) {
		h.State = cluster.New(h.Clock, cluster.Options{PlanDevices: true})
		claim, node := envtest.Claim("a"), envtest.Joined("a")
		claim.Annotations = map[string]string{karpv1.AnnotationRequestedDRADrivers: "gpu.example.com"}
		h.Add(claim)
		h.pass(time.Second)
		h.Add(node)
		h.pass(time.Minute)
		h.wantCondition(claim, karpv1.ConditionInitialized, "Unknown/DRADriverPoolsNotPublished")

		// No object of the claim's changes, so it has to look by itself.
		h.State.Set(&resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{
			Driver: "gpu.example.com", NodeName: &node.Name, Pool: resourcev1.ResourcePool{Name: node.Name, ResourceSliceCount: 1},
		}})
		h.pass(5 * time.Second)
		h.wantCondition(claim, karpv1.ConditionInitialized, "True")
	})
}
