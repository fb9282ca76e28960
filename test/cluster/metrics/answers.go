package metrics

import (
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// eachSample visits the pods that the request selects and that have metrics.
func (s *Server) eachSample(r *http.Request, loads []Load, visit func(*corev1.Pod, sample)) error {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return err
	}
	// Pods outside the selector still take their share of the traffic.
	pods, err := s.pods.Pods(r.PathValue("namespace")).List(labels.Everything())
	if err != nil {
		return err
	}
	all := samples(loads, pods, time.Now())
	for _, pod := range pods {
		if sample, ok := all[pod.Name]; ok && selector.Matches(labels.Set(pod.Labels)) {
			visit(pod, sample)
		}
	}
	return nil
}

func (s *Server) podUsage(r *http.Request, loads []Load) (runtime.Object, error) {
	list := &metricsv1beta1.PodMetricsList{TypeMeta: metav1.TypeMeta{APIVersion: resourceAPI.String(), Kind: "PodMetricsList"}}
	err := s.eachSample(r, loads, func(pod *corev1.Pod, sample sample) {
		item := metricsv1beta1.PodMetrics{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels},
			Timestamp:  metav1.Now(),
			Window:     metav1.Duration{Duration: time.Second},
		}
		for _, c := range pod.Spec.Containers {
			item.Containers = append(item.Containers, metricsv1beta1.ContainerMetrics{Name: c.Name, Usage: corev1.ResourceList{
				corev1.ResourceCPU:    milli(sample.milliCPU[c.Name]),
				corev1.ResourceMemory: *resource.NewQuantity(sample.memoryBytes[c.Name], resource.BinarySI),
			}})
		}
		list.Items = append(list.Items, item)
	})
	return list, err
}

func (s *Server) podsMetric(r *http.Request, loads []Load) (runtime.Object, error) {
	list := newValueList()
	err := s.eachSample(r, loads, func(pod *corev1.Pod, sample sample) {
		if value, ok := sample.custom[r.PathValue("metric")]; ok {
			list.Items = append(list.Items, customValue(r, pod.Name, value))
		}
	})
	return list, err
}

func objectMetric(r *http.Request, loads []Load) (runtime.Object, error) {
	for _, load := range loads {
		if value, ok := load.Object[r.PathValue("metric")]; ok {
			list := newValueList()
			list.Items = append(list.Items, customValue(r, r.PathValue("name"), value))
			return list, nil
		}
	}
	return nil, apierrors.NewNotFound(customAPI.WithResource("metrics").GroupResource(), r.PathValue("metric"))
}

func externalMetric(r *http.Request, loads []Load) (runtime.Object, error) {
	list := &externalv1beta1.ExternalMetricValueList{TypeMeta: metav1.TypeMeta{APIVersion: externalAPI.String(), Kind: "ExternalMetricValueList"}}
	name := r.PathValue("metric")
	for _, load := range loads {
		if value, ok := load.External[name]; ok {
			list.Items = append(list.Items, externalv1beta1.ExternalMetricValue{MetricName: name, Timestamp: metav1.Now(), Value: milli(value * 1000)})
		}
	}
	return list, nil
}

func newValueList() *customv1beta2.MetricValueList {
	return &customv1beta2.MetricValueList{TypeMeta: metav1.TypeMeta{APIVersion: customAPI.String(), Kind: "MetricValueList"}}
}

func customValue(r *http.Request, object string, value float64) customv1beta2.MetricValue {
	return customv1beta2.MetricValue{
		DescribedObject: corev1.ObjectReference{Namespace: r.PathValue("namespace"), Name: object},
		Metric:          customv1beta2.MetricIdentifier{Name: r.PathValue("metric")},
		Timestamp:       metav1.Now(),
		Value:           milli(value * 1000),
	}
}
