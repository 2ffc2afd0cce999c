package kubelet

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// BenchmarkLargeCluster reports this process's CPU time for starting 10,000 pods
// on 500 nodes, which includes creating them, and its share of a core afterwards.
func BenchmarkLargeCluster(b *testing.B) {
	const nodes, pods = 500, 10000
	cpuTime := func() time.Duration {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for b.Loop() {
		c := startCluster(b, nil)
		start := cpuTime()
		for i := range nodes {
			c.Boot(c.machine(b, fmt.Sprint("node-", i), "test", ""))
		}
		var creators errgroup.Group
		creators.SetLimit(8)
		for i := range pods {
			creators.Go(func() error {
				_, err := c.Kube.CoreV1().Pods("default").Create(b.Context(), &corev1.Pod{
					ObjectMeta: named(fmt.Sprint("pod-", i)),
					Spec:       corev1.PodSpec{NodeName: fmt.Sprint("node-", i%nodes), Containers: containers(corev1.Container{Name: "main", Image: "app"})},
				}, create)
				return err
			})
		}
		check(b, creators.Wait())
		for all := []*corev1.Pod{}; len(all) < pods || !every(all, isSettled); time.Sleep(time.Second) {
			all = must(c.caches.pods.List(labels.Everything()))(b)
		}
		started := cpuTime()
		time.Sleep(renewInterval)
		b.ReportMetric((started - start).Seconds(), "start-cpu-s")
		b.ReportMetric(100*(cpuTime()-started).Seconds()/renewInterval.Seconds(), "idle-cpu-%")
	}
}
