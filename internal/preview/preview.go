// Package preview plans for a set of objects, with no cluster and no account.
//
// It does what the API server and Kubernetes' own controllers would do with the
// objects, and hands the outcome to the same state and engine as the controller.
package preview

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/catalog"
	"github.com/dovetail/dovetail/internal/catalog/data"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/manifest"
	"github.com/dovetail/dovetail/internal/report"
)

// Options are the inputs besides the objects.
type Options struct {
	Policies cluster.Options
	// MinSaving and SpotToSpot are as in engine.Review.
	MinSaving  float64
	SpotToSpot bool
	Catalog    *data.Catalog
	// CatalogName is how the plan refers to Catalog, such as "the built-in catalog".
	CatalogName string
	Clock       clock.PassiveClock
}

// preview is one plan in the making.
type preview struct {
	Options
	*input
	state    *cluster.State
	storage  *storage
	catalogs map[string]*engine.Catalog
	// idlePools says, for each pool that launches nothing for pending pods, why not.
	idlePools []string
	// waiting names the workloads whose pods are not to be scheduled yet.
	waiting  sets.Set[string]
	replicas map[string]int // by claim of a static pool, its index in plan.Launch
	// placements are those on existing nodes.
	placements []cluster.Placement
	repriced   bool
	pods       int
	solving    time.Duration
	plan       report.Plan
}

// Plan says which nodes the objects need, and which of theirs would go. It does not change them.
func Plan(set *manifest.Set, options Options) (*report.Plan, error) {
	p := &preview{
		Options: options, input: sortOut(set), state: cluster.New(options.Clock, options.Policies),
		waiting: sets.New[string](), replicas: map[string]int{},
	}
	if len(set.Objects) == 0 {
		return nil, errors.New("the input holds no workload, pool or node" + describeSkipped(set, ", only %s"))
	}
	p.storage = newStorage(p.input, p.state)
	p.addVerbatim()
	if err := p.addWorkloads(); err != nil {
		return nil, err
	}
	poolsGiven := len(p.pools) > 0
	if err := p.addPools(catalog.Offline(options.Catalog)); err != nil {
		return nil, err
	}
	p.plan.Notes = append(p.plan.Notes, p.storage.notes()...)

	snapshot := p.state.Snapshot(p.catalogs)
	existing := p.state.Nodes()
	p.reportExisting(existing)
	if slices.ContainsFunc(p.pools, (*karpv1.NodePool).IsStatic) {
		p.growStaticPools(existing)
		snapshot = p.state.Snapshot(p.catalogs)
	}
	p.reportDecision(snapshot, p.decide(snapshot))
	p.disrupt(poolsGiven)
	p.finishReport(set)
	return &p.plan, nil
}

func (p *preview) decide(snapshot *cluster.Snapshot) *cluster.Decision {
	start := p.Clock.Now()
	plan := engine.Solve(&snapshot.Snapshot)
	p.solving += p.Clock.Since(start)
	return snapshot.Decide(plan)
}

// growStaticPools launches the missing replicas first, so that pods can be placed on them.
func (p *preview) growStaticPools(existing []*cluster.Node) {
	have := map[string]int{}
	for _, node := range existing {
		if !node.Deleting {
			have[node.Pool]++
		}
	}
	for _, pool := range p.pools {
		if !pool.IsStatic() || p.catalogs[pool.Name] == nil {
			continue
		}
		missing := int(*pool.Spec.Replicas) - have[pool.Name]
		decision := p.decide(p.state.EmptyNodes(pool.Name, p.catalogs[pool.Name], missing))
		// Random names would order the nodes, and so the plan, differently on each run.
		for i := range decision.Launches {
			decision.Launches[i].Name = fmt.Sprintf("%s/%07d", pool.Name, i)
		}
		p.state.Commit(decision)
		p.reportReplicas(decision.Launches)
		for _, refusal := range decision.Unplaced {
			p.note("Only %d of %s can be launched. %s.", len(decision.Launches), report.Count(missing, "missing replica"), refusal.Reason)
		}
	}
}

func (p *preview) note(format string, args ...any) {
	p.plan.Notes = append(p.plan.Notes, fmt.Sprintf(format, args...))
}

// count holds the limit on pods also where it takes several objects to pass it,
// such as a workload and a buffer sized by it.
func (p *preview) count(owner ref, pods int) error {
	if pods > manifest.MaxPods-p.pods {
		return fmt.Errorf("%s brings the plan past its limit of %s", owner, report.Count(manifest.MaxPods, "pod"))
	}
	p.pods += pods
	return nil
}
