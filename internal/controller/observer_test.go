package controller

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/observe"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func (w *world) awsCalls() map[string]int {
	calls := map[string]int{}
	for _, call := range w.aws.Calls() {
		if call.Caller == awssim.Controller {
			calls[call.Action] = call.Total
		}
	}
	return calls
}

func TestAnObserverForetellsTheControllerAndWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.addPool("main", karpv1.CapacityTypeOnDemand, "c6a.xlarge")
		web, batch := workload{"web", "1"}, workload{"batch", "3"}
		actor := w.start()
		w.replicas[web] = 9
		w.play(actor, "the pods", w.allRun)
		w.playFor(actor, time.Minute)
		actor.stop()
		synctest.Wait()

		// Each of the three nodes keeps one pod.
		kept := map[string]bool{}
		for _, pod := range all[*corev1.Pod](w.api) {
			if kept[pod.Spec.NodeName] {
				w.api.remove(pod)
			}
			kept[pod.Spec.NodeName] = true
		}
		w.replicas[web] = 3
		_, writes := w.api.seen("")
		calls, lease := w.awsCalls(), all[*coordinationv1.Lease](w.api)[0]

		observer := w.start("--observe", "--feature-gates=NodeOverlay=true,CapacityBuffer=true")
		w.playFor(observer, 3*time.Minute)
		const price = 0.153
		seen := observer.scrape()
		w.expect(seen, 3*price, "dovetail_observed_cost_usd_per_hour")
		w.expect(seen, price, "dovetail_observed_reachable_cost_usd_per_hour")
		w.expect(seen, 2*price, "dovetail_observed_savings_usd_per_hour")
		w.expect(seen, 2, "dovetail_observed_removals", "reason=underutilized")
		w.expect(seen, 2, "dovetail_observed_evictions")
		if said := strings.Count(observer.logs.String(), "would remove"); said != 2 {
			t.Errorf("an unchanged cluster should be logged once, with two removals:\n%s", observer.logs)
		}

		for _, node := range all[*corev1.Node](w.api)[:2] {
			edit(w.api, node, func(node *corev1.Node) {
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, karpv1.AnnotationDoNotDisrupt, "true")
			})
		}
		w.playFor(observer, time.Minute+time.Second)
		maps.Copy(seen, observer.scrape())
		w.expect(seen, price, "dovetail_observed_blocked_savings_usd_per_hour", "kind=DoNotDisrupt")

		// Pending pods are planned before an acting controller's batch would close.
		w.replicas[batch] = 2
		w.playFor(observer, 0)
		time.Sleep(900 * time.Millisecond)
		maps.Copy(seen, observer.scrape())
		w.expect(seen, 2, "dovetail_observed_launches", "nodepool=main", "capacity_type=on-demand")
		reachable := seen.sum("dovetail_observed_reachable_cost_usd_per_hour")
		checkSeries(observer, observedSeries, seen)
		for name := range seen {
			if strings.HasPrefix(name, "karpenter_") || strings.HasPrefix(name, "operator_") {
				t.Errorf("%s would be added to Karpenter's own", name)
			}
		}

		err := observer.mgr.GetClient().Delete(t.Context(), all[*corev1.Node](w.api)[0])
		if _, refused := errors.AsType[observe.WriteError](err); !refused {
			t.Errorf("a deletion through the observer's own client gave %v", err)
		}
		observer.stop()
		if _, now := w.api.seen(""); now != writes || all[*coordinationv1.Lease](w.api)[0] != lease {
			t.Errorf("the observer made %d writes to Kubernetes", now-writes)
		}
		for action, total := range w.awsCalls() {
			if reads := "ec2:DescribeInstanceTypes ec2:DescribeInstanceTypeOfferings ec2:DescribeSpotPriceHistory pricing:GetProducts"; total > calls[action] && !strings.Contains(reads, action) {
				t.Errorf("the observer called %s", action)
			}
		}

		actor = w.start()
		w.playFor(actor, 5*time.Minute)
		w.expect(actor.scrape(), reachable, "dovetail_cost_usd_per_hour")
	})
}
