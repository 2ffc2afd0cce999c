package engine

import "slices"

// view maps places to the domains of one topology key other than the hostname.
type view struct {
	id      int
	key     string
	domains *column // the offers, and then the nodes
	// only, if set, hides the places that a spread does not count.
	only   *places
	offers int
	// population counts the nodes in each domain.
	population *counter
}

func (v *view) ofOffer(i int) int32 {
	if v.only != nil && !v.only.offers.has(i) {
		return absent
	}
	return v.domains.of[i]
}

func (v *view) ofNode(i int) int32 {
	if v.only != nil && !v.only.nodes.has(i) {
		return absent
	}
	return v.domains.of[v.offers+i]
}

// counter counts some pods in each domain of a view, or on each host if it has no view.
type counter struct {
	id   int32
	view *view
	// start is where a view's counts begin in a census.
	start int
	// skew is the maxSkew of the spread that a guard counts the holders of.
	skew int
}

// topology registers the counters that the pods' rules need. All rules must be
// registered before any pod's marks are asked for.
type topology struct {
	market     *market
	selections *selectionIndex
	columns    map[string]*column
	views      memo[*view]
	ports      []portCounter
	counters   int
	domains    int
	// For each pod of the roster, pickersOf has the selections that pick it, and marksOf the counters that it adds to.
	pickersOf [][]*selection
	marksOf   [][]*counter
}

type portCounter struct {
	port    HostPort
	counter *counter
}

func newTopology(m *market) *topology {
	return &topology{
		market: m, selections: newSelectionIndex(), columns: map[string]*column{}, views: memo[*view]{},
	}
}

// view returns nil for the hostname. With a reach, it counts only the places
// in it that also have every one of keys.
func (t *topology) view(key string, within *reach, keys []string) *view {
	if key == LabelHostname {
		return nil
	}
	name := signature(nil).text(key).texts(keys)
	if within != nil {
		name = name.number(within.id)
	}
	return t.views.get(name, func() *view {
		m := t.market
		v := &view{id: len(t.views), key: key, domains: t.column(key), offers: len(m.offers)}
		if within != nil {
			v.only = &places{within.offers.members.clone(), within.nodes.clone()}
			for _, other := range keys {
				v.only.and(m.match(Requirement{Key: other, Operator: Exists}))
			}
		}
		v.population = t.newCounter(v)
		return v
	})
}

func (t *topology) column(key string) *column {
	if t.columns[key] == nil {
		m := t.market
		t.columns[key] = newColumn(len(m.offers)+len(m.nodes), func(i int) (string, bool) {
			if i < len(m.offers) {
				return m.offers[i].label(key)
			}
			value, present := m.nodes[i-len(m.offers)].Labels[key]
			return value, present
		})
	}
	return t.columns[key]
}

// counterIn finds the counter for a view and skew in a list, or adds it.
func (t *topology) counterIn(list *[]*counter, v *view, skew int) *counter {
	for _, k := range *list {
		if k.view == v && k.skew == skew {
			return k
		}
	}
	k := t.newCounter(v)
	k.skew = skew
	*list = append(*list, k)
	return k
}

func (t *topology) newCounter(v *view) *counter {
	k := &counter{id: int32(t.counters), view: v, start: t.domains}
	t.counters++
	if v != nil {
		t.domains += len(v.domains.values)
	}
	return k
}

// repellers registers a pod's required anti-affinity, and returns the counters of its holders.
func (t *topology) repellers(pod *Pod) (held []*counter) {
	for _, term := range pod.AntiAffinity {
		if term.Weight == 0 {
			picked := t.selections.get(term.Selector)
			held = append(held, t.counterIn(&picked.repellers, t.view(term.TopologyKey, nil, nil), 0))
		}
	}
	return held
}

// portCounters returns the counters of a pod's host ports, and registers them.
func (t *topology) portCounters(pod *Pod) (held []*counter) {
	for _, port := range pod.HostPorts {
		at := slices.IndexFunc(t.ports, func(p portCounter) bool { return p.port == port })
		if at < 0 {
			at, t.ports = len(t.ports), append(t.ports, portCounter{port, t.newCounter(nil)})
		}
		held = append(held, t.ports[at].counter)
	}
	return held
}

// marks lists the counters that a pod adds to: those it holds and those that pick it.
func marks(held []*counter, picking []*selection) []*counter {
	all := slices.Clone(held)
	for _, picked := range picking {
		all = append(all, picked.counters...)
	}
	slices.SortFunc(all, func(a, b *counter) int { return int(a.id - b.id) })
	return slices.Compact(all)
}

// countNode adds a node of the snapshot and its pods to a census, or with a
// sign of -1 takes them out. If byHost is not nil, it gets the node's own counts.
func (t *topology) countNode(c census, node int, sign int, byHost *map[int32]int32) {
	if t.counters == 0 {
		return
	}
	for _, v := range t.views {
		c.add(v.population, v.ofNode(node), sign)
	}
	for _, l := range t.market.roster.onNode[node] {
		for _, k := range t.marksOf[l.index] {
			if k.view != nil {
				c.add(k, k.view.ofNode(node), sign*int(l.count))
				continue
			}
			c.change(k.id, sign*int(l.count))
			if byHost != nil {
				if *byHost == nil {
					*byHost = map[int32]int32{}
				}
				(*byHost)[k.id] += l.count
			}
		}
	}
}

// registerRunningPods notes the anti-affinities and host ports of the pods on nodes, and what counts them.
func (t *topology) registerRunningPods() {
	portsMatter := len(t.ports) > 0
	t.marksOf = make([][]*counter, len(t.market.roster.pods))
	for i, pod := range t.market.roster.pods {
		if len(pod.AntiAffinity) > 0 || portsMatter && len(pod.HostPorts) > 0 {
			t.marksOf[i] = append(t.repellers(pod), t.portCounters(pod)...)
		}
	}
	t.pickersOf = make([][]*selection, len(t.marksOf))
	for i, pod := range t.market.roster.pods {
		t.pickersOf[i] = t.selections.picking(pod)
		t.marksOf[i] = marks(t.marksOf[i], t.pickersOf[i])
	}
}

// picking lists the selections that pick a pod, running or not.
func (t *topology) picking(pod *Pod) []*selection {
	if number, runs := t.market.roster.numbers[pod]; runs {
		return t.pickersOf[number]
	}
	return t.selections.picking(pod)
}
