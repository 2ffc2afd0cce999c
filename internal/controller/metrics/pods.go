package metrics

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

func writePods(p *page, pods []*corev1.Pod, nodes []*corev1.Node) {
	hosts, nowhere := make(map[string]labels, len(nodes)), hostLabels(nil)
	for _, node := range nodes {
		hosts[node.Name] = hostLabels(node.Labels)
	}
	// Replicas share their references in the cache.
	owners := map[*metav1.OwnerReference]string{}
	p.gauge(prefix+"pods_state", "Always 1; the labels describe a pod.")
	for _, pod := range pods {
		host, owner := hosts[pod.Spec.NodeName], ""
		if host == nil {
			host = nowhere
		}
		if len(pod.OwnerReferences) > 0 {
			ref := &pod.OwnerReferences[0]
			if owner = owners[ref]; owner == "" {
				owner = "/apis/" + ref.APIVersion + "/namespaces/" + pod.Namespace + "/" + strings.ToLower(ref.Kind) + "s/" + ref.Name
				owners[ref] = owner
			}
		}
		_, ready := trueSince(pod, corev1.PodReady)
		p.sample(1, host, "name", pod.Name, "namespace", pod.Namespace, "node", pod.Spec.NodeName, "owner", owner,
			"phase", string(pod.Status.Phase), "ready", strconv.FormatBool(ready), "scheduled", strconv.FormatBool(pod.Spec.NodeName != ""))
	}
}

func hostLabels(node map[string]string) labels {
	return labels{}.with(
		"arch", node[corev1.LabelArchStable], "capacity_type", node[karpv1.LabelCapacityType], "instance_type", node[corev1.LabelInstanceTypeStable],
		"managed", strconv.FormatBool(node[karpv1.LabelNodePool] != ""), "nodepool", node[karpv1.LabelNodePool], "zone", node[corev1.LabelTopologyZone],
	)
}

func trueSince(pod *corev1.Pod, conditionType corev1.PodConditionType) (since time.Time, holds bool) {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == conditionType {
			return c.LastTransitionTime.Time, c.Status == corev1.ConditionTrue
		}
	}
	return time.Time{}, false
}
