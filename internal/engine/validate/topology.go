package validate

import (
	"fmt"
	"slices"

	"github.com/dovetail/dovetail/internal/engine"
)

// world is the cluster with every launch settled and every planned pod on its host.
type world struct {
	*checker
	hosts []host
	// pods lists each distinct pod once, and lots says where it is.
	pods []*engine.Pod
	lots map[*engine.Pod][]*lot
	// bound has a lot for each pod that checkOrder has bound, in its order.
	bound []*lot
}

// lot is the copies of one pod on one host.
type lot struct {
	pod   *engine.Pod
	host  *host
	count int
	// waiting is how many are not bound yet. It starts at count for planned pods.
	waiting int
	// gates must all be open to bind one, and doing so adds to the tallies.
	gates   []gate
	tallies []*tally
}

func (c *checker) newWorld(hosts []host) *world {
	w := &world{checker: c, hosts: hosts, lots: map[*engine.Pod][]*lot{}}
	add := func(l *lot) {
		if w.lots[l.pod] == nil {
			w.pods = append(w.pods, l.pod)
		}
		w.lots[l.pod] = append(w.lots[l.pod], l)
	}
	for i := range hosts {
		for _, group := range hosts[i].running {
			add(&lot{pod: group.Pod, host: &hosts[i], count: group.Count})
		}
		for _, group := range c.groups(hosts[i].planned) {
			add(&lot{pod: group.Pod, host: &hosts[i], count: group.Count, waiting: group.Count})
		}
	}
	return w
}

// selected returns the lots of the pods that pass, among pods.
func (w *world) selected(pods []*engine.Pod, pass func(*engine.Pod) bool) []*lot {
	var lots []*lot
	for _, pod := range pods {
		if pass(pod) {
			lots = append(lots, w.lots[pod]...)
		}
	}
	return lots
}

func (w *world) plannedPods() []*engine.Pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(pod *engine.Pod) bool {
		return !slices.ContainsFunc(w.lots[pod], func(l *lot) bool { return l.waiting > 0 })
	})
}

// checkAntiAffinity needs no order: a term binds whichever of two pods comes second.
func (w *world) checkAntiAffinity() error {
	planned := w.plannedPods()
	for _, pod := range w.pods {
		// What is running already is not the plan's fault.
		others := planned
		if slices.Contains(planned, pod) {
			others = w.pods
		}
		for _, term := range required(pod.AntiAffinity) {
			unwanted := w.selected(others, func(other *engine.Pod) bool { return selectsPod(term.Selector, other) })
			if err := apart(w.lots[pod], unwanted, term.TopologyKey); err != nil {
				return err
			}
		}
	}
	return nil
}

func apart(owners, unwanted []*lot, key string) error {
	for _, a := range owners {
		here, labelled := a.host.domain(key)
		for _, b := range unwanted {
			there, alsoLabelled := b.host.domain(key)
			if labelled && alsoLabelled && here == there && (a != b || a.count > 1) && a.waiting+b.waiting > 0 {
				return fmt.Errorf("anti-affinity: %s on %s repels %s on %s over %s", name(a.pod), a.host.name, name(b.pod), b.host.name, key)
			}
		}
	}
	return nil
}

// tally counts the bound pods that a rule selects, in each domain of its key.
type tally struct {
	key    string
	counts map[string]int
	total  int
	// waiting are the planned lots that will add to it.
	waiting []*lot
}

func newTally(key string, lots []*lot) *tally {
	t := &tally{key: key, counts: map[string]int{}}
	for _, l := range lots {
		if l.waiting == 0 {
			t.add(l.host, l.count)
		} else {
			t.waiting, l.tallies = append(t.waiting, l), append(l.tallies, t)
		}
	}
	return t
}

func (t *tally) add(h *host, pods int) {
	if domain, labelled := h.domain(t.key); labelled {
		t.counts[domain] += pods
		t.total += pods
	}
}

// gate is one of the kube-scheduler's filters for one pod.
type gate struct {
	rule    string
	tallies []*tally
	open    func(*host) bool
	// easedBy reports whether a selected pod in the domain there could help to open it here.
	easedBy func(here, there string) bool
}

