// Package metrics defines the controller's Prometheus series under the names
// that Karpenter's dashboards and alerts use.
package metrics

import (
	"runtime"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const prefix = "karpenter_"

// Metrics are the series that reconcilers update as things happen. Each comment
// lists the labels.
type Metrics struct {
	SchedulingDuration *prometheus.HistogramVec // controller
	UnschedulablePods  *prometheus.GaugeVec     // controller
	IgnoredPods        prometheus.Gauge

	ClaimsCreated            *prometheus.CounterVec   // reason, nodepool, min_values_relaxed
	ClaimsDisrupted          *prometheus.CounterVec   // reason, nodepool, capacity_type
	ClaimsTerminated         *prometheus.CounterVec   // nodepool, capacity_type, zone
	ClaimTerminationDuration *prometheus.HistogramVec // nodepool

	NodesCreated            *prometheus.CounterVec   // nodepool, zone
	NodesTerminated         *prometheus.CounterVec   // nodepool, zone
	NodesDrained            *prometheus.CounterVec   // nodepool
	NodeTerminationDuration *prometheus.SummaryVec   // nodepool
	NodeLifetime            *prometheus.HistogramVec // nodepool
	EvictionRequests        *prometheus.CounterVec   // code

	DisruptionDecisions *prometheus.CounterVec   // decision, reason, consolidation_type
	PoolDecisions       *prometheus.CounterVec   // decision, reason, consolidation_type, nodepool
	DisruptionFailures  *prometheus.CounterVec   // decision, reason, consolidation_type
	FailedValidations   *prometheus.CounterVec   // consolidation_type
	EligibleNodes       *prometheus.GaugeVec     // reason
	ReviewDuration      *prometheus.HistogramVec // reason, consolidation_type
	ConsolidationScore  *prometheus.HistogramVec // decision, nodepool, policy
	ConsolidationMoves  *prometheus.CounterVec   // decision, nodepool, policy
	AllowedDisruptions  *prometheus.GaugeVec     // nodepool, reason
	BudgetsConsumed     *prometheus.GaugeVec     // nodepool, reason

	MessagesReceived     *prometheus.CounterVec // message_type
	MessagesDeleted      prometheus.Counter
	MessageQueueDuration prometheus.Observer
	InstancesUnhealthy   *prometheus.CounterVec // category
	ClaimsRepaired       *prometheus.CounterVec // condition, nodepool, capacity_type, image_id

	Nominations *prometheus.CounterVec // result
}

// New registers the series.
func New(registry prometheus.Registerer) *Metrics {
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, shortest, longest time.Duration, labels ...string) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBucketsRange(shortest.Seconds(), longest.Seconds(), 30)
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}

	version, commit := build()
	gauge(prefix+"build_info", "Always 1; the labels describe the binary.", "version", "goversion", "goarch", "commit").
		WithLabelValues(version, runtime.Version(), runtime.GOARCH, commit).Set(1)

	return &Metrics{
		SchedulingDuration: histogram(prefix+"scheduler_scheduling_duration_seconds", "Time to plan the pending pods.", 100*time.Microsecond, time.Minute, "controller"),
		UnschedulablePods:  gauge(prefix+"scheduler_unschedulable_pods_count", "Pods that the last plan could not place.", "controller"),
		IgnoredPods:        gauge(prefix+"scheduler_ignored_pods_count", "Pending pods that the last plan left out.").WithLabelValues(),

		ClaimsCreated:            counter(prefix+"nodeclaims_created_total", "NodeClaims created.", "reason", "nodepool", "min_values_relaxed"),
		ClaimsDisrupted:          counter(prefix+"nodeclaims_disrupted_total", "NodeClaims that the controller deleted.", "reason", "nodepool", "capacity_type"),
		ClaimsTerminated:         counter(prefix+"nodeclaims_terminated_total", "NodeClaims finalized.", "nodepool", "capacity_type", "zone"),
		ClaimTerminationDuration: histogram(prefix+"nodeclaims_termination_duration_seconds", "Time from a NodeClaim's deletion to its end.", time.Second, 24*time.Hour, "nodepool"),

		NodesCreated:    counter(prefix+"nodes_created_total", "Nodes registered.", "nodepool", "zone"),
		NodesTerminated: counter(prefix+"nodes_terminated_total", "Nodes finalized.", "nodepool", "zone"),
		NodesDrained:    counter(prefix+"nodes_drained_total", "Nodes drained.", "nodepool"),
		NodeTerminationDuration: with.NewSummaryVec(prometheus.SummaryOpts{
			Name:       prefix + "nodes_termination_duration_seconds",
			Help:       "Time from a Node's deletion to its end.",
			Objectives: map[float64]float64{0: 0.001, 0.5: 0.05, 0.9: 0.01, 0.99: 0.001, 1: 0.001},
		}, []string{"nodepool"}),
		NodeLifetime:     histogram(prefix+"nodes_lifetime_duration_seconds", "Time from a Node's creation to its end.", time.Minute, 60*24*time.Hour, "nodepool"),
		EvictionRequests: counter(prefix+"pods_eviction_requests_total", "Eviction requests by HTTP status.", "code"),

		DisruptionDecisions: counter(prefix+"voluntary_disruption_decisions_total", "Disruptions carried out.", "decision", "reason", "consolidation_type"),
		FailedValidations:   counter(prefix+"voluntary_disruption_failed_validations_total", "Disruptions called off on a second look.", "consolidation_type"),
		PoolDecisions:       counter(prefix+"voluntary_disruption_decisions_by_nodepool_total", "Disruptions carried out, for each NodePool that they touch.", "decision", "reason", "consolidation_type", "nodepool"),
		DisruptionFailures:  counter(prefix+"voluntary_disruption_queue_failures_total", "Disruptions undone because they could not be carried out.", "decision", "reason", "consolidation_type"),
		EligibleNodes:       gauge(prefix+"voluntary_disruption_eligible_nodes", "Nodes that the last review could consider, budgets aside.", "reason"),
		ReviewDuration:      histogram(prefix+"voluntary_disruption_decision_evaluation_duration_seconds", "Time to review the cluster.", 100*time.Microsecond, time.Minute, "reason", "consolidation_type"),
		ConsolidationScore: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "consolidation_score", Help: "Share of a Balanced NodePool's price saved, over the share of its disruption cost spent.",
			Buckets: prometheus.ExponentialBuckets(0.125, 2, 10),
		}, []string{"decision", "nodepool", "policy"}),
		ConsolidationMoves: counter(prefix+"consolidation_moves_total", "Consolidations in Balanced NodePools.", "decision", "nodepool", "policy"),
		BudgetsConsumed:    gauge(prefix+"nodepools_nodes_consuming_budgets", "Nodes that are being disrupted or are not Ready.", "nodepool", "reason"),
		AllowedDisruptions: gauge(prefix+"nodepools_allowed_disruptions", "Nodes that the budgets let go now.", "nodepool", "reason"),

		MessagesReceived:     counter(prefix+"interruption_received_messages_total", "Messages received from the interruption queue.", "message_type"),
		MessagesDeleted:      counter(prefix+"interruption_deleted_messages_total", "Messages deleted from the interruption queue.").WithLabelValues(),
		MessageQueueDuration: histogram(prefix+"interruption_message_queue_duration_seconds", "Time from a message's arrival in the queue until it is dealt with.", 5*time.Millisecond, 10*time.Minute).WithLabelValues(),
		InstancesUnhealthy:   counter(prefix+"interruption_instance_status_unhealthy_total", "Instances that failed a status check or had maintenance scheduled.", "category"),
		ClaimsRepaired:       counter(prefix+"nodeclaims_unhealthy_disrupted_total", "NodeClaims deleted because their Node was unhealthy.", "condition", "nodepool", "capacity_type", "image_id"),

		Nominations: counter("dovetail_pod_nominations_total", "Writes of a pod's nominated node.", "result"),
	}
}

func build() (version, commit string) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "", ""
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			commit = setting.Value
		}
	}
	return info.Main.Version, commit
}
