package engine

import (
	"maps"
	"slices"
)

// host is a node that pods are planned onto: one of the snapshot's, or a new one.
type host struct {
	// load is what the planned pods use, and free is what they leave.
	load, free vector
	counts     map[int32]int32
	tenants    []tenant
	// owner is the one attempt that may change a host of the snapshot.
	owner *attempt

	// The rest is only for a new node. It may be launched as any offer in set.
	purchase purchase
	set      *offerSet
	// floor, if set, is room that the node keeps whatever its load.
	floor vector
}

// atLeastFloor is the room that the host needs for a load.
func (h *host) atLeastFloor(load vector) vector {
	if h.floor == nil {
		return load
	}
	room := slices.Clone(load)
	for d, amount := range h.floor {
		room[d] = max(room[d], amount)
	}
	return room
}

type tenant struct {
	task  *task
	count int
}

func (a *attempt) newHost() *host { return &host{load: a.dimensions.zero(), free: a.dimensions.zero()} }

// hostEntry is an entry of an attempt's hosts.
type hostEntry struct {
	node int32
	host *host
}

func (a *attempt) free(node int32) vector {
	if h := a.hosts[node]; h != nil {
		return h.free
	}
	return a.rooms[node]
}

func (a *attempt) countsOn(node int32) map[int32]int32 {
	if h := a.hosts[node]; h != nil {
		return h.counts
	}
	return a.hostCounts[node]
}

// existing returns the attempt's own host for a node of the snapshot, copying it on first use.
func (a *attempt) existing(node int32) *host {
	if h := a.hosts[node]; h == nil || h.owner != a {
		a.displaced = append(a.displaced, hostEntry{node, h})
		a.hosts[node] = &host{owner: a, load: a.dimensions.zero(), free: slices.Clone(a.free(node)), counts: maps.Clone(a.countsOn(node))}
	}
	return a.hosts[node]
}

// receivers lists the nodes of the snapshot that the attempt has put pods on.
func (a *attempt) receivers() (nodes []int32) {
	for _, s := range a.displaced {
		if len(a.hosts[s.node].tenants) > 0 {
			nodes = append(nodes, s.node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// house puts pods on a host, or with a negative count takes them off.
// Counts by domain are the caller's business.
func (a *attempt) house(h *host, t *task, count int) {
	h.load.add(t.need, count)
	h.free.add(t.need, -count)
	if h.counts == nil && len(t.hostMarks) > 0 {
		h.counts = map[int32]int32{}
	}
	for _, id := range t.hostMarks {
		h.counts[id] += int32(count)
		a.census.change(id, count)
	}
	if last := len(h.tenants) - 1; last >= 0 && h.tenants[last].task == t {
		if h.tenants[last].count += count; h.tenants[last].count == 0 {
			h.tenants = h.tenants[:last]
		}
	} else {
		h.tenants = append(h.tenants, tenant{t, count})
	}
}

// welcomes says how many pods the rules by host allow beside these counts, up to most.
func (a *attempt) welcomes(s *stance, counts map[int32]int32, most int) int {
	for i := range s.attachments {
		if r := &s.attachments[i]; counts[r.counter.id] == 0 && !r.mayStart(a.census) {
			return 0
		}
	}
	for i := range s.caps {
		most = min(most, s.caps[i].copies(counts[s.caps[i].counter.id]))
	}
	return most
}

// shares merges a host's tenants into one share per group.
func (a *attempt) shares(h *host) []Share {
	shares := make([]Share, 0, len(h.tenants))
	for _, t := range h.tenants {
		shares = append(shares, Share{a.jobOf[t.task].group, t.count})
	}
	slices.SortFunc(shares, func(a, b Share) int { return a.Group - b.Group })
	merged := shares[:0]
	for _, share := range shares {
		if last := len(merged) - 1; last >= 0 && merged[last].Group == share.Group {
			merged[last].Count += share.Count
		} else {
			merged = append(merged, share)
		}
	}
	return slices.DeleteFunc(merged, func(share Share) bool { return share.Count == 0 })
}

// refit turns a new node into the best offer in set that holds load. If there is none, nothing changes.
func (a *attempt) refit(h *host, set *offerSet, load vector) bool {
	if h.purchase.offer != nil {
		a.stock.take(h.purchase, -1)
	}
	best, found := a.bestPurchase(set, h.atLeastFloor(load))
	if found {
		h.purchase, h.set = best, set
	}
	if h.purchase.offer != nil {
		a.stock.take(h.purchase, 1)
		copy(h.free, h.purchase.room)
		h.free.add(h.load, -1)
	}
	return found
}
