package bench

import (
	"bytes"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/dovetail/dovetail/internal/workload"
)

// GenerateManifests returns Deployments with the given number of pods in all, and the usual daemons.
func GenerateManifests(family workload.Family, pods int, seed uint64) ([]byte, error) {
	if pods < 1 {
		return nil, fmt.Errorf("a workload needs at least one pod, not %d", pods)
	}
	apps, err := workload.Generate(family, pods, seed)
	if err != nil {
		return nil, err
	}
	var manifests bytes.Buffer
	encoder := json.NewEncoder(&manifests)
	for _, daemon := range workload.Daemons() {
		template := podTemplate(daemon)
		template.Spec.WithPriorityClassName("system-node-critical").WithTolerations(coreapply.Toleration().WithOperator(corev1.TolerationOpExists))
		spec := appsapply.DaemonSetSpec().WithSelector(selector(daemon)).WithTemplate(template)
		if err := encoder.Encode(appsapply.DaemonSet(daemon.Name, corev1.NamespaceDefault).WithSpec(spec)); err != nil {
			return nil, err
		}
	}
	for _, app := range apps {
		spec := appsapply.DeploymentSpec().WithReplicas(int32(app.Replicas)).WithSelector(selector(app)).WithTemplate(podTemplate(app))
		if err := encoder.Encode(appsapply.Deployment(app.Name, corev1.NamespaceDefault).WithSpec(spec)); err != nil {
			return nil, err
		}
	}
	return manifests.Bytes(), nil
}

func selector(app workload.App) *metaapply.LabelSelectorApplyConfiguration {
	return metaapply.LabelSelector().WithMatchLabels(map[string]string{"app": app.Name})
}

func podTemplate(app workload.App) *coreapply.PodTemplateSpecApplyConfiguration {
	spec := coreapply.PodSpec().WithContainers(coreapply.Container().WithName("app").WithImage("registry.k8s.io/pause:3.10").
		WithResources(coreapply.ResourceRequirements().WithRequests(corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(app.MilliCPU, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(app.MemoryMiB<<20, resource.BinarySI),
		})))
	spread := coreapply.TopologySpreadConstraint().WithMaxSkew(1).WithWhenUnsatisfiable(corev1.DoNotSchedule).WithLabelSelector(selector(app))
	term := coreapply.PodAffinityTerm().WithLabelSelector(selector(app))
	switch app.Rule {
	case workload.Plain:
	case workload.ZoneSpread:
		spec.WithTopologySpreadConstraints(spread.WithTopologyKey(corev1.LabelTopologyZone))
	case workload.HostSpread:
		spec.WithTopologySpreadConstraints(spread.WithTopologyKey(corev1.LabelHostname))
	case workload.ZoneAffinity:
		spec.WithAffinity(coreapply.Affinity().WithPodAffinity(
			coreapply.PodAffinity().WithRequiredDuringSchedulingIgnoredDuringExecution(term.WithTopologyKey(corev1.LabelTopologyZone))))
	case workload.HostAntiAffinity:
		spec.WithAffinity(coreapply.Affinity().WithPodAntiAffinity(
			coreapply.PodAntiAffinity().WithRequiredDuringSchedulingIgnoredDuringExecution(term.WithTopologyKey(corev1.LabelHostname))))
	}
	return coreapply.PodTemplateSpec().WithLabels(selector(app).MatchLabels).WithSpec(spec)
}
