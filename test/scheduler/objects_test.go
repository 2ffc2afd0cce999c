package scheduler_test

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail/dovetail/internal/catalog"
	"github.com/dovetail/dovetail/internal/engine"
)

// conform takes out of a random snapshot what the engine can say and Kubernetes cannot.
func conform(snapshot *engine.Snapshot) {
	groups := slices.Clone(snapshot.Pending)
	sameTaint := func(a, b engine.Taint) bool { return a.Key == b.Key && a.Effect == b.Effect }
	for _, pool := range snapshot.Pools {
		pool.Taints = unique(pool.Taints, sameTaint)
	}
	for _, node := range snapshot.Nodes {
		node.Taints, groups = unique(node.Taints, sameTaint), append(groups, node.Pods...)
	}
	for _, group := range groups {
		pod := group.Pod
		pod.HostPorts = unique(pod.HostPorts, func(a, b engine.HostPort) bool { return a == b })
		pod.Spreads = unique(pod.Spreads, func(a, b engine.Spread) bool { return a.TopologyKey == b.TopologyKey && a.Preferred == b.Preferred })
		for i := range pod.Spreads {
			pod.Spreads[i].Selector.Namespaces, pod.Spreads[i].Selector.AllNamespaces = []string{pod.Namespace}, false
		}
	}
}

func unique[T any](list []T, same func(a, b T) bool) (kept []T) {
	for _, item := range list {
		if !slices.ContainsFunc(kept, func(other T) bool { return same(item, other) }) {
			kept = append(kept, item)
		}
	}
	return kept
}

// podObject leaves out the volumes, which are objects of their own.
func podObject(name string, pod *engine.Pod) *corev1.Pod {
	requests := catalog.ResourceList(pod.Requests)
	delete(requests, corev1.ResourcePods)
	container := corev1.Container{Name: "app", Image: "none", Resources: corev1.ResourceRequirements{Limits: requests}}
	for i, port := range pod.HostPorts {
		container.Ports = append(container.Ports, corev1.ContainerPort{
			ContainerPort: int32(i + 1), HostPort: port.Port, HostIP: port.IP, Protocol: corev1.Protocol(port.Protocol),
		})
	}
	spec := corev1.PodSpec{Containers: []corev1.Container{container}, Affinity: &corev1.Affinity{NodeAffinity: nodeAffinity(pod)}}
	for _, t := range pod.Tolerations {
		toleration := corev1.Toleration{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
		if t.AnyValue {
			toleration.Operator, toleration.Value = corev1.TolerationOpExists, ""
		}
		spec.Tolerations = append(spec.Tolerations, toleration)
	}
	for _, spread := range pod.Spreads {
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, spreadConstraint(spread))
	}
	spec.Affinity.PodAffinity = podAffinity(pod.Affinity)
	spec.Affinity.PodAntiAffinity = (*corev1.PodAntiAffinity)(podAffinity(pod.AntiAffinity))
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, Labels: pod.Labels}, Spec: spec}
}

// nodeAffinity folds the selector into each term, since a nodeSelector can only test for equality.
func nodeAffinity(pod *engine.Pod) *corev1.NodeAffinity {
	affinity := &corev1.NodeAffinity{}
	var terms []engine.Requirements
	for _, term := range pod.NodeTerms {
		terms = append(terms, slices.Concat(pod.NodeSelector, term))
	}
	if terms == nil && len(pod.NodeSelector) > 0 {
		terms = append(terms, pod.NodeSelector)
	}
	if terms != nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = nodeSelector(terms...)
	}
	for _, preferred := range pod.PreferredNodeTerms {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: int32(preferred.Weight), Preference: nodeSelector(preferred.Term).NodeSelectorTerms[0]})
	}
	return affinity
}

func nodeSelector(terms ...engine.Requirements) *corev1.NodeSelector {
	selector := &corev1.NodeSelector{}
	for _, term := range terms {
		var expressions []corev1.NodeSelectorRequirement
		for _, r := range term {
			if r.Operator == engine.Gte || r.Operator == engine.Lte {
				r = strict(r)
			}
			expressions = append(expressions, corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator), Values: r.Values})
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: expressions})
	}
	return selector
}

func strict(r engine.Requirement) engine.Requirement {
	bound, _ := strconv.Atoi(r.Values[0]) // Random bounds are numbers.
	if r.Operator == engine.Gte {
		return engine.Requirement{Key: r.Key, Operator: engine.Gt, Values: []string{strconv.Itoa(bound - 1)}}
	}
	return engine.Requirement{Key: r.Key, Operator: engine.Lt, Values: []string{strconv.Itoa(bound + 1)}}
}

func labelSelector(requirements engine.Requirements) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{}
	for _, r := range requirements {
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator), Values: r.Values})
	}
	return selector
}

func spreadConstraint(spread engine.Spread) corev1.TopologySpreadConstraint {
	constraint := corev1.TopologySpreadConstraint{
		TopologyKey: spread.TopologyKey, MaxSkew: int32(spread.MaxSkew),
		WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: labelSelector(spread.Selector.Labels),
	}
	if spread.Preferred {
		constraint.WhenUnsatisfiable = corev1.ScheduleAnyway
	}
	if spread.MinDomains > 0 {
		constraint.MinDomains = new(int32(spread.MinDomains))
	}
	if spread.IgnoreNodeAffinity {
		constraint.NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
	}
	if spread.HonorTaints {
		constraint.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	return constraint
}

func podAffinity(terms []engine.PodTerm) *corev1.PodAffinity {
	affinity := &corev1.PodAffinity{}
	for _, t := range terms {
		term := corev1.PodAffinityTerm{TopologyKey: t.TopologyKey, LabelSelector: labelSelector(t.Selector.Labels), Namespaces: t.Selector.Namespaces}
		if t.Selector.AllNamespaces {
			term.NamespaceSelector = &metav1.LabelSelector{}
		}
		if t.Weight == 0 {
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = append(affinity.RequiredDuringSchedulingIgnoredDuringExecution, term)
		} else {
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
				corev1.WeightedPodAffinityTerm{Weight: int32(t.Weight), PodAffinityTerm: term})
		}
	}
	return affinity
}
