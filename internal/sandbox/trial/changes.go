package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

const poolTimeout = 2 * time.Minute

// Prepare applies all that puts no load on the cluster, and waits until the pools are ready.
func (t *Trial) Prepare(ctx context.Context) error {
	if err := t.apply(ctx, t.workload.setup); err != nil {
		return err
	}
	for _, pool := range ofKind(t.workload.setup, "NodePool") {
		var reason error
		if err := wait.PollUntilContextTimeout(ctx, lookPeriod, poolTimeout, true, func(ctx context.Context) (bool, error) {
			if err := t.Client.Get(ctx, client.ObjectKeyFromObject(pool), pool); err != nil {
				return false, err
			}
			reason = notReady(pool)
			return reason == nil, nil
		}); err != nil {
			return fmt.Errorf("waiting for NodePool %q: %w", pool.GetName(), cmp.Or(ctx.Err(), reason, err))
		}
	}
	return nil
}

func notReady(object *unstructured.Unstructured) error {
	var fields struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields); err != nil {
		return err
	}
	switch ready := meta.FindStatusCondition(fields.Status.Conditions, "Ready"); {
	case ready == nil:
		return errors.New("the controller has not given it a status")
	case ready.Status != metav1.ConditionTrue:
		return fmt.Errorf("it is not ready: %q", ready.Message)
	default:
		return nil
	}
}

// Deploy applies the Deployments and whatever else runs pods.
func (t *Trial) Deploy(ctx context.Context) error {
	if err := t.apply(ctx, t.workload.load); err != nil {
		return err
	}
	for _, object := range t.scalable() {
		if err := t.Client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		t.observer.expect(object)
	}
	return nil
}

func (t *Trial) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	// A kind that the workload itself defines takes a moment to be served.
	untilServed := wait.Backoff{Duration: lookPeriod, Steps: 25}
	for _, object := range objects {
		manifest, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		if err := retry.OnError(untilServed, meta.IsNoMatchError, func() error { return t.Apply(ctx, manifest) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *Trial) scalable() []*unstructured.Unstructured {
	objects := ofKind(t.workload.load, scalableKinds...)
	for _, object := range objects {
		object.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
	}
	return objects
}

// Scale sets each Deployment and StatefulSet to a function of the replicas in its manifest.
func (t *Trial) Scale(ctx context.Context, to func(replicas int) int) error {
	return t.patchScalable(ctx, func(object *unstructured.Unstructured) string {
		return fmt.Sprintf(`{"spec": {"replicas": %d}}`, to(replicas(object)))
	})
}

// TwoFifths is the usual way to Scale down. It leaves at least one replica where there was one.
func TwoFifths(replicas int) int { return min(replicas, max(1, replicas*2/5)) }

// Restart begins a rolling update of each Deployment and StatefulSet.
func (t *Trial) Restart(ctx context.Context) error {
	return t.patchScalable(ctx, func(*unstructured.Unstructured) string {
		return fmt.Sprintf(`{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": %q}}}}}`,
			time.Now().Format(time.RFC3339Nano))
	})
}

func (t *Trial) patchScalable(ctx context.Context, patch func(*unstructured.Unstructured) string) error {
	objects := t.scalable()
	if len(objects) == 0 {
		return errors.New("the workload has no Deployment or StatefulSet to change")
	}
	for _, object := range objects {
		if err := t.patch(ctx, object, patch(object)); err != nil {
			return err
		}
		t.observer.expect(object)
	}
	return nil
}

func (t *Trial) patch(ctx context.Context, object *unstructured.Unstructured, patch string) error {
	if err := t.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))); err != nil {
		return fmt.Errorf("changing %s %q: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// ChangeImages releases new AMIs, points each class that has instances at the
// successors of their images, and returns the new IDs. It names them by ID
// because a controller may take a day to look up an alias again.
func (t *Trial) ChangeImages(ctx context.Context) ([]string, error) {
	released, err := t.AWS.Inject(awssim.Fault{Kind: awssim.NewAMI})
	if err != nil {
		return nil, err
	}
	images, instances := t.AWS.Images(), t.AWS.Instances()
	for _, class := range ofKind(t.workload.setup, "EC2NodeClass") {
		i := slices.IndexFunc(instances, func(i awssim.Instance) bool { return i.Tags["karpenter.k8s.aws/ec2nodeclass"] == class.GetName() })
		if i < 0 {
			continue
		}
		old := instances[i].Image
		var terms []map[string]string
		for _, image := range images {
			if slices.Contains(released, image.ID) && image.OS == old.OS && image.Variant == old.Variant && image.KubernetesVersion == old.KubernetesVersion {
				terms = append(terms, map[string]string{"id": image.ID})
			}
		}
		termsJSON, err := json.Marshal(terms)
		if err != nil {
			return nil, err
		}
		family, _, _ := unstructured.NestedString(class.Object, "spec", "amiFamily")
		patch := fmt.Sprintf(`{"spec": {"amiFamily": %q, "amiSelectorTerms": %s}}`, cmp.Or(family, string(old.OS)), termsJSON)
		if err := t.patch(ctx, class, patch); err != nil {
			return nil, err
		}
	}
	return released, nil
}
