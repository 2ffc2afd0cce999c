package kubelet

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
)

const podsByNodeIndex = "node"

// caches holds the informers that all simulated nodes share.
type caches struct {
	all informers.SharedInformerFactory
	// bound sees only pods that have a node, which spares it the scheduler's traffic.
	bound informers.SharedInformerFactory

	pods        corelisters.PodLister
	nodes       corelisters.NodeLister
	claims      corelisters.PersistentVolumeClaimLister
	volumes     corelisters.PersistentVolumeLister
	classes     storagelisters.StorageClassLister
	attachments storagelisters.VolumeAttachmentLister
}

func newCaches(client kubernetes.Interface) *caches {
	dropManagedFields := informers.WithTransform(func(object any) (any, error) {
		if meta, ok := object.(metav1.Object); ok {
			meta.SetManagedFields(nil)
		}
		return object, nil
	})
	all := informers.NewSharedInformerFactoryWithOptions(client, 0, dropManagedFields)
	bound := informers.NewSharedInformerFactoryWithOptions(client, 0, dropManagedFields,
		informers.WithTweakListOptions(func(options *metav1.ListOptions) { options.FieldSelector = "spec.nodeName!=" }))
	return &caches{
		all:         all,
		bound:       bound,
		pods:        bound.Core().V1().Pods().Lister(),
		nodes:       all.Core().V1().Nodes().Lister(),
		claims:      all.Core().V1().PersistentVolumeClaims().Lister(),
		volumes:     all.Core().V1().PersistentVolumes().Lister(),
		classes:     all.Storage().V1().StorageClasses().Lister(),
		attachments: all.Storage().V1().VolumeAttachments().Lister(),
	}
}

// start returns when the caches are filled or ctx has ended.
func (c *caches) start(ctx context.Context) {
	c.all.Start(ctx.Done())
	c.bound.Start(ctx.Done())
	c.all.WaitForCacheSync(ctx.Done())
	c.bound.WaitForCacheSync(ctx.Done())
}

func (c *caches) shutdown() {
	c.all.Shutdown()
	c.bound.Shutdown()
}

func (c *caches) podsOn(node string) []*corev1.Pod {
	// The only error is an unknown index.
	objects, _ := c.bound.Core().V1().Pods().Informer().GetIndexer().ByIndex(podsByNodeIndex, node)
	pods := make([]*corev1.Pod, 0, len(objects))
	for _, object := range objects {
		if pod, ok := object.(*corev1.Pod); ok {
			pods = append(pods, pod)
		}
	}
	return pods
}

// watch connects the informers to the loops.
func (s *Simulator) watch() error {
	core, pods := s.caches.all.Core().V1(), s.caches.bound.Core().V1().Pods().Informer()
	return errors.Join(
		pods.AddIndexers(cache.Indexers{podsByNodeIndex: func(object any) ([]string, error) {
			if pod, ok := object.(*corev1.Pod); ok {
				return []string{pod.Spec.NodeName}, nil
			}
			return nil, nil
		}}),
		onChange(pods, s.podLoop.add),
		onChange(core.PersistentVolumeClaims().Informer(), s.claimLoop.add),
		onChange(core.PersistentVolumes().Informer(), s.volumeLoop.add),
		onChange(s.caches.all.Storage().V1().VolumeAttachments().Informer(), s.attachmentLoop.add),
		onChange(core.Nodes().Informer(), s.wakeNode),
	)
}

// onChange passes the key of each added, changed or deleted object to handle.
func onChange(informer cache.SharedIndexInformer, handle func(key string)) error {
	notify := func(object any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object); err == nil {
			handle(key)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, object any) { notify(object) },
		DeleteFunc: notify,
	})
	return err
}

// wakeNode has a node's kubelet look at its Node again, and at the pods that may
// be waiting for it or for a volume.
func (s *Simulator) wakeNode(name string) {
	h := s.liveHost(name)
	if h == nil {
		return
	}
	s.machineLoop.add(h.ID)
	for _, pod := range slices.DeleteFunc(s.caches.podsOn(name), isSettled) {
		s.podLoop.add(cache.MetaObjectToName(pod).String())
	}
}

func isSettled(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && hasCondition(pod.Status.Conditions, corev1.PodReady)
}
