// Package devices knows which devices a cluster's DRA drivers publish, which of
// them are taken, and whether a claim could have some on a node. The answers
// come from the kube-scheduler's own allocator. It does no IO.
package devices

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// compiledSelectors is how many CEL expressions are kept compiled.
const compiledSelectors = 64

// Inventory is a cluster's ResourceClaims, ResourceSlices and DeviceClasses.
// It keeps the objects that it is given, and is not safe for concurrent use.
type Inventory struct {
	claims    map[types.NamespacedName]*resourcev1.ResourceClaim
	slices    map[string]*resourcev1.ResourceSlice
	classes   classes
	selectors *cel.Cache
	// indexed is nil when out of date.
	indexed *sliceIndex
}

// NewInventory returns an inventory with nothing in it.
func NewInventory() *Inventory {
	return &Inventory{
		claims:    map[types.NamespacedName]*resourcev1.ResourceClaim{},
		slices:    map[string]*resourcev1.ResourceSlice{},
		classes:   classes{},
		selectors: cel.NewCache(compiledSelectors, cel.Features{EnableConsumableCapacity: true}),
	}
}

// Set records a new or changed object, and ignores other kinds.
func (v *Inventory) Set(object metav1.Object) {
	switch o := object.(type) {
	case *resourcev1.ResourceClaim:
		v.claims[client.ObjectKeyFromObject(o)] = o
	case *resourcev1.ResourceSlice:
		v.slices[o.Name], v.indexed = o, nil
	case *resourcev1.DeviceClass:
		v.classes[o.Name] = o
	}
}

// Delete forgets an object.
func (v *Inventory) Delete(object metav1.Object) {
	switch o := object.(type) {
	case *resourcev1.ResourceClaim:
		delete(v.claims, client.ObjectKeyFromObject(o))
	case *resourcev1.ResourceSlice:
		delete(v.slices, o.Name)
		v.indexed = nil
	case *resourcev1.DeviceClass:
		delete(v.classes, o.Name)
	}
}

// ClaimNames lists the ResourceClaims of a pod, as far as they have names yet.
func ClaimNames(pod *corev1.Pod) (names []types.NamespacedName) {
	for i := range pod.Spec.ResourceClaims {
		if name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err == nil && name != nil {
			names = append(names, types.NamespacedName{Namespace: pod.Namespace, Name: *name})
		}
	}
	return names
}

// ClaimsOf returns a pod's claims, or says what keeps the pod from using one.
func (v *Inventory) ClaimsOf(pod *corev1.Pod) (claims []*resourcev1.ResourceClaim, problem string) {
	for i := range pod.Spec.ResourceClaims {
		wanted := &pod.Spec.ResourceClaims[i]
		name, mustBeOwn, err := resourceclaim.Name(pod, wanted)
		if err != nil {
			return nil, fmt.Sprintf("no ResourceClaim has been made for its claim %s yet", wanted.Name)
		}
		if name == nil {
			continue
		}
		claim := v.claims[types.NamespacedName{Namespace: pod.Namespace, Name: *name}]
		switch {
		case claim == nil:
			problem = "does not exist"
		case claim.DeletionTimestamp != nil:
			problem = "is being deleted"
		case mustBeOwn && resourceclaim.IsForPod(pod, claim) != nil:
			problem = "was made for another pod"
		case !slices.Contains(claims, claim):
			claims = append(claims, claim)
		}
		if problem != "" {
			return nil, fmt.Sprintf("its ResourceClaim %s %s", *name, problem)
		}
	}
	return claims, ""
}

// Publishes reports whether a driver has published all of some pool that the node can use.
func (v *Inventory) Publishes(driver string, node *corev1.Node) bool {
	return slices.ContainsFunc(v.index().poolsFor(node.Name), func(p *pool) bool {
		return p.driver == driver && p.complete() && p.serves(node)
	})
}

func (v *Inventory) index() *sliceIndex {
	if v.indexed == nil {
		v.indexed = newSliceIndex(v.slices)
	}
	return v.indexed
}

// classes are the DeviceClasses by name, as the allocator asks for them.
type classes map[string]*resourcev1.DeviceClass

func (c classes) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(c)), nil
}

func (c classes) Get(name string) (*resourcev1.DeviceClass, error) {
	if c[name] == nil {
		return nil, fmt.Errorf("DeviceClass %s does not exist", name)
	}
	return c[name], nil
}
