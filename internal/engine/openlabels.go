package engine

import (
	"maps"
	"slices"
	"strconv"
)

// maxVariantsPerPod bounds the product of a pod's choices over several open keys.
const maxVariantsPerPod = 256

// labelWishes is what the pending pods say about open labels.
type labelWishes struct {
	// wishes are the distinct ways in which pods select on open keys.
	wishes []Requirements
	// spanned are the open keys that are somebody's topology key, so that each value matters.
	spanned map[string]bool
}

func collectLabelWishes(snapshot *Snapshot) labelWishes {
	open := map[string]bool{}
	for _, pool := range snapshot.Pools {
		for _, r := range pool.OpenLabels {
			open[r.Key] = true
		}
	}
	found := labelWishes{wishes: []Requirements{nil}, spanned: map[string]bool{}}
	if len(open) == 0 {
		return found
	}
	seen := memo[bool]{}
	for _, group := range snapshot.Pending {
		for _, wish := range podWishes(group.Pod, open) {
			seen.get(signature(nil).requirements(wish), func() bool {
				found.wishes = append(found.wishes, wish)
				return true
			})
		}
		for _, spread := range group.Pod.Spreads {
			found.spanned[spread.TopologyKey] = true
		}
		for _, term := range slices.Concat(group.Pod.Affinity, group.Pod.AntiAffinity) {
			found.spanned[term.TopologyKey] = true
		}
	}
	for _, node := range snapshot.Nodes {
		for _, group := range node.Pods {
			for _, term := range group.Pod.AntiAffinity {
				found.spanned[term.TopologyKey] = true
			}
		}
	}
	return found
}

// podWishes lists each way to satisfy the pod, cut down to the open keys.
func podWishes(pod *Pod, open map[string]bool) []Requirements {
	onOpenKeys := func(rs Requirements) (kept Requirements) {
		for _, r := range rs {
			if open[r.Key] {
				kept = append(kept, r)
			}
		}
		return kept
	}
	wishes := []Requirements{onOpenKeys(pod.NodeSelector)}
	combine := func(alternatives []Requirements) {
		if !slices.ContainsFunc(alternatives, func(rs Requirements) bool { return onOpenKeys(rs) != nil }) {
			return
		}
		var combined []Requirements
		for _, wish := range wishes[:min(len(wishes), maxVariantsPerPod)] {
			for _, alternative := range alternatives {
				combined = append(combined, slices.Concat(wish, onOpenKeys(alternative)))
			}
		}
		wishes = combined
	}
	combine(pod.NodeTerms)
	for _, alternatives := range pod.VolumeTerms {
		combine(alternatives)
	}
	if len(pod.PreferredNodeTerms) > 0 {
		optional := []Requirements{nil}
		for _, preferred := range pod.PreferredNodeTerms {
			optional = append(optional, preferred.Term)
		}
		combine(optional)
	}
	return wishes
}

// variants lists the values of a pool's open labels that are worth launching
// with: the pool's own first choice, and then what each pod needs.
func (w labelWishes) variants(pool *Pool) []map[string]string {
	byKey := map[string]Requirements{}
	for _, r := range pool.OpenLabels {
		byKey[r.Key] = append(byKey[r.Key], r)
	}
	keys := slices.Sorted(maps.Keys(byKey))
	var variants []map[string]string
	seen := memo[bool]{}
	for _, wish := range w.wishes {
		for _, labels := range w.grant(wish, keys, byKey) {
			var key signature
			for _, name := range keys {
				value, present := labels[name]
				key = key.text(value).flag(present)
			}
			seen.get(key, func() bool {
				variants = append(variants, labels)
				return true
			})
		}
	}
	return variants
}

func (w labelWishes) grant(wish Requirements, keys []string, byKey map[string]Requirements) []map[string]string {
	granted := []map[string]string{{}}
	for _, key := range keys {
		tests := slices.Clone(byKey[key])
		for _, r := range wish {
			if r.Key == key {
				tests = append(tests, r)
			}
		}
		values := permittedValues(tests)
		if len(values) == 0 {
			if !tests.Matches(nil) {
				return nil
			}
			continue
		}
		if !w.spanned[key] {
			values = values[:1]
		}
		var widened []map[string]string
		for _, labels := range granted[:min(len(granted), maxVariantsPerPod)] {
			for _, value := range values {
				next := maps.Clone(labels)
				next[key] = value
				widened = append(widened, next)
			}
		}
		granted = widened
	}
	return granted
}

// permittedValues lists the values that pass every test of one key. Where no
// test names its values, it makes up an integer.
func permittedValues(tests Requirements) []string {
	refused := func(value string) bool {
		return slices.ContainsFunc(tests, func(r Requirement) bool { return !r.Allows(value, true) })
	}
	var lowest, excluded int64
	for _, r := range tests {
		if r.Operator == In {
			return slices.DeleteFunc(slices.Clone(r.Values), refused)
		}
		if bound, ok := r.bound(); ok && (r.Operator == Gt || r.Operator == Gte) {
			lowest = max(lowest, bound)
		}
		excluded += int64(len(r.Values))
	}
	for step := range excluded + 1 {
		if value := strconv.FormatInt(lowest+step, 10); !refused(value) {
			return []string{value}
		}
	}
	return nil
}
