package engine

// cell is the places that look the same through some views: one zone, say, or
// one zone and capacity type. A pod with no views has a single cell.
type cell struct {
	// domains has the cell's domain in each view, or absent.
	domains []int32
	offers  *offerSet
	// nodes is nil if the cell has no open node.
	nodes bitset
}

// cells splits a reach by views. The result is shared by all pods that ask the same.
func (p *problem) cells(within *reach, views []*view) []*cell {
	key := p.scratch[:0].number(within.id)
	for _, v := range views {
		key = key.number(v.id)
	}
	p.scratch = key
	return p.partitions.get(key, func() []*cell {
		var cells []*cell
		var members []bitset
		known := memo[int]{}
		domains := make([]int32, len(views))
		var name signature
		locate := func(domainIn func(*view) int32) int {
			name = name[:0]
			for i, v := range views {
				domains[i] = domainIn(v)
				name = name.number(int(domains[i]))
			}
			return known.get(name, func() int {
				cells = append(cells, &cell{domains: append([]int32(nil), domains...)})
				members = append(members, newBitset(len(p.offers)))
				return len(cells) - 1
			})
		}
		for i := range within.offers.members.all() {
			at := locate(func(v *view) int32 { return v.ofOffer(i) })
			members[at].set(i)
		}
		for _, i := range p.openNodes {
			if within.nodes.has(int(i)) {
				at := locate(func(v *view) int32 { return v.ofNode(int(i)) })
				if cells[at].nodes == nil {
					cells[at].nodes = newBitset(len(p.nodes))
				}
				cells[at].nodes.set(int(i))
			}
		}
		for i, c := range cells {
			c.offers = p.intern(members[i])
		}
		return cells
	})
}

func (c *cell) hasNode(node int32) bool { return c.nodes != nil && c.nodes.has(int(node)) }
