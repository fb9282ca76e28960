package rules

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// DefaultTimeout is how long a decrease waits for a busy pod that names no time.
	DefaultTimeout = time.Hour
	// maxMetrics bounds the requests that one workload's pods can cause. Any further metric has no value.
	maxMetrics = 8
)

// threshold admits no name that could leave its place in a URL, and no exponent that takes long to parse.
var threshold = regexp.MustCompile(`^\s*([A-Za-z_][\w:.-]{0,252})\s*=\s*([\d.]{1,20}(?:[a-zA-Z]{0,2}|[eE]-?\d{1,2}))\s*$`)

// Declaration is what a pod's annotations say of its work.
type Declaration struct {
	Busy bool
	// Metric, if set, makes the pod busy while it is above Limit, which is in thousandths.
	Metric  string
	Limit   int64
	Timeout time.Duration
	// Mistakes describe the annotations that are ignored.
	Mistakes []string
}

// DeclarationOf reads a pod's annotations.
func DeclarationOf(pod *corev1.Pod) Declaration {
	d := Declaration{Timeout: DefaultTimeout}
	ignore := func(key, want string) {
		d.Mistakes = append(d.Mistakes, fmt.Sprintf("the annotation %s is %.63q, and is ignored; it must be %s", key, pod.Annotations[key], want))
	}
	switch pod.Annotations[scalebridgev1.BusyAnnotation] {
	case "true":
		d.Busy = true
	case "false", "":
	default:
		ignore(scalebridgev1.BusyAnnotation, `"true" or "false"`)
	}
	if text, has := pod.Annotations[scalebridgev1.BusyAboveAnnotation]; has {
		if d.Metric, d.Limit = parseThreshold(text); d.Metric == "" {
			ignore(scalebridgev1.BusyAboveAnnotation, "cpu, memory or the name of a Pods metric, with a quantity, such as cpu=100m")
		}
	}
	if text, has := pod.Annotations[scalebridgev1.BusyTimeoutAnnotation]; has {
		if timeout, err := time.ParseDuration(text); err == nil && timeout >= 0 {
			d.Timeout = timeout
		} else {
			ignore(scalebridgev1.BusyTimeoutAnnotation, "a duration with its unit, such as 30m or 2h")
		}
	}
	return d
}

func parseThreshold(text string) (metric string, limit int64) {
	match := threshold.FindStringSubmatch(text)
	if match == nil || !strings.ContainsAny(match[2], "0123456789") {
		return "", 0
	}
	quantity, err := resource.ParseQuantity(match[2])
	switch {
	case err != nil:
		return "", 0
	case quantity.AsApproximateFloat64() >= float64(resource.MaxMilliValue):
		return match[1], math.MaxInt64
	}
	return match[1], quantity.MilliValue()
}

// HasThreshold reports whether it takes a metric to tell if a pod is busy.
func HasThreshold(pod *corev1.Pod) bool { return DeclarationOf(pod).Metric != "" }

// Activity is what is known of a pod's work.
type Activity int

// A decrease spares all but the Idle.
const (
	Idle Activity = iota
	// Unmeasured is a running pod whose metric has no value.
	Unmeasured
	Working
)

// ActivityOf goes by a pod's annotations, and by the readings for a [Query]. One that has not started has no work, whatever its template says.
func ActivityOf(pod *corev1.Pod, evidence hpametrics.Evidence) Activity {
	d := DeclarationOf(pod)
	switch {
	case pod.Status.Phase == corev1.PodPending, !d.Busy && d.Metric == "":
		return Idle
	case d.Busy:
		return Working
	}
	switch value, measured := ReadingOf(evidence, d.Metric).Pods[pod.Name]; {
	case !measured:
		return Unmeasured
	case value > d.Limit:
		return Working
	}
	return Idle
}

// LastSampled returns when the newest of the samples that thresholds go by was taken, or zero.
func LastSampled(pods []*corev1.Pod, evidence hpametrics.Evidence) (last time.Time) {
	for _, pod := range pods {
		if at := sampled(pod, evidence); at.After(last) {
			last = at
		}
	}
	return last
}

func sampled(pod *corev1.Pod, evidence hpametrics.Evidence) time.Time {
	if metric := DeclarationOf(pod).Metric; metric != "" {
		return ReadingOf(evidence, metric).Ends[pod.Name]
	}
	return time.Time{}
}

// ReadingOf returns the reading of the metric that a pod's annotation names. It is empty if that was not read.
func ReadingOf(evidence hpametrics.Evidence, metric string) hpametrics.Reading {
	for i, reading := range evidence.Readings {
		if nameOf(evidence.HPA.Spec.Metrics[i]) == metric {
			return reading
		}
	}
	return hpametrics.Reading{}
}

// Query returns an HPA like the given one, with just the metrics that the rules read. The first ranks the pods: it is the HPA's
// own metric of pods, if it has one. The rest are those that the pods' annotations name.
func Query(hpa *autoscalingv2.HorizontalPodAutoscaler, pods []*corev1.Pod) *autoscalingv2.HorizontalPodAutoscaler {
	own := slices.DeleteFunc(slices.Clone(hpa.Spec.Metrics), func(m autoscalingv2.MetricSpec) bool { return m.Object != nil || m.External != nil })
	// Memory says least about work.
	slices.SortStableFunc(own, func(a, b autoscalingv2.MetricSpec) int { return ordered(!isMemory(a), !isMemory(b)) })
	metrics := slices.Clone(own[:min(len(own), 1)])

	var names []string
	for _, pod := range pods {
		names = append(names, DeclarationOf(pod).Metric)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		isNamed := func(m autoscalingv2.MetricSpec) bool { return nameOf(m) == name }
		switch at := slices.IndexFunc(own, isNamed); {
		case name == "" || slices.ContainsFunc(metrics, isNamed) || len(metrics) == maxMetrics:
		case at >= 0:
			// The HPA's may have a selector.
			metrics = append(metrics, own[at])
		case name == string(corev1.ResourceCPU) || name == string(corev1.ResourceMemory):
			metrics = append(metrics, autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceName(name)}})
		default:
			metrics = append(metrics, autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: &autoscalingv2.PodsMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: name}}})
		}
	}
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: hpa.ObjectMeta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{Metrics: metrics}}
}

// nameOf is empty for a metric that no annotation can name.
func nameOf(metric autoscalingv2.MetricSpec) string {
	switch {
	case metric.Resource != nil:
		return string(metric.Resource.Name)
	case metric.Pods != nil:
		return metric.Pods.Metric.Name
	}
	return ""
}

func isMemory(metric autoscalingv2.MetricSpec) bool {
	if metric.ContainerResource != nil {
		return metric.ContainerResource.Name == corev1.ResourceMemory
	}
	return nameOf(metric) == string(corev1.ResourceMemory)
}

// ordered compares two things so that one of which something holds comes first.
func ordered(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
