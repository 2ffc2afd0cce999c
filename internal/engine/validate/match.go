package validate

import (
	"slices"
	"strconv"

	"github.com/dovetail/dovetail/internal/engine"
)

// labels looks up a label of a node or a pod.
type labels func(key string) (value string, present bool)

func lookup(set map[string]string) labels {
	return func(key string) (string, bool) {
		value, present := set[key]
		return value, present
	}
}

func passes(r engine.Requirement, label labels) bool {
	value, present := label(r.Key)
	if !present {
		return r.Operator == engine.NotIn || r.Operator == engine.DoesNotExist
	}
	switch r.Operator {
	case engine.In, engine.NotIn:
		return slices.Contains(r.Values, value) == (r.Operator == engine.In)
	case engine.Exists, engine.DoesNotExist:
		return r.Operator == engine.Exists
	default:
		return len(r.Values) == 1 && ordered(value, r.Operator, r.Values[0])
	}
}

func ordered(left string, operator engine.Operator, right string) bool {
	a, errA := strconv.Atoi(left)
	b, errB := strconv.Atoi(right)
	if errA != nil || errB != nil {
		return false
	}
	return a > b && (operator == engine.Gt || operator == engine.Gte) ||
		a < b && (operator == engine.Lt || operator == engine.Lte) ||
		a == b && (operator == engine.Gte || operator == engine.Lte)
}

func passesAll(requirements engine.Requirements, label labels) bool {
	for _, r := range requirements {
		if !passes(r, label) {
			return false
		}
	}
	return true
}

func passesAny(terms []engine.Requirements, label labels) bool {
	return slices.ContainsFunc(terms, func(term engine.Requirements) bool { return passesAll(term, label) })
}

// selectsNode is the pod's node selector and required node affinity.
func selectsNode(pod *engine.Pod, label labels) bool {
	return passesAll(pod.NodeSelector, label) && (len(pod.NodeTerms) == 0 || passesAny(pod.NodeTerms, label))
}

func selectsPod(selector engine.PodSelector, pod *engine.Pod) bool {
	return (selector.AllNamespaces || slices.Contains(selector.Namespaces, pod.Namespace)) && passesAll(selector.Labels, lookup(pod.Labels))
}

// tolerates ignores PreferNoSchedule, which is only a preference.
func tolerates(pod *engine.Pod, taints []engine.Taint) bool {
	for _, taint := range taints {
		tolerated := taint.Effect == engine.PreferNoSchedule
		for _, t := range pod.Tolerations {
			if t.Key != "" && t.Key != taint.Key || t.Effect != "" && t.Effect != taint.Effect {
				continue
			}
			tolerated = tolerated || t.AnyValue || t.Value == taint.Value
		}
		if !tolerated {
			return false
		}
	}
	return true
}

func required(terms []engine.PodTerm) []engine.PodTerm {
	return slices.DeleteFunc(slices.Clone(terms), func(term engine.PodTerm) bool { return term.Weight != 0 })
}

func requiredSpreads(pod *engine.Pod) []engine.Spread {
	return slices.DeleteFunc(slices.Clone(pod.Spreads), func(spread engine.Spread) bool { return spread.Preferred })
}
