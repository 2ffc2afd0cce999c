package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Provider counts the work of the AWS side.
type Provider struct {
	duration, batchTime, batchSize              *prometheus.HistogramVec
	errors, launchFailures, terminationFailures *prometheus.CounterVec
	userData                                    *prometheus.GaugeVec
}

func newProvider(f *factory) *Provider {
	const cloud = prefix + "cloudprovider_"
	return &Provider{
		duration:            f.histogram(cloud+"duration_seconds", "Time that an operation on EC2 takes, batching included.", prometheus.DefBuckets, "controller", "method", "provider"),
		errors:              f.counter(cloud+"errors_total", "Operations on EC2 that ended in an error.", "controller", "method", "provider", "error"),
		batchTime:           f.histogram(cloud+"batcher_batch_time_seconds", "How long a batch of EC2 calls was open.", durationBuckets, "batcher"),
		batchSize:           f.histogram(cloud+"batcher_batch_size", "Calls in a batch.", sizeBuckets, "batcher"),
		launchFailures:      f.counter(cloud+"instance_launch_failures_total", "Offerings that EC2 refused, for each NodeClaim that asked.", "zone", "zone_id", "capacity_type", "reason"),
		terminationFailures: f.counter(cloud+"instance_termination_failures_total", "Failed attempts to terminate an instance.", "zone", "zone_id"),
		userData:            f.gauge(prefix+"ec2nodeclasses_userdata_bytes", "Size of the user data that was last rendered for an EC2NodeClass.", "nodeclass"),
	}
}

// Operated times an operation. class is the label of its error, if it failed.
func (p *Provider) Operated(controller, method string, took time.Duration, failed bool, class string) {
	p.duration.WithLabelValues(controller, method, "aws").Observe(took.Seconds())
	if failed {
		p.errors.WithLabelValues(controller, method, "aws", class).Inc()
	}
}

// Batched implements cloud.Meter.
func (p *Provider) Batched(batcher string, open time.Duration, size int) {
	p.batchTime.WithLabelValues(batcher).Observe(open.Seconds())
	p.batchSize.WithLabelValues(batcher).Observe(float64(size))
}

// LaunchFailed implements cloud.Meter.
func (p *Provider) LaunchFailed(zone, zoneID, capacityType, reason string) {
	p.launchFailures.WithLabelValues(zone, zoneID, capacityType, reason).Inc()
}

// TerminationFailed implements cloud.Meter.
func (p *Provider) TerminationFailed(zone, zoneID string) {
	p.terminationFailures.WithLabelValues(zone, zoneID).Inc()
}

// Rendered implements cloud.Meter.
func (p *Provider) Rendered(class string, userDataBytes int) {
	p.userData.WithLabelValues(class).Set(float64(userDataBytes))
}
