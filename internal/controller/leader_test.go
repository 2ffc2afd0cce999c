package controller

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

func TestAControllerWaitsForKarpentersLeaseAndHandsItOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.addPool("main", karpv1.CapacityTypeOnDemand)
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "karpenter-leader-election"},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("karpenter"), LeaseDurationSeconds: new(int32(15))},
		}
		w.api.add(lease)
		holder := func() string { return *all[*coordinationv1.Lease](w.api)[0].Spec.HolderIdentity }
		probe := func(r *running, path string, want int) {
			t.Helper()
			if got := get(r.probes(), path).Code; got != want {
				t.Errorf("%s answers %d, want %d", path, got, want)
			}
		}

		first := w.build()
		probe(first, "/healthz", http.StatusOK)
		probe(first, "/readyz", http.StatusInternalServerError)
		time.Sleep(3 * time.Second)
		if waited := first.scrape().sum("karpenter_cluster_state_unsynced_time_seconds"); waited != 3 {
			t.Errorf("it reports %v s without the cluster, want 3", waited)
		}

		first.begin()
		w.replicas[workload{"web", "1"}] = 1
		for range 30 {
			edit(w.api, lease, func(lease *coordinationv1.Lease) { lease.Spec.RenewTime = new(metav1.NowMicro()) })
			w.playFor(first, 2*time.Second)
		}
		probe(first, "/readyz", http.StatusOK)
		if _, writes := w.api.seen(""); writes > 0 || first.scrape()["karpenter_pods_state"] != nil {
			t.Errorf("a standby made %d writes, or reports on the cluster", writes)
		}

		w.play(first, "the takeover", w.allRun)
		second, leader := w.start(), holder()
		w.playFor(second, time.Minute)
		if leader == "karpenter" || holder() != leader {
			t.Errorf("the Lease went from %s to %s", leader, holder())
		}

		stopped := time.Now()
		first.stop()
		w.play(second, "the handover", func() bool { return second.scrape().sum("karpenter_cluster_state_synced") == 1 })
		if took := time.Since(stopped); took > 10*time.Second {
			t.Errorf("the handover took %s, so the Lease was left to expire", took)
		}
	})
}
