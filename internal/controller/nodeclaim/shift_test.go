package nodeclaim

import (
	"context"
	"testing"
	"time"

	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
)

type shiftedCloud struct{ *fakeCloud }

func (shiftedCloud) Terminate(context.Context, string) error { return cloud.ErrZoneShifted }

func TestZonalShiftDefersTheTerminationButNotTheDrain(t *testing.T) {
	scenario(t, func(h *harness) {
		claim, node := h.machine("a")
		pod := envtest.Running("web", node)
		h.Add(pod)
		h.lifecycle.Cloud = shiftedCloud{h.cloud}
		h.Remove(claim)
		h.pass(time.Hour)
		h.want(!h.exists(pod), "the pod is evicted")
		h.want(h.exists(node) && h.exists(claim), "node and claim stay as long as the instance")
		h.want(h.Said("TerminationDeferred") > 0, "the claim says why")

		h.lifecycle.Cloud = h.cloud
		h.pass(time.Minute)
		h.want(!h.exists(node) && !h.exists(claim) && !h.cloud.running("a"), "all is gone after the shift")
	})
}
