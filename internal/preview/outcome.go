package preview

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dovetail/dovetail/internal/catalog/data"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/manifest"
	"github.com/dovetail/dovetail/internal/report"
)

func (p *preview) reportExisting(nodes []*cluster.Node) {
	var unpriced []string
	for _, node := range nodes {
		p.plan.CostPerHour.Before += node.Price
		if node.Deleting {
			p.plan.Remove = append(p.plan.Remove, report.Removal{Node: node.Name, Reason: "Deleting"})
		} else {
			p.plan.CostPerHour.After += node.Price
		}
		if !node.Priced {
			unpriced = append(unpriced, node.Name)
		}
	}
	if len(unpriced) > 0 {
		p.note("The cost leaves out nodes whose type and zone are not in %s: %s.", p.CatalogName, report.Few(unpriced))
	}
}

// reportReplicas remembers where it put each, for the pods that are placed on them later.
func (p *preview) reportReplicas(launches []cluster.Launch) {
	for i := range launches {
		p.replicas[launches[i].Name] = len(p.plan.Launch)
		p.reportLaunch(&launches[i])
	}
}

func (p *preview) reportLaunch(launch *cluster.Launch) {
	p.plan.CostPerHour.After += launch.Offering.Price
	p.plan.Launch = append(p.plan.Launch, report.Launch{
		NodePool:     launch.Pool.Name,
		InstanceType: launch.Shape.Name,
		Zone:         launch.Offering.Zone,
		CapacityType: launch.Offering.CapacityType,
		PricePerHour: round(launch.Offering.Price),
		Requested:    sizeOf(launch.Requests),
		Allocatable:  sizeOf(launch.Shape.Allocatable),
		Pods:         p.byOwner(launch.Pods),
	})
}

func (p *preview) reportPlacement(placement cluster.Placement) {
	at, isReplica := p.replicas[placement.Node.Name]
	if !isReplica {
		p.placements = append(p.placements, placement)
		return
	}
	replica := &p.plan.Launch[at]
	replica.Pods = p.byOwner(placement.Pods)
	for _, pods := range placement.Pods {
		size := sizeOf(pods.Requests)
		replica.Requested.MilliCPU += size.MilliCPU * int64(pods.Count)
		replica.Requested.MemoryBytes += size.MemoryBytes * int64(pods.Count)
	}
}

// mergePlacements gives a node one entry, although pending pods and several moves may use it.
func (p *preview) mergePlacements() {
	byNode := map[string][]cluster.Pods{}
	for _, placement := range p.placements {
		name := placement.Node.Name
		if byNode[name] == nil {
			p.plan.Place = append(p.plan.Place, report.Placement{Node: name})
		}
		byNode[name] = append(byNode[name], placement.Pods...)
	}
	for i := range p.plan.Place {
		p.plan.Place[i].Pods = p.byOwner(byNode[p.plan.Place[i].Node])
	}
}

func (p *preview) reportDecision(snapshot *cluster.Snapshot, decision *cluster.Decision) {
	for _, placement := range decision.Placements {
		p.reportPlacement(placement)
	}
	for i := range decision.Launches {
		p.reportLaunch(&decision.Launches[i])
	}
	for _, refusal := range decision.Unplaced {
		reasons := p.idlePools()
		if len(snapshot.Pools) > 0 {
			reasons = slices.Concat([]string{refusal.Reason}, reasons)
		}
		const shown = 3 // the notes have the others
		p.reportUnplaced(refusal.Pods, strings.Join(reasons[:min(len(reasons), shown)], "; "))
	}
	for _, refusal := range snapshot.Skipped {
		p.reportUnplaced(refusal.Pods, refusal.Reason)
	}

	unsized := 0
	for _, group := range snapshot.Pending {
		if sizeOf(group.Pod.Requests) == (report.Size{}) {
			unsized += group.Count
		}
	}
	if unsized > 0 && len(p.plan.Launch) > 0 {
		p.note("Nodes are sized by requests, and there are none for CPU or memory on %s.", report.Count(unsized, "pod"))
	}
}

func (p *preview) reportUnplaced(pods []cluster.Pods, reason string) {
	for _, owned := range p.byOwner(pods) {
		p.plan.Unplaced = append(p.plan.Unplaced, report.Unplaced{Pods: owned, Reason: reason})
	}
}

func (p *preview) byOwner(pods []cluster.Pods) []report.Pods {
	var out []report.Pods
	index := make(map[ref]int, len(pods))
	for _, share := range pods {
		owner := p.ownerOf(share.Pod)
		at, known := index[owner]
		if !known {
			at, index[owner] = len(out), len(out)
			out = append(out, report.Pods{Namespace: owner.namespace, Owner: owner.String()})
		}
		out[at].Count += share.Count
	}
	return out
}

func (p *preview) finishReport() {
	p.mergePlacements()
	p.plan.Notes, p.plan.Prices = p.Notes, p.Prices
	cost := &p.plan.CostPerHour
	cost.Before, cost.After = round(cost.Before), max(round(cost.After), 0)
	p.plan.SolveSeconds = p.solving.Seconds()
}

func (c *Cluster) describePrices() {
	c.Prices = "on-demand list prices of " + c.Catalog.Region + " from " + c.CatalogName
	if slices.ContainsFunc(c.Catalog.InstanceTypes, func(t data.InstanceType) bool { return len(t.SpotPrices) > 0 }) {
		c.Prices += "; spot prices as recorded there, else modelled"
	} else {
		c.Prices += "; spot prices are modelled"
	}
	if c.repriced {
		c.Prices += "; NodeOverlays applied"
	}
}

// describeSkipped fills format with the kinds and their numbers, or is empty if there are none.
func describeSkipped(set *manifest.Set, format string) string {
	if len(set.Skipped) == 0 {
		return ""
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(set.Skipped)) {
		kinds = append(kinds, fmt.Sprintf("%d %s", set.Skipped[kind], kind))
	}
	return fmt.Sprintf(format, strings.Join(kinds, ", "))
}

func sizeOf(resources engine.Resources) report.Size {
	return report.Size{MilliCPU: resources[engine.CPU], MemoryBytes: resources[engine.Memory]}
}

// round drops the noise of adding floats, and no digit that AWS quotes.
func round(usd float64) float64 { return math.Round(usd*1e8) / 1e8 }

// idlePools says, for each pool that launches nothing for pending pods, why not.
func (p *preview) idlePools() []string {
	var reasons []string
	for _, pool := range p.pools {
		if problem := p.Idle[pool.Name]; problem != "" {
			reasons = append(reasons, fmt.Sprintf("NodePool %s: %s", pool.Name, problem))
		} else if pool.IsStatic() {
			reasons = append(reasons, fmt.Sprintf("NodePool %s: it is static, and none of its replicas takes the pod", pool.Name))
		}
	}
	return reasons
}
