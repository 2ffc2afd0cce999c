package nodeclaim

import (
	"maps"
	"testing"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail/dovetail/internal/controller/env/envtest"
)

func TestAttachLimitsAreLearnedFromTheNodesOwnCSINode(t *testing.T) {
	scenario(t, func(h *harness) {
		claim, node := h.machine("a")
		drivers := &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: []metav1.OwnerReference{{Kind: "Node", Name: node.Name, UID: "earlier"}}},
			Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
				{Name: "ebs.csi.aws.com", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(5))}},
				{Name: "efs.csi.aws.com"},
			}},
		}
		h.Add(drivers)
		h.pass(time.Second)
		h.want(h.cloud.attachLimits == nil, "the CSINode of an earlier Node teaches nothing")

		envtest.Edit(h.World, drivers, func(d *storagev1.CSINode) { d.OwnerReferences[0].UID = node.UID })
		h.pass(time.Second)
		h.want(maps.Equal(h.cloud.attachLimits, map[string]int64{"ebs.csi.aws.com": 5}), "the driver's limit is learned")
		requests := h.lifecycle.claimsOfCSINode(t.Context(), drivers)
		h.want(len(requests) == 1 && requests[0].Name == claim.Name, "a change to the CSINode wakes the claim")
	})
}
