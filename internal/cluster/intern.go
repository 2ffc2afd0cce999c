package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dovetail/dovetail/internal/engine"
)

// class is the pods that schedule alike, and the one engine.Pod that they share.
type class struct {
	key  classKey
	pod  *engine.Pod
	refs int
}

type classKey struct {
	spec    *spec
	labels  string
	volumes string
	// namespaces is the interner's version of them, if the spec selects any by label.
	namespaces int
}

// interner keeps one copy of each spec and class for as long as a pod uses it.
//
// A class holds only the labels that some selector in the cluster looks at, so
// a label that differs from pod to pod splits no group until it matters.
type interner struct {
	specs   map[string]*spec
	classes map[classKey]*class

	selectedKeys map[string]int // by label key, the specs that select on it
	changedKeys  sets.Set[string]

	namespaces        map[string]map[string]string
	namespaceVersion  int
	namespacesChanged bool
	namespaceReaders  int // specs with a namespace selector
}

func newInterner() *interner {
	return &interner{
		specs:        map[string]*spec{},
		classes:      map[classKey]*class{},
		selectedKeys: map[string]int{},
		changedKeys:  sets.New[string](),
		namespaces:   map[string]map[string]string{},
	}
}

func (t *interner) holdSpec(described *spec) *spec {
	s := t.specs[described.key]
	if s == nil {
		s = described
		t.specs[s.key] = s
		t.countSelectors(s, 1)
	}
	s.refs++
	return s
}

func (t *interner) releaseSpec(s *spec) {
	if s.refs--; s.refs == 0 {
		delete(t.specs, s.key)
		t.countSelectors(s, -1)
	}
}

func (t *interner) countSelectors(s *spec, delta int) {
	if len(s.NamespaceSelectors) > 0 {
		t.namespaceReaders += delta
	}
	for _, key := range s.selectedKeys() {
		before := t.selectedKeys[key]
		t.selectedKeys[key] += delta
		if before+delta == 0 {
			delete(t.selectedKeys, key)
		}
		if before == 0 || before+delta == 0 {
			t.changedKeys.Insert(key)
		}
	}
}

func (t *interner) holdClass(s *spec, labels map[string]string, volumes podVolumes) *class {
	var selected []string
	for key := range labels {
		if t.selectedKeys[key] > 0 {
			selected = append(selected, key)
		}
	}
	slices.Sort(selected)
	var text strings.Builder
	for _, key := range selected {
		text.WriteString(key + "\x00" + labels[key] + "\x00")
	}
	key := classKey{spec: s, labels: text.String(), volumes: volumes.key()}
	if len(s.NamespaceSelectors) > 0 {
		key.namespaces = t.namespaceVersion
	}

	c := t.classes[key]
	if c == nil {
		pod := s.Pod
		pod.Labels = make(map[string]string, len(selected))
		for _, key := range selected {
			pod.Labels[key] = labels[key]
		}
		pod.VolumeTerms, pod.Attachments = volumes.terms, volumes.counts()
		t.selectNamespaces(&pod, s.NamespaceSelectors)
		c = &class{key: key, pod: &pod}
		t.classes[key] = c
	}
	c.refs++
	return c
}

func (t *interner) releaseClass(c *class) {
	if c == nil {
		return
	}
	if c.refs--; c.refs == 0 {
		delete(t.classes, c.key)
	}
}

func (t *interner) selectNamespaces(pod *engine.Pod, selectors []namespaceSelector) {
	if len(selectors) == 0 {
		return
	}
	pod.Affinity, pod.AntiAffinity = slices.Clone(pod.Affinity), slices.Clone(pod.AntiAffinity)
	for _, selector := range selectors {
		terms := pod.Affinity
		if selector.Anti {
			terms = pod.AntiAffinity
		}
		names := sets.New(terms[selector.Term].Selector.Namespaces...)
		for name, labels := range t.namespaces {
			if selector.Labels.Matches(labels) {
				names.Insert(name)
			}
		}
		terms[selector.Term].Selector.Namespaces = sets.List(names)
	}
}

func (t *interner) setNamespace(namespace *corev1.Namespace) {
	if labels, known := t.namespaces[namespace.Name]; !known || !maps.Equal(labels, namespace.Labels) {
		t.namespaces[namespace.Name] = namespace.Labels
		t.bumpNamespaces()
	}
}

func (t *interner) deleteNamespace(name string) {
	delete(t.namespaces, name)
	t.bumpNamespaces()
}

func (t *interner) bumpNamespaces() {
	t.namespaceVersion++
	t.namespacesChanged = t.namespacesChanged || t.namespaceReaders > 0
}

// takeOutdated returns a test for the pods whose class has gone out of date
// since the last call, or nil if there are none.
func (t *interner) takeOutdated() func(*spec, map[string]string) bool {
	keys, namespaces := t.changedKeys.UnsortedList(), t.namespacesChanged
	if len(keys) == 0 && !namespaces {
		return nil
	}
	t.changedKeys, t.namespacesChanged = sets.New[string](), false
	return func(s *spec, labels map[string]string) bool {
		return namespaces && len(s.NamespaceSelectors) > 0 || slices.ContainsFunc(keys, func(key string) bool {
			_, present := labels[key]
			return present
		})
	}
}
