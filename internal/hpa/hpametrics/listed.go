package hpametrics

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	resourcev1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// ReadListed reads a Resource or ContainerResource metric from samples that the caller has listed,
// so that one list can serve many HPAs. It returns false for a metric of another source.
func ReadListed(spec autoscalingv2.MetricSpec, samples []resourcev1beta1.PodMetrics) (Reading, bool) {
	if spec.Resource == nil && spec.ContainerResource == nil {
		return Reading{}, false
	}
	return query{podMetrics: func() ([]resourcev1beta1.PodMetrics, error) { return samples, nil }}.read(spec), true
}
