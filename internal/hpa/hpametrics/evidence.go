package hpametrics

import (
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

// Reading is the present value of one of an HPA's metrics, in thousandths of the metric's unit.
type Reading struct {
	// Pods holds the samples of a Resource, ContainerResource or Pods metric, by pod name.
	Pods map[string]int64
	// Starts says when the period that a sample covers began, and Ends when it was taken, where that is known.
	Starts, Ends map[string]time.Time
	// Window is the length of the longest of those periods.
	Window time.Duration
	// Value is the value of an Object metric, or the sum of the series of an External one.
	Value int64
	// Err says why the metric could not be read.
	Err error
}

// Evidence is an HPA with fresh readings of its metrics.
type Evidence struct {
	HPA *autoscalingv2.HorizontalPodAutoscaler
	// Readings has one entry for each of HPA.Spec.Metrics, in the same order.
	Readings []Reading
	// Time is when the readings were taken.
	Time time.Time
}

// FailsToo reports whether the HPA's status says that it could not read one of its metrics either.
func (e Evidence) FailsToo(metric int) bool {
	reported := e.HPA.Status.CurrentMetrics
	return len(reported) == len(e.HPA.Spec.Metrics) && reported[metric].Type == ""
}
