package trial

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	resourcehelpers "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/dovetail/dovetail/internal/sandbox"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// observer keeps, from watches, the little that a View needs of each object.
type observer struct {
	mu       sync.Mutex
	pods     map[types.UID]podFacts
	nodes    map[string]*corev1.Node // by instance ID
	rollouts map[types.UID]rollout
	// written holds the generation of our own last write to each workload, which
	// the watch may not have delivered yet.
	written map[types.UID]int64
	evicted map[types.UID]bool
	// vacancies has, by owner, how often each evicted pod that has no successor yet had moved.
	vacancies  map[types.UID][]int
	movedTwice int
}

type podFacts struct {
	node                     string
	milliCPU, memory         int64
	counted, ready, deleting bool
	// moves counts the evictions of the pod's predecessors.
	moves int
}

type rollout struct {
	generation int64
	complete   bool
}

func newObserver() *observer {
	return &observer{
		pods:     map[types.UID]podFacts{},
		nodes:    map[string]*corev1.Node{},
		rollouts: map[types.UID]rollout{},
		written:  map[types.UID]int64{},
		evicted:  map[types.UID]bool{},

		vacancies: map[types.UID][]int{},
	}
}

// startObserver watches until ctx ends.
func startObserver(ctx context.Context, client kubernetes.Interface) (*observer, error) {
	o, factory := newObserver(), informers.NewSharedInformerFactory(client, 0)
	if err := errors.Join(
		follow(o, factory.Core().V1().Pods().Informer(), o.seePod),
		follow(o, factory.Core().V1().Nodes().Informer(), o.seeNode),
		follow(o, factory.Apps().V1().Deployments().Informer(), o.seeDeployment),
		follow(o, factory.Apps().V1().StatefulSets().Informer(), o.seeStatefulSet),
	); err != nil {
		return nil, fmt.Errorf("watching the cluster: %w", err)
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return o, ctx.Err()
}

// follow calls see, with the lock held, for every event of an informer.
func follow[T metav1.Object](o *observer, informer cache.SharedIndexInformer, see func(object T, gone bool)) error {
	handle := func(object any, gone bool) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		if typed, ok := object.(T); ok {
			o.mu.Lock()
			defer o.mu.Unlock()
			see(typed, gone)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { handle(object, false) },
		UpdateFunc: func(_, object any) { handle(object, false) },
		DeleteFunc: func(object any) { handle(object, true) },
	})
	return err
}

func (o *observer) seePod(pod *corev1.Pod, gone bool) {
	has := func(kind corev1.PodConditionType) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == kind && c.Status == corev1.ConditionTrue
		})
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	daemon := owner != nil && owner.Kind == "DaemonSet"
	controller := pod.Namespace == sandbox.ControllerNamespace && pod.Labels["app.kubernetes.io/instance"] == sandbox.ControllerName
	counted := !daemon && !controller
	moves := 0
	if counted && !o.evicted[pod.UID] {
		moves = o.trace(pod, has(corev1.DisruptionTarget))
	}
	if gone || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		delete(o.pods, pod.UID)
		return
	}
	requests := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})
	o.pods[pod.UID] = podFacts{
		node:     pod.Spec.NodeName,
		milliCPU: requests.Cpu().MilliValue(),
		memory:   requests.Memory().Value(),
		counted:  counted,
		ready:    has(corev1.PodReady),
		deleting: pod.DeletionTimestamp != nil,
		moves:    moves,
	}
}

// trace has a new pod succeed the first evicted pod of its owner, and returns how often its predecessors moved.
func (o *observer) trace(pod *corev1.Pod, evicted bool) int {
	owner := pod.UID
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		owner = controller.UID
	}
	facts, known := o.pods[pod.UID]
	if waiting := o.vacancies[owner]; !known && len(waiting) > 0 && pod.DeletionTimestamp == nil {
		facts.moves, o.vacancies[owner] = waiting[0], waiting[1:]
	}
	if evicted {
		o.evicted[pod.UID] = true
		o.vacancies[owner] = append(o.vacancies[owner], facts.moves+1)
		if facts.moves == 1 {
			o.movedTwice++
		}
	}
	return facts.moves
}

func (o *observer) seeNode(node *corev1.Node, gone bool) {
	instance := path.Base(node.Spec.ProviderID)
	o.nodes[instance] = node
	if gone {
		delete(o.nodes, instance)
	}
}

func (o *observer) seeDeployment(d *appsv1.Deployment, gone bool) {
	s := d.Status
	o.seeRollout(d, gone, s.ObservedGeneration, ptr.Deref(d.Spec.Replicas, 1), s.Replicas, s.UpdatedReplicas, s.ReadyReplicas)
}

func (o *observer) seeStatefulSet(set *appsv1.StatefulSet, gone bool) {
	s := set.Status
	o.seeRollout(set, gone, s.ObservedGeneration, ptr.Deref(set.Spec.Replicas, 1), s.Replicas, s.UpdatedReplicas, s.ReadyReplicas)
}

func (o *observer) seeRollout(object metav1.Object, gone bool, observedGeneration int64, wanted int32, counts ...int32) {
	o.rollouts[object.GetUID()] = rollout{
		generation: object.GetGeneration(),
		complete:   gone || (observedGeneration >= object.GetGeneration() && slices.Min(counts) == wanted && slices.Max(counts) == wanted),
	}
}

// expect holds AllRunning back until a workload, as just written, has rolled out.
func (o *observer) expect(object metav1.Object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.written[object.GetUID()] = object.GetGeneration()
}

func (o *observer) view(instances []awssim.Instance) *View {
	o.mu.Lock()
	defer o.mu.Unlock()
	view := &View{Time: time.Now(), Evictions: len(o.evicted), MovedTwice: o.movedTwice}

	type load struct{ pods, milliCPU, memory int64 }
	loads := map[string]load{}
	for _, pod := range o.pods {
		sum := loads[pod.node]
		sum.milliCPU += pod.milliCPU
		sum.memory += pod.memory
		if pod.counted {
			sum.pods++
			switch {
			case pod.deleting:
				view.Terminating++
			case pod.ready:
				view.Running++
			default:
				view.Waiting++
			}
		}
		loads[pod.node] = sum
	}

	view.AllRunning = view.Waiting == 0
	for uid, generation := range o.written {
		seen := o.rollouts[uid]
		view.AllRunning = view.AllRunning && seen.complete && seen.generation >= generation
	}

	for _, instance := range instances {
		machine, node := Machine{Instance: instance}, o.nodes[instance.ID]
		machine.Stage = stageOf(&machine, node)
		if machine.Billed() {
			view.CostPerHour += machine.PricePerHour
		}
		if node != nil {
			sum, room := loads[node.Name], node.Status.Allocatable
			machine.Pods = int(sum.pods)
			machine.CPU = float64(sum.milliCPU) / float64(max(room.Cpu().MilliValue(), 1))
			machine.Memory = float64(sum.memory) / float64(max(room.Memory().Value(), 1))
		}
		view.Machines = append(view.Machines, machine)
	}
	return view
}
