// Package validate is the engine's slow twin. It checks a plan by the plainest
// means there are, so that tests can trust it where they cannot trust the
// engine's shortcuts. It uses the engine's data types and none of its logic.
package validate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dovetail/dovetail/internal/engine"
)

// Plan returns the first rule that the plan breaks, or nil. Preferences and
// price are not rules.
func Plan(snapshot *engine.Snapshot, plan *engine.Plan) error {
	return newChecker(snapshot).check(plan)
}

// checker holds what is known of a snapshot before any plan.
type checker struct {
	*engine.Snapshot
	// machines and offered cache launchable and offeredDomains.
	machines []machine
	offered  map[spreadOf][]string
}

func newChecker(snapshot *engine.Snapshot) *checker {
	return &checker{Snapshot: snapshot, offered: map[spreadOf][]string{}}
}

func (c *checker) check(plan *engine.Plan) error {
	if err := c.checkAccounts(plan); err != nil {
		return err
	}
	hosts, err := c.existingHosts(plan)
	if err != nil {
		return err
	}
	outcomes := make([][]machine, len(plan.Launches))
	for i := range plan.Launches {
		launch := &plan.Launches[i]
		if outcomes[i], err = c.checkLaunch(launch); err != nil {
			return fmt.Errorf("launch %d: %w", i, err)
		}
	}
	if err := errors.Join(checkLimits(plan), c.checkReservations(outcomes)); err != nil {
		return err
	}
	return c.checkTopology(hosts, plan, outcomes)
}

// checkAccounts makes sure that every pending pod appears exactly once.
func (c *checker) checkAccounts(plan *engine.Plan) error {
	var shares []engine.Share
	for i := range plan.Launches {
		shares = append(shares, plan.Launches[i].Pods...)
	}
	for _, placement := range plan.Placements {
		shares = append(shares, placement.Pods...)
	}
	for _, unplaced := range plan.Unplaced {
		if len(unplaced.Rejections) != len(c.Pools) {
			return fmt.Errorf("group %d is left out with %d rejections for %d pools", unplaced.Group, len(unplaced.Rejections), len(c.Pools))
		}
		shares = append(shares, unplaced.Share)
	}
	counts := make([]int, len(c.Pending))
	for _, share := range shares {
		if share.Group < 0 || share.Group >= len(counts) || share.Count <= 0 {
			return fmt.Errorf("a share has %d pods of group %d", share.Count, share.Group)
		}
		counts[share.Group] += share.Count
	}
	for i, group := range c.Pending {
		if counts[i] != group.Count {
			return fmt.Errorf("group %d has %d pods, and the plan accounts for %d", i, group.Count, counts[i])
		}
	}
	return nil
}

// existingHosts checks the placements, and returns every node of the snapshot with its new pods.
func (c *checker) existingHosts(plan *engine.Plan) ([]host, error) {
	hosts := make([]host, len(c.Nodes))
	for i, node := range c.Nodes {
		hosts[i] = host{name: "node " + node.Name, label: lookup(node.Labels), taints: node.Taints, running: node.Pods}
	}
	for _, placement := range plan.Placements {
		i := slices.Index(c.Nodes, placement.Node)
		if i < 0 {
			return nil, errors.New("pods are placed on a node that is not in the snapshot")
		}
		hosts[i].planned = append(hosts[i].planned, placement.Pods...)
	}
	for i, node := range c.Nodes {
		if err := nodeHolds(node, c.groups(hosts[i].planned)); err != nil {
			return nil, fmt.Errorf("%s: %w", hosts[i].name, err)
		}
	}
	return hosts, nil
}

func (c *checker) groups(shares []engine.Share) []engine.Group {
	groups := make([]engine.Group, len(shares))
	for i, share := range shares {
		groups[i] = engine.Group{Pod: c.Pending[share.Group].Pod, Count: share.Count}
	}
	return groups
}
