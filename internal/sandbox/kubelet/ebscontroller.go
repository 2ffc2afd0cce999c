package kubelet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

const (
	attacherFinalizer = "external-attacher/ebs-csi-aws-com"
	// detachDelay is long enough for a drain to have to wait for it.
	detachDelay = 2 * time.Second
)

func (s *Simulator) installDriver(ctx context.Context) error {
	driver := &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: ebsDriver}}
	if _, err := s.client.StorageV1().CSIDrivers().Create(ctx, driver, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating CSIDriver %s: %w", ebsDriver, err)
	}
	return nil
}

// provisionVolume creates the volume for a claim that waits for the EBS driver.
func (s *Simulator) provisionVolume(ctx context.Context, key string) (time.Time, error) {
	name, err := cache.ParseObjectName(key)
	if err != nil {
		return time.Time{}, err
	}
	claim, err := s.caches.claims.PersistentVolumeClaims(name.Namespace).Get(name.Name)
	if apierrors.IsNotFound(err) || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil ||
		claim.Annotations[volumehelpers.AnnStorageProvisioner] != ebsDriver {
		return time.Time{}, nil
	}
	class, err := s.caches.classes.Get(volumehelpers.GetPersistentVolumeClaimClass(claim))
	if err != nil {
		return time.Time{}, err
	}
	waits := ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	if waits && claim.Annotations[volumehelpers.AnnSelectedNode] == "" {
		return time.Time{}, nil
	}

	zone, err := s.volumeZone(claim, class)
	if waits && apierrors.IsNotFound(err) {
		// The chosen node is gone. Withdrawing the choice has the scheduler make another.
		claim = claim.DeepCopy()
		delete(claim.Annotations, volumehelpers.AnnSelectedNode)
		_, err = s.client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
		return time.Time{}, err
	}
	if err != nil {
		return time.Time{}, err
	}
	_, err = s.client.CoreV1().PersistentVolumes().Create(ctx, newVolume(claim, class, zone), metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		err = nil
	}
	return time.Time{}, err
}

// volumeZone picks the zone of the claim's first consumer, else the first that
// the class allows, else the first that has a node.
func (s *Simulator) volumeZone(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (string, error) {
	if name := claim.Annotations[volumehelpers.AnnSelectedNode]; name != "" {
		node, err := s.caches.nodes.Get(name)
		if err != nil {
			return "", err
		}
		return node.Labels[corev1.LabelTopologyZone], nil
	}
	for _, term := range class.AllowedTopologies {
		for _, expression := range term.MatchLabelExpressions {
			if (expression.Key == ebsZoneLabel || expression.Key == corev1.LabelTopologyZone) && len(expression.Values) > 0 {
				return expression.Values[0], nil
			}
		}
	}
	nodes, err := s.caches.nodes.List(labels.Everything())
	if err != nil {
		return "", err
	}
	var zones []string
	for _, node := range nodes {
		if zone := node.Labels[corev1.LabelTopologyZone]; zone != "" {
			zones = append(zones, zone)
		}
	}
	if len(zones) == 0 {
		return "", errors.New("no node offers a zone for the volume")
	}
	return slices.Min(zones), nil
}

func newVolume(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, zone string) *corev1.PersistentVolume {
	size := (claim.Spec.Resources.Requests.Storage().Value() + gibibyte - 1) / gibibyte * gibibyte
	handle := fmt.Sprintf("vol-%x", sha256.Sum256([]byte(claim.UID)))[:len("vol-")+17]
	inZone := corev1.NodeSelectorRequirement{Key: ebsZoneLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "pvc-" + string(claim.UID),
			Annotations: map[string]string{volumehelpers.AnnDynamicallyProvisioned: ebsDriver},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: byteQuantity(size)},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: ebsDriver, VolumeHandle: handle}},
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}},
			}},
		},
	}
}

// reclaimVolume deletes a provisioned volume whose claim is gone.
func (s *Simulator) reclaimVolume(ctx context.Context, name string) (time.Time, error) {
	volume, err := s.caches.volumes.Get(name)
	if apierrors.IsNotFound(err) || volume.DeletionTimestamp != nil || volume.Status.Phase != corev1.VolumeReleased ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete ||
		volume.Annotations[volumehelpers.AnnDynamicallyProvisioned] != ebsDriver {
		return time.Time{}, nil
	}
	return time.Time{}, s.client.CoreV1().PersistentVolumes().Delete(ctx, name, metav1.DeleteOptions{})
}

// syncAttachment attaches and detaches. It answers for every driver, since no
// other can run here, but only EBS volumes take time to detach.
func (s *Simulator) syncAttachment(ctx context.Context, name string) (time.Time, error) {
	attachment, err := s.caches.attachments.Get(name)
	if apierrors.IsNotFound(err) {
		return time.Time{}, nil
	}
	attachment = attachment.DeepCopy()
	attachments := s.client.StorageV1().VolumeAttachments()
	held := slices.Contains(attachment.Finalizers, attacherFinalizer)
	switch deleted := attachment.DeletionTimestamp; {
	case deleted != nil && held:
		if at := deleted.Add(detachDelay); time.Now().Before(at) {
			return at, nil
		}
		attachment.Finalizers = slices.DeleteFunc(attachment.Finalizers, func(f string) bool { return f == attacherFinalizer })
		_, err = attachments.Update(ctx, attachment, metav1.UpdateOptions{})
	case deleted != nil:
	case !held && attachment.Spec.Attacher == ebsDriver:
		attachment.Finalizers = append(attachment.Finalizers, attacherFinalizer)
		_, err = attachments.Update(ctx, attachment, metav1.UpdateOptions{})
	case !attachment.Status.Attached:
		attachment.Status.Attached = true
		_, err = attachments.UpdateStatus(ctx, attachment, metav1.UpdateOptions{})
	}
	return time.Time{}, err
}
