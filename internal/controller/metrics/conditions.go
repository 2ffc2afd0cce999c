package metrics

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// kind is a kind of object whose conditions and termination are reported.
type kind struct {
	group, name string
	// keys are the object's labels that its series carry.
	keys    []string
	buckets []float64
}

var (
	slowBuckets = prometheus.ExponentialBuckets(0.5, 2, 15)

	classKind = &kind{awsv1.GroupVersion.Group, "EC2NodeClass", nil, prometheus.DefBuckets}
	poolKind  = &kind{karpv1.GroupVersion.Group, "NodePool", nil, slowBuckets}
	claimKind = &kind{karpv1.GroupVersion.Group, "NodeClaim", []string{awsv1.LabelNodeClass, karpv1.LabelNodePool}, slowBuckets}
	nodeKind  = &kind{"", "Node", []string{awsv1.LabelNodeClass, karpv1.LabelNodePool, karpv1.LabelInitialized}, slowBuckets}
)

func kindOf(object client.Object) *kind {
	switch object.(type) {
	case *awsv1.EC2NodeClass:
		return classKind
	case *karpv1.NodePool:
		return poolKind
	case *karpv1.NodeClaim:
		return claimKind
	case *corev1.Node:
		return nodeKind
	default:
		return nil
	}
}

// family is one set of the series. Each kind has its own, and all but Node
// also share an older one that tells them apart by label.
type family struct {
	prefix  string
	kinds   []*kind
	buckets []float64
	labels  []string
	values  func(client.Object) []string
}

var families = func() []family {
	all := []family{{
		prefix: "operator_", kinds: []*kind{classKind, poolKind, claimKind}, buckets: prometheus.DefBuckets, labels: []string{"group", "kind"},
		values: func(object client.Object) []string { return []string{kindOf(object).group, kindOf(object).name} },
	}}
	for _, k := range []*kind{classKind, poolKind, claimKind, nodeKind} {
		all = append(all, family{
			prefix: "operator_" + strings.ToLower(k.name) + "_", kinds: []*kind{k}, buckets: k.buckets, labels: mapped(k.keys, labelName),
			values: func(object client.Object) []string {
				return mapped(k.keys, func(key string) string { return object.GetLabels()[key] })
			},
		})
	}
	return all
}()

func mapped(from []string, to func(string) string) []string {
	result := make([]string, len(from))
	for i, text := range from {
		result[i] = to(text)
	}
	return result
}

// conditions counts what happens to objects, for each family.
type conditions []transitions

type transitions struct {
	family
	total             *prometheus.CounterVec
	held, termination *prometheus.HistogramVec
}

func newConditions(f *factory) conditions {
	var all conditions
	for _, family := range families {
		labels := func(own ...string) []string { return slices.Concat(family.labels, own) }
		all = append(all, transitions{
			family:      family,
			total:       f.counter(family.prefix+"status_condition_transitions_total", "Changes of a condition, by what it became.", labels("type", "status", "reason")...),
			held:        f.histogram(family.prefix+"status_condition_transition_seconds", "How long a condition had a status before it changed.", family.buckets, labels("type", "status")...),
			termination: f.histogram(family.prefix+"termination_duration_seconds", "Time from an object's deletion to its end.", family.buckets, family.labels...),
		})
	}
	return all
}

func (c conditions) observe(before, after client.Object, now time.Time, detailed bool) {
	object := cmp.Or(after, before)
	k := kindOf(object)
	if k == nil || !detailed && k != classKind {
		return
	}
	old, current := kube.Conditions(before), kube.Conditions(after)
	for _, t := range c {
		if !slices.Contains(t.kinds, k) {
			continue
		}
		if after == nil && kube.Deleting(before) {
			t.termination.WithLabelValues(t.values(object)...).Observe(now.Sub(before.GetDeletionTimestamp().Time).Seconds())
		}
		for _, is := range current {
			was := meta.FindStatusCondition(old, is.Type)
			if !kube.Transitioned(was, is) {
				continue
			}
			t.total.WithLabelValues(append(t.values(object), is.Type, string(is.Status), is.Reason)...).Inc()
			if was != nil {
				t.held.WithLabelValues(append(t.values(object), was.Type, string(was.Status))...).Observe(is.LastTransitionTime.Sub(was.LastTransitionTime.Time).Seconds())
			}
		}
	}
}

func writeConditions(p *page, objects map[*kind][]client.Object, now time.Time) {
	for _, f := range families {
		var members []client.Object
		var shared []labels
		for _, k := range f.kinds {
			for _, object := range objects[k] {
				text := labels{}.with("name", object.GetName(), "namespace", "")
				for i, value := range f.values(object) {
					text = text.with(f.labels[i], value)
				}
				members, shared = append(members, object), append(shared, text)
			}
		}
		each := func(name, help string, value func(metav1.Condition) float64) {
			p.gauge(f.prefix+"status_condition_"+name, help)
			for i, object := range members {
				for _, c := range kube.Conditions(object) {
					p.sample(value(c), shared[i], "reason", c.Reason, "status", string(c.Status), "type", c.Type)
				}
			}
		}
		each("count", "Always 1; the labels describe a condition.", func(metav1.Condition) float64 { return 1 })
		each("current_status_seconds", "How long a condition has had its status.", func(c metav1.Condition) float64 { return now.Sub(c.LastTransitionTime.Time).Seconds() })

		p.gauge(f.prefix+"termination_current_time_seconds", "Time since the deletion of an object that is still there.")
		for i, object := range members {
			if kube.Deleting(object) {
				p.sample(now.Sub(object.GetDeletionTimestamp().Time).Seconds(), shared[i])
			}
		}
	}
}
