package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Bucket bounds are Karpenter's, because alerts name them and a sum over both
// controllers' histograms is wrong unless they agree.
var (
	durationBuckets = []float64{
		0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 1.75, 2,
		2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60, 120, 150, 300, 450, 600,
	}
	sizeBuckets = []float64{
		1, 2, 4, 5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90, 100, 125, 150, 175, 200, 225, 250, 275, 300, 350, 400, 450,
		500, 550, 600, 700, 800, 900, 1000,
	}
	scoreBuckets = []float64{0.1, 0.25, 0.33, 0.5, 1, 2, 5, 10}
)

func lifetimeBuckets() []float64 {
	buckets := []float64{0.25, 0.5, 0.75, 1, 2, 4, 6, 8, 10, 12, 16, 20, 24, 48, 72, 120, 240, 360, 480, 600, 720}
	for i := range buckets {
		buckets[i] *= time.Hour.Seconds()
	}
	return buckets
}

// factory registers vectors, and keeps them so that series can be dropped from all.
type factory struct {
	registry prometheus.Registerer
	vectors  []*prometheus.MetricVec
}

func (f *factory) add(collector prometheus.Collector, vector *prometheus.MetricVec) {
	f.registry.MustRegister(collector)
	f.vectors = append(f.vectors, vector)
}

func (f *factory) counter(name, help string, labels ...string) *prometheus.CounterVec {
	v := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	f.add(v, v.MetricVec)
	return v
}

func (f *factory) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	v := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	f.add(v, v.MetricVec)
	return v
}

func (f *factory) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	v := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	f.add(v, v.MetricVec)
	return v
}

func (f *factory) summary(name, help string, labels ...string) *prometheus.SummaryVec {
	objectives := map[float64]float64{0: 0.001, 0.5: 0.01, 0.9: 0.01, 0.99: 0.001, 1: 0.001}
	v := prometheus.NewSummaryVec(prometheus.SummaryOpts{Name: name, Help: help, Objectives: objectives}, labels)
	f.add(v, v.MetricVec)
	return v
}
