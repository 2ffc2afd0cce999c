// Package disruption removes nodes voluntarily. Methods propose moves; the
// executor carries them out within the pools' budgets.
package disruption

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/controller/env"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

const (
	tickEvery = time.Second
	// settleTime lets the scheduler see the taint, and its last binds land.
	settleTime = 2 * time.Second
	// moveTimeout undoes a move whose writes keep failing.
	moveTimeout = time.Minute
	// sparedFor keeps a node whose move was called off from being tainted again at once.
	sparedFor = 30 * time.Second
	writers   = 32
)

// Move is one decision to remove nodes.
type Move struct {
	Reason karpv1.DisruptionReason
	// Kind labels the move in metrics.
	Kind string
	// Claims name the nodes that go.
	Claims []string
}

// Method is one ground for disruption.
type Method interface {
	// Propose returns moves over candidates, best first. It need not mind budgets.
	Propose(ctx context.Context, view *View) ([]Move, error)
	// Objection says why a move no longer holds, or returns "". Its nodes are tainted by now.
	Objection(ctx context.Context, view *View, move Move) (string, error)
}

// Executor takes each move through three steps: taint the nodes, look again on
// fresh state, delete the claims. Moves are data with a due time, so any number
// are under way at once and nothing sleeps.
//
// A mark without a move is removed. That is how a move is undone, and how the
// leftovers of an earlier process are cleared.
type Executor struct {
	*env.Env
	Methods []Method

	// moves are those under way, and those lately called off.
	moves []*progress
	// reported are the pools that have budget metrics.
	reported map[string]*karpv1.NodePool
}

type progress struct {
	Move
	method   Method
	started  time.Time
	markedAt time.Time
	// calledOffAt is zero while the move is under way.
	calledOffAt time.Time
}

// Start executes until ctx ends.
func (x *Executor) Start(ctx context.Context) error {
	for x.Sleep(ctx, tickEvery) {
		if err := x.tick(ctx); err != nil && ctx.Err() == nil {
			x.Log.ErrorContext(ctx, "disruption failed", "error", err)
		}
	}
	return nil
}

func (x *Executor) tick(ctx context.Context) error {
	view, err := x.look(ctx)
	if err != nil {
		return err
	}
	spared := x.review(ctx, view)
	for _, method := range x.Methods {
		proposed, proposeErr := method.Propose(ctx, view)
		err = errors.Join(err, proposeErr)
		for _, move := range proposed {
			if !slices.ContainsFunc(move.Claims, func(claim string) bool { return spared[claim] }) && view.reserve(move) {
				x.moves = append(x.moves, &progress{Move: move, method: method, started: view.Now})
			}
		}
	}
	x.reportBudgets(view)

	var work errgroup.Group
	work.SetLimit(writers)
	for _, move := range x.moves {
		if move.calledOffAt.IsZero() {
			work.Go(func() error { return quiet(x.advance(ctx, view, move)) })
		}
	}
	for _, node := range view.Nodes {
		if !view.moving[node.Claim.Name] && !node.Deleting && isMarked(node) {
			work.Go(func() error { return quiet(x.unmark(ctx, node)) })
		}
	}
	return errors.Join(err, work.Wait())
}

// quiet drops the errors that the next tick's fresher state cures.
func quiet(err error) error {
	_, err = kube.Result(0, err)
	return err
}

// review charges the moves under way to the view, oldest first, and calls off
// those that a budget has closed on since they began. It returns the claims
// that are spared.
func (x *Executor) review(ctx context.Context, view *View) map[string]bool {
	x.moves = slices.DeleteFunc(x.moves, func(move *progress) bool {
		move.Claims = slices.DeleteFunc(move.Claims, func(claim string) bool {
			return view.byClaim[claim] == nil || view.byClaim[claim].Deleting
		})
		return len(move.Claims) == 0 || !move.calledOffAt.IsZero() && view.Now.Sub(move.calledOffAt) > sparedFor
	})
	spared := map[string]bool{}
	for _, move := range x.moves {
		switch {
		case !move.calledOffAt.IsZero():
		case view.Now.Sub(move.started) > moveTimeout:
			x.callOff(ctx, move, "it did not finish in time")
		case !view.reserve(move.Move):
			x.callOff(ctx, move, "the budget no longer allows it")
		default:
			continue
		}
		for _, claim := range move.Claims {
			spared[claim] = true
		}
	}
	return spared
}

func (x *Executor) advance(ctx context.Context, view *View, move *progress) error {
	if move.markedAt.IsZero() {
		for _, claim := range move.Claims {
			if err := x.mark(ctx, view.byClaim[claim], move.Reason); err != nil {
				return err
			}
		}
		move.markedAt = x.Clock.Now()
		return nil
	}
	if view.Now.Sub(move.markedAt) < settleTime {
		return nil
	}
	objection, err := move.method.Objection(ctx, view, move.Move)
	if err != nil {
		return err
	}
	if objection != "" {
		x.callOff(ctx, move, objection)
		return nil
	}
	reason := strings.ToLower(string(move.Reason))
	for _, claim := range move.Claims {
		node := view.byClaim[claim]
		if err := x.Retire(ctx, node.Claim, reason); err != nil {
			return err
		}
		tell(x.Events, node, "DisruptionTerminating", "Removing the node: "+string(move.Reason))
	}
	x.Metrics.DisruptionDecisions.WithLabelValues("delete", reason, move.Kind).Inc()
	return nil
}

func (x *Executor) callOff(ctx context.Context, move *progress, why string) {
	x.Log.InfoContext(ctx, "called off a disruption", "nodeClaims", move.Claims, "reason", move.Reason, "because", why)
	x.Metrics.FailedValidations.WithLabelValues(move.Kind).Inc()
	move.calledOffAt = x.Clock.Now()
}

func isMarked(node *cluster.Node) bool {
	return node.Node != nil && kube.HasTaint(node.Node, karpv1.DisruptedTaint()) ||
		condition.Get(node.Claim, karpv1.ConditionDisruptionReason) != nil
}

func (x *Executor) mark(ctx context.Context, node *cluster.Node, reason karpv1.DisruptionReason) error {
	return x.edit(ctx, node, kube.AddTaint, func(claim *karpv1.NodeClaim) {
		condition.Set(claim, karpv1.ConditionDisruptionReason, "True", string(reason), string(reason), x.Clock.Now())
	})
}

func (x *Executor) unmark(ctx context.Context, node *cluster.Node) error {
	return x.edit(ctx, node, kube.RemoveTaint, func(claim *karpv1.NodeClaim) {
		condition.Clear(claim, karpv1.ConditionDisruptionReason, x.Clock.Now())
	})
}

// edit hands its own writes to State, so that the next plan already knows them.
func (x *Executor) edit(ctx context.Context, node *cluster.Node, retaint func(*corev1.Node, corev1.Taint), editClaim func(*karpv1.NodeClaim)) error {
	if node.Node != nil {
		edited, err := x.EditNode(ctx, node.Node, func(n *corev1.Node) { retaint(n, karpv1.DisruptedTaint()) })
		if err != nil {
			return err
		}
		x.State.Set(edited)
	}
	claim := node.Claim.DeepCopy()
	editClaim(claim)
	if err := x.SaveStatus(ctx, node.Claim, claim); err != nil {
		return fmt.Errorf("marking for disruption: %w", err)
	}
	x.State.Set(claim)
	return nil
}

func tell(events *kube.Events, node *cluster.Node, reason, message string) {
	events.Normal(node.Claim, reason, message)
	if node.Node != nil {
		events.Normal(node.Node, reason, message)
	}
}
