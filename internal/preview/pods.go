package preview

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	autoscalingv1beta1 "github.com/dovetail/dovetail/api/autoscaling/v1beta1"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/manifest"
	"github.com/dovetail/dovetail/internal/report"
)

// addWorkloads feeds the state the pods of the input, and then those that their
// owners still lack.
func (p *preview) addWorkloads() error {
	p.applyAutoscalers()
	p.addDaemonSets()
	if err := p.addPods(); err != nil {
		return err
	}
	for _, w := range p.workloads {
		if err := p.addReplicas(w); err != nil {
			return err
		}
	}
	for _, buffer := range p.buffers {
		if err := p.addBuffer(buffer); err != nil {
			return err
		}
	}
	for _, job := range p.cronJobs {
		p.waiting.Insert("CronJob/" + job.Name)
	}
	if len(p.waiting) > 0 {
		p.note("Left out until resumed, ungated or due: %s.", report.Few(sets.List(p.waiting)))
	}
	return nil
}

func (p *preview) addDaemonSets() {
	known := sets.New[ref]()
	add := func(meta metav1.ObjectMeta, pod *corev1.Pod) {
		known.Insert(ref{meta.Namespace, "DaemonSet", meta.Name})
		template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
		p.state.Set(&appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Template: template}})
	}
	for _, set := range p.daemonSets {
		add(set.ObjectMeta, p.admit(cluster.PodFromTemplate(set, &set.Spec.Template)))
	}
	// A dump of pods alone still shows what a new node would have to run.
	for _, pod := range p.barePods {
		if owner, _ := controllerOf(pod); cluster.IsDaemon(pod) && !known.Has(owner) {
			pod = pod.DeepCopy()
			if pod.Spec.Affinity != nil {
				pod.Spec.Affinity.NodeAffinity = nil
			}
			add(metav1.ObjectMeta{Namespace: owner.namespace, Name: owner.name}, pod)
		}
	}
}

func (p *preview) addPods() error {
	homeless := 0
	for _, pod := range p.barePods {
		// Only the API server sets a phase, and it has admitted the pod by then.
		admitted := pod.Status.Phase != ""
		if !admitted {
			pod = p.admit(pod)
		}
		if w := p.responsibleFor(pod); w != nil && cluster.IsMovable(pod) {
			w.pods = append(w.pods, pod)
		}
		if !cluster.IsMovable(pod) || p.nodes.Has(pod.Spec.NodeName) {
			p.storage.provide(pod)
			p.state.Set(pod)
			continue
		}
		if admitted {
			if pod.Spec.NodeName != "" {
				homeless++
			}
			pod = new(*pod)
			pod.Spec.NodeName, pod.Status.NominatedNodeName = "", ""
		}
		if err := p.addPending(pod, 1); err != nil {
			return err
		}
	}
	if homeless > 0 {
		p.note("Planned afresh, since their Nodes are not in the input: %s.", report.Count(homeless, "pod"))
	}
	return nil
}

func (p *preview) addPending(pod *corev1.Pod, count int) error {
	owner := p.ownerOf(pod)
	switch {
	case count <= 0:
		return nil
	case len(pod.Spec.SchedulingGates) > 0:
		p.waiting.Insert(owner.String())
		return nil
	case pod.Spec.NodeName != "":
		// No new node can serve a pod that names its own.
		pod = new(*pod)
		pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, labels.Set{corev1.LabelHostname: pod.Spec.NodeName})
		pod.Spec.NodeName = ""
	}
	if err := p.count(owner, count); err != nil {
		return err
	}
	p.storage.provide(pod)
	p.state.AddWorkload(pod, count)
	return nil
}

func (p *preview) addReplicas(w *workload) error {
	if job, ok := w.object.(*batchv1.Job); ok && ptr.Deref(job.Spec.Suspend, false) {
		p.waiting.Insert(w.String())
	}
	missing := w.replicas - len(w.pods)
	if missing <= 0 || p.ownedInInput(w) {
		return nil
	}
	if set, ok := w.object.(*appsv1.StatefulSet); ok && len(set.Spec.VolumeClaimTemplates) > 0 && missing <= manifest.MaxPods {
		return p.addStatefulReplicas(w, set, missing)
	}
	return p.addPending(p.replicaOf(w), missing)
}

func (p *preview) replicaOf(w *workload) *corev1.Pod {
	pod := p.admit(cluster.PodFromTemplate(w.object, w.template))
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: w.kind, Name: w.name, Controller: new(true)}}
	var newest map[string]string
	if len(w.pods) > 0 {
		newest = slices.MaxFunc(w.pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }).Labels
	}
	for _, key := range w.ownLabels {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, key, cmp.Or(pod.Labels[key], newest[key], w.name))
	}
	return pod
}

// addStatefulReplicas plans on its own each replica whose claims outlived it,
// since they may tie it to a zone. The others are all alike.
func (p *preview) addStatefulReplicas(w *workload, set *appsv1.StatefulSet, missing int) error {
	replica := func(name string) *corev1.Pod {
		pod := p.replicaOf(w)
		pod.Name = name
		for i := range set.Spec.VolumeClaimTemplates {
			template := &set.Spec.VolumeClaimTemplates[i]
			claim := types.NamespacedName{Namespace: set.Namespace, Name: template.Name + "-" + name}
			p.storage.provideClaim(claim, template)
			pod.Spec.Volumes = append(
				slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name }),
				corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
					PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
				}})
		}
		return pod
	}
	running := sets.New[string]()
	for _, pod := range w.pods {
		running.Insert(pod.Name)
	}
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	for ordinal := first; ordinal < first+w.replicas && missing > 0; ordinal++ {
		name := fmt.Sprintf("%s-%d", set.Name, ordinal)
		if running.Has(name) || !slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(t corev1.PersistentVolumeClaim) bool {
			return p.volumeClaims[types.NamespacedName{Namespace: set.Namespace, Name: t.Name + "-" + name}] != nil
		}) {
			continue
		}
		if err := p.addPending(replica(name), 1); err != nil {
			return err
		}
		missing--
	}
	if missing == 0 {
		return nil
	}
	return p.addPending(replica(set.Name+"-*"), missing)
}

func (p *preview) addBuffer(buffer *autoscalingv1beta1.CapacityBuffer) error {
	var template *corev1.PodTemplateSpec
	target, replicas := ref{namespace: buffer.Namespace}, 0
	if scalable := buffer.Spec.ScalableRef; scalable != nil {
		target.kind, target.name = scalable.Kind, scalable.Name
		if w := p.byRef[target]; w != nil {
			template, replicas = w.template, w.replicas
		}
	} else if named := buffer.Spec.PodTemplateRef; named != nil {
		target.kind, target.name = "PodTemplate", named.Name
		if found := p.templates[types.NamespacedName{Namespace: buffer.Namespace, Name: named.Name}]; found != nil {
			template = &found.Template
		}
	}
	if template == nil {
		p.note("CapacityBuffer %s holds no room: %s is not in the input.", buffer.Name, target)
		return nil
	}
	size := cluster.BufferSize(buffer, template, replicas)
	if err := p.count(ref{buffer.Namespace, "CapacityBuffer", buffer.Name}, size); err != nil {
		return err
	}
	p.state.SetBuffer(buffer, template, size)
	return nil
}
