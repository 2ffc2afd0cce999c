package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type budget struct {
	object   *policyv1.PodDisruptionBudget
	selector labels.Selector
}

func (s *State) setBudget(pdb *policyv1.PodDisruptionBudget) {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil {
		// The Eviction API also takes an invalid selector to match nothing.
		selector = labels.Nothing()
	}
	if s.budgets[pdb.Namespace] == nil {
		s.budgets[pdb.Namespace] = map[string]budget{}
	}
	s.budgets[pdb.Namespace][pdb.Name] = budget{object: pdb, selector: selector}
}

func (s *State) deleteBudget(pdb *policyv1.PodDisruptionBudget) {
	delete(s.budgets[pdb.Namespace], pdb.Name)
	if len(s.budgets[pdb.Namespace]) == 0 {
		delete(s.budgets, pdb.Namespace)
	}
}

// Budgets returns the PodDisruptionBudgets that select a pod, by name.
func (s *State) Budgets(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.budgetsOf(pod)
}

func (s *State) budgetsOf(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	var found []*policyv1.PodDisruptionBudget
	for _, b := range s.budgets[pod.Namespace] {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			found = append(found, b.object)
		}
	}
	slices.SortFunc(found, func(a, b *policyv1.PodDisruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	return found
}
