package disruption

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/controller/drain"
	"github.com/dovetail/dovetail/internal/controller/kube"
	"github.com/dovetail/dovetail/internal/engine"
)

var reasons = []karpv1.DisruptionReason{karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized, karpv1.DisruptionReasonDrifted}

// View is the cluster at one tick, and what is left of its budgets.
type View struct {
	Now time.Time
	// Nodes are those that have a claim of ours.
	Nodes []*cluster.Node
	Pools map[string]*karpv1.NodePool

	state   *cluster.State
	byClaim map[string]*cluster.Node
	budgets map[string]*budget
	moving  map[string]bool
	// needed names the nodes that pending pods would use. It is worked out on first use.
	needed func() map[string]bool
}

// budget is one pool's count of disruptions.
type budget struct {
	// nodes is the base of percentages, and disrupted how many of them are out of service.
	nodes, disrupted int
	allowed          map[karpv1.DisruptionReason]int
	// problem is why the budgets could not be read. They then allow nothing.
	problem error
	refused karpv1.DisruptionReason
}

func (x *Executor) look(ctx context.Context) (*View, error) {
	pools, err := kube.Pools(ctx, x.Client)
	if err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	view := &View{
		Now:     x.Clock.Now(),
		Pools:   map[string]*karpv1.NodePool{},
		state:   x.State,
		byClaim: map[string]*cluster.Node{},
		budgets: map[string]*budget{},
		moving:  map[string]bool{},
	}
	view.needed = sync.OnceValue(view.findNeeded)
	for _, pool := range pools {
		view.Pools[pool.Name] = pool
		view.budgets[pool.Name] = &budget{allowed: map[karpv1.DisruptionReason]int{}}
	}
	for _, node := range x.State.Nodes() {
		if node.Claim != nil && node.Claim.Spec.NodeClassRef.IsEC2NodeClass() {
			view.add(node)
		}
	}
	for name, budget := range view.budgets {
		for _, reason := range reasons {
			allowed, err := view.Pools[name].AllowedDisruptions(view.Now, budget.nodes, reason)
			if err != nil {
				allowed, budget.problem = 0, err
			}
			budget.allowed[reason] = allowed
		}
	}
	return view, nil
}

func (v *View) add(node *cluster.Node) {
	v.Nodes = append(v.Nodes, node)
	v.byClaim[node.Claim.Name] = node
	budget := v.budgets[node.Pool]
	if budget == nil || !node.Initialized || condition.IsTrue(node.Claim, karpv1.ConditionInstanceTerminating) {
		return
	}
	budget.nodes++
	if isOut(node) {
		budget.disrupted++
	}
}

func isOut(node *cluster.Node) bool {
	return node.Deleting || node.Node == nil || !kube.IsReady(node.Node)
}

// reserve charges the move to the budgets, unless one of them cannot bear it or
// one of its nodes is already moving.
func (v *View) reserve(move Move) bool {
	charges := map[*budget]int{}
	for _, claim := range move.Claims {
		node := v.byClaim[claim]
		budget := v.budgets[node.Pool]
		if v.moving[claim] || budget == nil {
			return false
		}
		// A node that is out of service has been counted, and removing it takes nothing more away.
		if !isOut(node) {
			charges[budget]++
		}
		if budget.disrupted+charges[budget] > budget.allowed[move.Reason] {
			budget.refused = move.Reason
			return false
		}
	}
	for budget, charge := range charges {
		budget.disrupted += charge
	}
	for _, claim := range move.Claims {
		v.moving[claim] = true
	}
	return true
}

func (x *Executor) reportBudgets(view *View) {
	for name := range x.reported {
		if view.Pools[name] == nil {
			x.Metrics.AllowedDisruptions.DeletePartialMatch(map[string]string{"nodepool": name})
		}
	}
	x.reported = view.Pools
	for name, budget := range view.budgets {
		for reason, allowed := range budget.allowed {
			x.Metrics.AllowedDisruptions.WithLabelValues(name, string(reason)).Set(float64(max(0, allowed-budget.disrupted)))
		}
		event := kube.Event{Reason: "DisruptionBlocked", Quiet: time.Minute}
		switch {
		case budget.problem != nil:
			event.Warning, event.Message = true, "No node is disrupted, because a budget cannot be read: "+budget.problem.Error()
		case budget.refused != "" && budget.allowed[budget.refused] == 0:
			event.Message = "The budgets allow no disruption for reason " + string(budget.refused)
		default:
			continue
		}
		x.Events.Record(view.Pools[name], event)
	}
}

// Node returns the node of a claim that a move names.
func (v *View) Node(claim string) *cluster.Node { return v.byClaim[claim] }

// Protection says what forbids disrupting a node with these pods, or returns "".
func (v *View) Protection(node *corev1.Node, pods []*corev1.Pod) string {
	if node.Annotations[karpv1.AnnotationDoNotDisrupt] == "true" {
		return "the node has the annotation " + karpv1.AnnotationDoNotDisrupt
	}
	for _, pod := range pods {
		if kube.Deleting(pod) || cluster.IsTerminal(pod) {
			continue
		}
		if cluster.DoNotDisrupt(pod, v.Now) {
			return fmt.Sprintf("pod %s has the annotation %s", klog.KObj(pod), karpv1.AnnotationDoNotDisrupt)
		}
		if !drain.Awaits(pod, v.Now) {
			continue
		}
		if refusal := drain.BudgetRefusal(v.state, pod); refusal != "" {
			return fmt.Sprintf("pod %s %s", klog.KObj(pod), refusal)
		}
	}
	return ""
}

// Needed reports whether pods are promised to the node, or pending pods would
// go there if it were not tainted.
func (v *View) Needed(node *cluster.Node) bool {
	return len(node.Promised) > 0 || node.Buffered > 0 || v.needed()[node.Name]
}

func (v *View) findNeeded() map[string]bool {
	snapshot := v.state.Snapshot(nil)
	if len(snapshot.Pending) == 0 {
		return nil
	}
	what := snapshot.Snapshot
	what.Nodes = make([]*engine.Node, len(snapshot.Nodes))
	for i, node := range snapshot.Nodes {
		what.Nodes[i] = reopened(node)
	}
	needed := map[string]bool{}
	for _, placement := range engine.Solve(&what).Placements {
		needed[placement.Node.Name] = true
	}
	return needed
}

func reopened(node *engine.Node) *engine.Node {
	open := *node
	open.Taints = nil
	for _, taint := range node.Taints {
		if taint.Key == karpv1.TaintKeyDisrupted {
			open.Closed = false
		} else {
			open.Taints = append(open.Taints, taint)
		}
	}
	return &open
}
