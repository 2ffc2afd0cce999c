package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
)

const (
	ebsDriver    = "ebs.csi.aws.com"
	ebsZoneLabel = "topology.ebs.csi.aws.com/zone"
	// defaultAttachments is what most Nitro types can hold beside a network interface.
	defaultAttachments = 27
)

// ebsPlugin returns the container of the EBS driver's node plugin, or nil.
func ebsPlugin(pod *corev1.Pod) *corev1.Container {
	for i := range pod.Spec.Containers {
		if pod.Spec.Containers[i].Name == "ebs-plugin" && strings.HasPrefix(pod.Name, "ebs-csi-node") {
			return &pod.Spec.Containers[i]
		}
	}
	return nil
}

// attachLimit returns how many volumes the node plugin offers to pods.
func (m *Machine) attachLimit(plugin *corev1.Container) int32 {
	for _, arg := range slices.Backward(plugin.Args) {
		if text, ok := strings.CutPrefix(arg, "--volume-attach-limit="); ok {
			if limit, err := strconv.ParseInt(text, 10, 32); err == nil && limit > 0 {
				return int32(limit)
			}
		}
	}
	attachments := int32(defaultAttachments)
	if m.Type.EbsInfo != nil {
		attachments = cmp.Or(aws.ToInt32(m.Type.EbsInfo.MaximumEbsAttachments), attachments)
	}
	return max(attachments-int32(len(m.Disks)), 1)
}

// syncCSINode publishes the node's volume limit once the node plugin runs there.
func (s *Simulator) syncCSINode(ctx context.Context, h *host, pods []*corev1.Pod) error {
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return ebsPlugin(pod) != nil && isSettled(pod) })
	if i < 0 {
		return nil
	}
	limit := h.attachLimit(ebsPlugin(pods[i]))
	if limit == h.volumeLimit {
		return nil
	}
	want := &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{
			Name:            h.DNSName,
			OwnerReferences: h.ownedByNode(),
			Annotations:     map[string]string{corev1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"},
		},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{
			Name:         ebsDriver,
			NodeID:       h.ID,
			TopologyKeys: []string{ebsZoneLabel, corev1.LabelTopologyZone},
			Allocatable:  &storagev1.VolumeNodeResources{Count: &limit},
		}}},
	}
	csiNodes := s.client.StorageV1().CSINodes()
	_, err := csiNodes.Create(ctx, want, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) { // A driver's entry cannot be changed in place.
		if err = csiNodes.Delete(ctx, want.Name, metav1.DeleteOptions{}); err == nil {
			_, err = csiNodes.Create(ctx, want, metav1.CreateOptions{})
		}
	}
	if err != nil {
		return fmt.Errorf("publishing CSINode %s: %w", want.Name, err)
	}
	h.volumeLimit = limit
	return nil
}

// mountedClaims names the claims that a container uses. A kubelet ignores the rest.
func mountedClaims(pod *corev1.Pod) []string {
	var claims []string
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil && usesVolume(pod, volume.Name):
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil && usesVolume(pod, volume.Name):
			claims = append(claims, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return claims
}

func usesVolume(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == name }) ||
			slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == name })
	})
}

// mountedEBSVolumes returns the volumes that must be attached before a pod
// starts, and whether all its mounted claims are bound.
func (s *Simulator) mountedEBSVolumes(pod *corev1.Pod) (volumes []corev1.UniqueVolumeName, allBound bool) {
	for _, name := range mountedClaims(pod) {
		claim, err := s.caches.claims.PersistentVolumeClaims(pod.Namespace).Get(name)
		if err != nil {
			return volumes, false
		}
		volume, err := s.caches.volumes.Get(claim.Spec.VolumeName)
		if err != nil {
			return volumes, false
		}
		if csi := volume.Spec.CSI; csi != nil && csi.Driver == ebsDriver {
			volumes = append(volumes, corev1.UniqueVolumeName("kubernetes.io/csi/"+ebsDriver+"^"+csi.VolumeHandle))
		}
	}
	return volumes, true
}
