package engine

import (
	"maps"
	"slices"
)

// host is a node that pods are planned onto: one of the snapshot's, or a new one.
type host struct {
	// room is the whole of what the planned pods may use, and load is what they do.
	room, load vector
	counts     map[int32]int32
	tenants    []tenant

	// The rest is only for a new node. It may be launched as any offer in set.
	purchase purchase
	set      *offerSet
}

type tenant struct {
	task  *task
	count int
}

// existing returns the host for a node of the snapshot, copying it on first use.
func (a *attempt) existing(node int32) *host {
	if a.hosts[node] == nil {
		a.hosts[node] = &host{room: a.rooms[node], load: a.dimensions.zero(), counts: maps.Clone(a.hostCounts[node])}
	}
	return a.hosts[node]
}

// house puts pods on a host, or with a negative count takes them off.
// Counts by domain are the caller's business.
func (a *attempt) house(h *host, t *task, count int) {
	h.load.add(t.need, count)
	if h.counts == nil && len(t.hostMarks) > 0 {
		h.counts = map[int32]int32{}
	}
	for _, id := range t.hostMarks {
		h.counts[id] += int32(count)
		a.census.totals[id] += int32(count)
	}
	if last := len(h.tenants) - 1; last >= 0 && h.tenants[last].task == t {
		h.tenants[last].count += count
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

// spare says how many more pods of a size the host has room for.
func (h *host) spare(need vector, most int) int {
	for d, amount := range need {
		if amount > 0 {
			free := h.room[d] - h.load[d]
			if free < amount {
				return 0
			}
			most = int(min(int64(most), free/amount))
		}
	}
	return most
}

// shares merges a host's tenants into one share per group.
func (h *host) shares() []Share {
	shares := make([]Share, 0, len(h.tenants))
	for _, t := range h.tenants {
		shares = append(shares, Share{t.task.group, t.count})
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
	best, found := a.cheapest(a.stock, set, load)
	if found {
		h.purchase, h.set, h.room = best, set, best.room
	}
	if h.purchase.offer != nil {
		a.stock.take(h.purchase, 1)
	}
	return found
}