func (w *world) gates(pod *engine.Pod) []gate {
	var gates []gate
	for i, spread := range requiredSpreads(pod) {
		gates = append(gates, w.spreadGate(spreadOf{pod, i}, spread))
	}
	if terms := required(pod.Affinity); len(terms) > 0 {
		gates = append(gates, w.affinityGate(pod, terms))
	}
	return gates
}

// affinityGate follows the kube-scheduler, which counts only the pods that match every term.
func (w *world) affinityGate(pod *engine.Pod, terms []engine.PodTerm) gate {
	wanted := func(other *engine.Pod) bool {
		return !slices.ContainsFunc(terms, func(term engine.PodTerm) bool { return !selectsPod(term.Selector, other) })
	}
	g := gate{rule: "affinity", easedBy: func(here, there string) bool { return here == there }}
	lots := w.selected(w.pods, wanted)
	for _, term := range terms {
		g.tallies = append(g.tallies, newTally(term.TopologyKey, lots))
	}
	g.open = func(h *host) bool {
		near, first := true, wanted(pod)
		for _, t := range g.tallies {
			domain, labelled := h.domain(t.key)
			if !labelled {
				return false
			}
			near, first = near && t.counts[domain] > 0, first && t.total == 0
		}
		return near || first
	}
	return g
}

// spreadOf names one of a pod's required spreads.
type spreadOf struct {
	pod   *engine.Pod
	index int
}

func (w *world) spreadGate(id spreadOf, spread engine.Spread) gate {
	pod, key, all := id.pod, spread.TopologyKey, requiredSpreads(id.pod)
	counted := func(h *host) bool {
		return hasKeys(h.domain, all) &&
			(spread.IgnoreNodeAffinity || selectsNode(pod, h.label)) && (!spread.HonorTaints || tolerates(pod, h.taints))
	}
	lots := w.selected(w.pods, func(other *engine.Pod) bool { return selectsPod(spread.Selector, other) })
	t := newTally(key, slices.DeleteFunc(lots, func(l *lot) bool { return !counted(l.host) }))

	// Over hostnames there are no domains to compare with: the minimum is 0.
	var domains []string
	if key != engine.LabelHostname {
		domains = slices.Clone(w.offeredDomains(id, key))
		for i := range w.hosts {
			if domain, _ := w.hosts[i].domain(key); !slices.Contains(domains, domain) && counted(&w.hosts[i]) {
				domains = append(domains, domain)
			}
		}
	}
	self := 0
	if selectsPod(spread.Selector, pod) {
		self = 1
	}
	return gate{
		rule: "spread over " + key, tallies: []*tally{t},
		open: func(h *host) bool {
			domain, labelled := h.domain(key)
			return labelled && t.counts[domain]+self-t.lowest(domains, spread.MinDomains) <= spread.MaxSkew
		},
		easedBy: func(here, there string) bool { return here != there && len(domains) >= max(spread.MinDomains, 1) },
	}
}

func hasKeys(label labels, spreads []engine.Spread) bool {
	return !slices.ContainsFunc(spreads, func(spread engine.Spread) bool {
		_, present := label(spread.TopologyKey)
		return !present
	})
}

func (t *tally) lowest(domains []string, minDomains int) int {
	if len(domains) < max(minDomains, 1) {
		return 0
	}
	lowest := t.total
	for _, domain := range domains {
		lowest = min(lowest, t.counts[domain])
	}
	return lowest
}

// offeredDomains are the values of a key on the machines that could be launched for a pod.
func (c *checker) offeredDomains(id spreadOf, key string) []string {
	if domains, known := c.offered[id]; known {
		return domains
	}
	var domains []string
	for _, m := range c.launchable() {
		domain, labelled := m.label(key)
		if !labelled || slices.Contains(domains, domain) || !tolerates(id.pod, m.pool.Taints) || !selectsNode(id.pod, m.label) {
			continue
		}
		if listed(m, key) && hasKeys(m.label, requiredSpreads(id.pod)) && c.machineHolds(m, []engine.Group{{Pod: id.pod, Count: 1}}) == nil {
			domains = append(domains, domain)
		}
	}
	c.offered[id] = domains
	return domains
}

// listed is false for an open label with endless values, which cannot all be domains.
func listed(m machine, key string) bool {
	_, open := m.picked[key]
	return !open || slices.ContainsFunc(m.pool.OpenLabels, func(r engine.Requirement) bool { return r.Key == key && r.Operator == engine.In })
}
