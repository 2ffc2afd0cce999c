package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	clientfeatures "k8s.io/client-go/features"
	featuretesting "k8s.io/client-go/features/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/dovetail/dovetail/api/crds"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
	"github.com/dovetail/dovetail/internal/controller/kube"
	"github.com/dovetail/dovetail/internal/controller/options"
	"github.com/dovetail/dovetail/internal/sandbox/controlplane"
	"github.com/dovetail/dovetail/internal/sandbox/controlplane/planetest"
)

func TestAnUnreadablePoolHidesOnlyItself(t *testing.T) {
	plane, _ := planetest.Start(t, controlplane.Options{CRDs: crds.All()})

	for _, streamed := range []bool{true, false} {
		t.Run(fmt.Sprint("streamed list ", streamed), func(t *testing.T) {
			featuretesting.SetFeatureDuringTest(t, clientfeatures.WatchListClient, streamed)
			w := envtest.New(t)
			mgr, feed, err := newManager(plane.Config, &options.Options{DisableLeaderElection: true}, w.Log)
			w.Must(err)
			limit := func(name, cpu string) {
				pool := &unstructured.Unstructured{}
				w.Must(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {limits: {cpu: %q},
					template: {spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}}}}`, name, cpu), pool))
				w.Must(mgr.GetClient().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(pool), client.FieldOwner("test")))
			}
			wantPools := func(want string) {
				t.Helper()
				var names []string
				err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, 20*time.Second, true, func(ctx context.Context) (bool, error) {
					pools, _ := kube.Pools(ctx, feed) // It fails until the cache has started.
					names = nil
					for _, pool := range pools {
						names = append(names, pool.Name)
					}
					slices.Sort(names)
					return strings.Join(names, " ") == want, nil
				})
				if err != nil {
					t.Fatalf("the cache holds pools %v, want %s", names, want)
				}
			}

			limit("a", "10")
			limit("b", "1e1.5")
			w.Must(feed.connect(t.Context(), w.Env))
			w.Run((&process{mgr: mgr, feed: feed}).run)
			wantPools("a")
			limit("b", "20")
			wantPools("a b")
			limit("a", "1e-999999999")
			wantPools("b")
			for _, cause := range []string{"must be a quantity", "the exponent"} {
				if w.Said("Warning Unreadable", "spec.limits[cpu]: "+cause) != 1 {
					t.Errorf("no event says of the field: %s", cause)
				}
			}
		})
	}
}
