package nodeclaim

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// fakeCloud shuts an instance down on the first Terminate, and forgets it on the second.
type fakeCloud struct {
	mu        sync.Mutex
	instances map[string]*cloud.Instance
	launchErr error
	listErr   error
	// hidden makes EC2 deny that it knows any instance.
	hidden            bool
	gets              int
	launches          int
	attachLimits      map[string]int64
	abandoned, tagged []string
	forgotten         []types.UID
}

func (f *fakeCloud) add(claim string) *cloud.Instance {
	id := envtest.ProviderID(claim)
	f.instances[id] = &cloud.Instance{ProviderID: id, ImageID: "ami-1", State: ec2types.InstanceStateNameRunning, LaunchTime: time.Now()}
	return f.instances[id]
}

func (f *fakeCloud) running(claim string) bool {
	instance := f.instances[envtest.ProviderID(claim)]
	return instance != nil && !instance.Terminating()
}

func (f *fakeCloud) Launch(_ context.Context, claim *karpv1.NodeClaim, _ *awsv1.EC2NodeClass, _ *karpv1.NodePool) (*cloud.Launched, error) {
	f.launches++
	if f.launchErr != nil {
		return nil, f.launchErr
	}
	return &cloud.Launched{
		Instance:    *f.add(claim.Name),
		Labels:      map[string]string{corev1.LabelInstanceTypeStable: "m5.xlarge", "team": "from-launch"},
		Annotations: map[string]string{awsv1.AnnotationNodeClassHash: "1", cloud.AnnotationLaunch: "intent"},
		Capacity:    envtest.Size(), Allocatable: envtest.Size(),
	}, nil
}

func (*fakeCloud) PendingLabels(context.Context, *karpv1.NodeClaim, *awsv1.EC2NodeClass) (map[string]string, bool, error) {
	return nil, true, nil
}

func (*fakeCloud) Learn(*awsv1.EC2NodeClass, *karpv1.NodeClaim, *corev1.Node) {}

func (f *fakeCloud) LearnAttachLimits(_ *awsv1.EC2NodeClass, _ *karpv1.NodeClaim, limits map[string]int64) {
	f.attachLimits = limits
}

func (f *fakeCloud) Tag(_ context.Context, claim *karpv1.NodeClaim) error {
	f.tagged = append(f.tagged, claim.Name)
	return nil
}

func (f *fakeCloud) Get(_ context.Context, providerID string) (*cloud.Instance, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.gets++; f.hidden {
		return nil, cloud.ErrUnknown
	}
	if instance := f.instances[providerID]; instance != nil {
		return instance, nil
	}
	return nil, cloud.ErrNotFound
}

func (f *fakeCloud) List(context.Context) ([]*cloud.Instance, error) {
	return slices.Collect(maps.Values(f.instances)), f.listErr
}

func (f *fakeCloud) Terminate(_ context.Context, providerID string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hidden {
		return cloud.ErrUnknown
	}
	instance := f.instances[providerID]
	if instance == nil || instance.Terminating() {
		delete(f.instances, providerID)
		return cloud.ErrNotFound
	}
	f.instances[providerID] = new(*instance) // Callers share the old one.
	f.instances[providerID].State = ec2types.InstanceStateNameShuttingDown
	return nil
}

func (f *fakeCloud) Abandon(_ context.Context, claim *karpv1.NodeClaim) error {
	f.abandoned = append(f.abandoned, claim.Name)
	return nil
}

func (f *fakeCloud) Forget(claim types.UID) { f.forgotten = append(f.forgotten, claim) }

// harness plays the manager: it reconciles a claim on every change, and when
// it has asked to be looked at again.
type harness struct {
	*envtest.World
	lifecycle *Lifecycle
	cloud     *fakeCloud
	pool      *karpv1.NodePool
	holding   bool
	outcomes  []string

	changed bool
	due     map[string]time.Time
}

func (h *harness) Holds(string) bool            { return h.holding }
func (h *harness) Registered(string)            { h.outcomes = append(h.outcomes, "registered") }
func (h *harness) TimedOut(_, reason, _ string) { h.outcomes = append(h.outcomes, reason) }

func scenario(t *testing.T, play func(*harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &harness{cloud: &fakeCloud{instances: map[string]*cloud.Instance{}}, pool: envtest.Pool(envtest.Default), due: map[string]time.Time{}}
		h.World = envtest.New(t, envtest.Class(), h.pool)
		h.lifecycle = &Lifecycle{Env: h.Env, Cloud: h.cloud, Gate: h, Outcomes: h, Activity: &Activity{}}
		h.Observe(func(before, after client.Object) {
			old, _ := before.(*corev1.Pod)
			pod, _ := after.(*corev1.Pod)
			switch {
			case pod != nil:
				h.changed = h.lifecycle.notePod(pod.Spec.NodeName, old, pod) != "" || h.changed
			case old != nil:
				h.changed = h.lifecycle.notePod(old.Spec.NodeName, old, nil) != "" || h.changed
			default:
				h.changed = true
			}
		})
		play(h)
	})
}

// pass lets time go by.
func (h *harness) pass(duration time.Duration) {
	h.T.Helper()
	for end := time.Now().Add(duration); ; {
		everyClaim := h.changed
		h.changed = false
		next := end
		for _, claim := range h.Claims() {
			if due, waiting := h.due[claim.Name]; everyClaim || waiting && !time.Now().Before(due) {
				h.reconcile(claim.Name)
			}
			if due, waiting := h.due[claim.Name]; waiting && due.Before(next) {
				next = due
			}
		}
		if !h.changed {
			if !time.Now().Before(end) {
				return
			}
			time.Sleep(time.Until(next))
		}
	}
}

func (h *harness) reconcile(name string) {
	h.T.Helper()
	result, err := h.lifecycle.Reconcile(h.T.Context(), reconcile.Request{NamespacedName: kube.Named(name)})
	h.Must(err)
	delete(h.due, name)
	if result.RequeueAfter > 0 {
		h.due[name] = time.Now().Add(result.RequeueAfter)
	}
}

// machine adds an initialized node with a running instance.
func (h *harness) machine(name string, edits ...func(*karpv1.NodeClaim)) (*karpv1.NodeClaim, *corev1.Node) {
	claim, node := envtest.Machine(name)
	for _, edit := range edits {
		edit(claim)
	}
	h.cloud.add(name)
	h.Add(claim, node)
	return claim, node
}

// silence is what the node lifecycle controller does when a kubelet stops reporting.
func (h *harness) silence(node *corev1.Node) {
	envtest.Edit(h.World, node, func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
}

// wantCondition takes "" for a condition that must be absent, and else "Status/Reason" or just the status.
func (h *harness) wantCondition(claim *karpv1.NodeClaim, conditionType, want string) {
	h.T.Helper()
	latest := envtest.Latest(h.World, claim)
	if latest == nil {
		h.T.Fatalf("%s is gone, want %s=%s", claim.Name, conditionType, want)
	}
	got := ""
	if c := condition.Get(latest, conditionType); c != nil {
		if got = string(c.Status); c.Status != metav1.ConditionTrue {
			got += "/" + c.Reason
		}
	}
	if got != want {
		h.T.Errorf("%s is %q, want %q", conditionType, got, want)
	}
}

func (h *harness) exists(object client.Object) bool { return envtest.Latest(h.World, object) != nil }

func (h *harness) want(holds bool, what string) {
	h.T.Helper()
	if !holds {
		h.T.Errorf("want: %s", what)
	}
}
