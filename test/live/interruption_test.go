package live

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func TestSpotInterruptionReplacesTheNodeAheadOfEC2(t *testing.T) {
	const notice = 2 * time.Minute
	// After a test that sold spot out, the controller would launch none for minutes.
	if err := stopShared(); err != nil {
		t.Fatal(err)
	}
	c := newCluster(t)
	defer c.tidy()
	c.apply(c.read("testdata/pool.yaml"), c.read("testdata/loners.yaml"))
	c.awaitRunning()
	before := c.instanceIDs()
	doomed := c.box.AWS.Instances()[0]

	warned := time.Now()
	c.inject(awssim.Fault{Kind: awssim.SpotInterruption, Instance: doomed.ID})
	c.awaitEvent("SpotInterrupted", "")
	c.await(func() string {
		if ids, nodes := c.instanceIDs(), len(c.nodes()); slices.Contains(ids, doomed.ID) || len(ids) != 3 || nodes != 3 {
			return fmt.Sprintf("there are %d nodes on %v, want 3 without %s", nodes, ids, doomed.ID)
		}
		return ""
	})
	c.awaitRunning()
	took := time.Since(warned).Round(time.Second)
	if c.Logf("replaced %s after the warning", took); took >= notice {
		t.Errorf("EC2 gives only %s", notice)
	}
	for _, i := range c.box.AWS.Instances() {
		if !slices.Contains(before, i.ID) && i.Type == doomed.Type && i.Zone == doomed.Zone && i.CapacityType == awssim.Spot {
			t.Errorf("%s was launched as spot %s in %s, which EC2 has just taken back", i.ID, i.Type, i.Zone)
		}
	}
}
