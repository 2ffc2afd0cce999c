package metrics

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/controller/kube"
	"github.com/dovetail/dovetail/internal/engine"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

var (
	synced    = describe("cluster_state_synced", "1 once the whole cluster has been read.")
	nodeCount = describe("cluster_state_node_count", "Nodes that exist or are on their way.")
	poolUsage = describe("nodepools_usage", "Capacity of a NodePool's nodes.", "nodepool", "resource_type")
	poolLimit = describe("nodepools_limit", "Limits of a NodePool.", "nodepool", "resource_type")
	poolCost  = describe("nodepools_cost_total", "Price per hour of a NodePool's nodes.", "nodepool")

	typeCPU           = describe("cloudprovider_instance_type_cpu_cores", "vCPUs of an instance type.", "instance_type")
	typeMemory        = describe("cloudprovider_instance_type_memory_bytes", "Usable memory of an instance type.", "instance_type")
	offeringAvailable = describe("cloudprovider_instance_type_offering_available", "1 if an offering can be launched.", "instance_type", "capacity_type", "zone")
	offeringPrice     = describe("cloudprovider_instance_type_offering_price_estimate", "Price per hour of an offering.", "instance_type", "capacity_type", "zone")
)

// Gauges reads the gauges off the cluster at each scrape, so that they cost
// nothing in between and no series outlives its object.
type Gauges struct {
	Client  client.Reader
	State   *cluster.State
	Catalog func(*awsv1.EC2NodeClass, *karpv1.NodePool) (*engine.Catalog, error)
	// Leading is closed once this process leads. A standby reports nothing, so that sums stay right.
	Leading <-chan struct{}
	// Pools turns the NodePool gauges on.
	Pools bool
}

type emitter func(gauge *prometheus.Desc, value float64, labels ...string)

// Describe implements prometheus.Collector.
func (*Gauges) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{synced, nodeCount, poolUsage, poolLimit, poolCost, typeCPU, typeMemory, offeringAvailable, offeringPrice} {
		out <- gauge
	}
}

// Collect implements prometheus.Collector.
func (g *Gauges) Collect(out chan<- prometheus.Metric) {
	select {
	case <-g.Leading:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	emit := func(gauge *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
	}
	nodes := g.State.Nodes()
	emit(synced, 1)
	emit(nodeCount, float64(len(nodes)))
	if err := g.collectOfferings(ctx, emit); err != nil {
		out <- prometheus.NewInvalidMetric(offeringPrice, err)
	}
	if !g.Pools {
		return
	}
	if err := g.collectPools(ctx, emit, nodes); err != nil {
		out <- prometheus.NewInvalidMetric(poolUsage, err)
	}
}

func (g *Gauges) collectPools(ctx context.Context, emit emitter, nodes []*cluster.Node) error {
	costs := map[string]float64{}
	for _, node := range nodes {
		costs[node.Pool] += node.Price
	}
	pools, err := kube.Pools(ctx, g.Client)
	for _, pool := range pools {
		emit(poolCost, costs[pool.Name], pool.Name)
		for gauge, resources := range map[*prometheus.Desc]corev1.ResourceList{poolUsage: pool.Status.Resources, poolLimit: pool.Spec.Limits} {
			amounts := map[string]float64{}
			for name, amount := range resources {
				amounts[strings.ToLower(strings.ReplaceAll(string(name), "-", "_"))] = amount.AsApproximateFloat64()
			}
			for name, amount := range amounts {
				emit(gauge, amount, pool.Name, name)
			}
		}
	}
	return err
}

type market struct{ instanceType, capacityType, zone string }

// collectOfferings merges the catalogs of all classes. A market that no class
// can launch in reads as unavailable, at a price of 0 if none is known.
func (g *Gauges) collectOfferings(ctx context.Context, emit emitter) error {
	var classes awsv1.EC2NodeClassList
	if err := g.Client.List(ctx, &classes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	shapes, zones := map[string]*engine.Shape{}, map[string]bool{}
	prices, available := map[market]float64{}, map[market]float64{}
	for i := range classes.Items {
		catalog, err := g.Catalog(&classes.Items[i], nil)
		if err != nil {
			continue // The class's status says why.
		}
		for _, shape := range catalog.Shapes() {
			shapes[shape.Name] = shape
			for _, offering := range shape.Offerings {
				at := market{shape.Name, offering.CapacityType, offering.Zone}
				zones[at.zone], prices[at] = true, offering.Price
				if offering.Available {
					available[at] = 1
				}
			}
		}
	}
	for name, shape := range shapes {
		emit(typeCPU, float64(shape.Capacity[engine.CPU])/1000, name)
		emit(typeMemory, float64(shape.Capacity[engine.Memory]), name)
		for zone := range zones {
			for _, capacityType := range []string{engine.OnDemand, engine.Spot, engine.Reserved} {
				at := market{name, capacityType, zone}
				emit(offeringAvailable, available[at], name, capacityType, zone)
				emit(offeringPrice, prices[at], name, capacityType, zone)
			}
		}
	}
	return nil
}
