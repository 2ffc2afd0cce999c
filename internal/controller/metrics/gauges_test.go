package metrics_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
	"github.com/dovetail/dovetail/internal/controller/metrics"
	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/engine/enginetest"
)

// scrape maps "name label..." to the value, with label values in the order of their names.
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			words := []string{strings.TrimPrefix(family.GetName(), "karpenter_")}
			for _, label := range metric.GetLabel() {
				words = append(words, label.GetValue())
			}
			series[strings.Join(words, " ")] = metric.GetGauge().GetValue()
		}
	}
	return series
}

func TestLeaderReportsPoolsAndOfferings(t *testing.T) {
	pool, secondClass := envtest.Pool("default"), envtest.Class()
	pool.Spec.Limits = corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("1k")}
	secondClass.Name = "second"
	w := envtest.New(t, pool, envtest.Class(), secondClass)
	catalog := engine.NewCatalog([]*engine.Shape{enginetest.Shape("small", 4, 16, 0.25)})
	leading, registry := make(chan struct{}), prometheus.NewPedanticRegistry()
	registry.MustRegister(&metrics.Gauges{
		Client: w.Client, State: w.State, Leading: leading, Pools: true,
		Catalog: func(*awsv1.EC2NodeClass, *karpv1.NodePool) (*engine.Catalog, error) { return catalog, nil },
	})
	if series := scrape(t, registry); len(series) > 0 {
		t.Errorf("a standby reports %v", series)
	}

	close(leading)
	series := scrape(t, registry)
	for name, want := range map[string]float64{
		"nodepools_limit default ephemeral_storage":                             1000,
		"cloudprovider_instance_type_cpu_cores small":                           4,
		"cloudprovider_instance_type_offering_price_estimate on-demand small b": 0.25,
		"cloudprovider_instance_type_offering_available on-demand small b":      1,
		"cloudprovider_instance_type_offering_available reserved small b":       0,
	} {
		if got, present := series[name]; !present || got != want {
			t.Errorf("%s is %v (present: %t), want %v", name, got, present, want)
		}
	}
}
