package disruption

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/controller/env"
	"github.com/dovetail/dovetail/internal/controller/kube"
	"github.com/dovetail/dovetail/internal/controller/nodeclaim"
)

// stayEmpty is how long a node must be seen empty, whatever consolidateAfter
// says, so that the gap between a pod and its replacement costs no node.
const stayEmpty = 5 * time.Second

// Emptiness removes the nodes that run nothing but daemons.
type Emptiness struct {
	*env.Env
	Activity *nodeclaim.Activity
	// ChosenFor is how long a node is kept after a plan has put a pod on it.
	ChosenFor time.Duration

	emptySince map[string]time.Time
}

// Propose returns a move for each empty node, dearest first.
func (e *Emptiness) Propose(ctx context.Context, view *View) ([]Move, error) {
	emptySince := map[string]time.Time{}
	var removable []*cluster.Node
	for _, node := range view.Nodes {
		if node.Node == nil || !node.Initialized || node.Deleting || slices.ContainsFunc(node.Pods, cluster.IsMovable) {
			continue
		}
		since := cmp.Or(e.emptySince[node.Claim.Name], view.Now)
		emptySince[node.Claim.Name] = since
		if view.Now.Sub(since) < stayEmpty || !e.consolidatable(view, node) {
			continue
		}
		if protection := view.Protection(node.Node, node.Pods); protection != "" {
			tell(e.Events, node, "DisruptionBlocked", "The node is empty, but "+protection)
			continue
		}
		awaited, err := e.awaited(ctx, view, node)
		if err != nil {
			return nil, err
		}
		if !awaited {
			removable = append(removable, node)
		}
	}
	e.emptySince = emptySince

	slices.SortFunc(removable, func(a, b *cluster.Node) int {
		return cmp.Or(cmp.Compare(b.Price, a.Price), cmp.Compare(a.Name, b.Name))
	})
	moves := make([]Move, len(removable))
	for i, node := range removable {
		moves[i] = Move{Reason: karpv1.DisruptionReasonEmpty, Kind: "empty", Claims: []string{node.Claim.Name}}
	}
	return moves, nil
}

// Objection reads the node's pods from the API server: a pod that the cache has
// yet to show is exactly what it must not miss.
func (e *Emptiness) Objection(ctx context.Context, view *View, move Move) (string, error) {
	node := view.Node(move.Claims[0])
	if node.Node == nil || !e.consolidatable(view, node) {
		return "the node is no longer consolidatable", nil
	}
	if awaited, err := e.awaited(ctx, view, node); awaited || err != nil {
		return "pending pods need the node", err
	}
	pods, err := kube.PodsOn(ctx, e.Live, node.Name)
	if err != nil {
		return "", fmt.Errorf("listing the pods of %s: %w", node.Name, err)
	}
	if slices.ContainsFunc(pods, cluster.IsMovable) {
		return "a pod has bound to the node", nil
	}
	return view.Protection(node.Node, pods), nil
}

func (e *Emptiness) consolidatable(view *View, node *cluster.Node) bool {
	from, ever := e.Activity.ConsolidatableAt(node.Claim, view.Pools[node.Pool])
	return ever && !view.Now.Before(from)
}

// awaited reports whether a pod is about to use the node, by our plan or by the
// scheduler's, which nominates a pod to the node that it has emptied for it.
func (e *Emptiness) awaited(ctx context.Context, view *View, node *cluster.Node) (bool, error) {
	if view.Now.Sub(node.LastChosen) < e.ChosenFor || view.Needed(node) {
		return true, nil
	}
	var nominated corev1.PodList
	if err := e.Client.List(ctx, &nominated, client.MatchingFields{kube.ByNomination: node.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("listing the pods nominated to %s: %w", node.Name, err)
	}
	return len(nominated.Items) > 0, nil
}
