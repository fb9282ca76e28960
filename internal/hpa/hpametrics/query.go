package hpametrics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcev1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// query is one call of Read.
type query struct {
	*Reader
	namespace  string
	pods       labels.Selector
	podMetrics func() ([]resourcev1beta1.PodMetrics, error)
}

func (q query) read(spec autoscalingv2.MetricSpec) Reading {
	var r Reading
	switch {
	case spec.Resource != nil:
		r = q.readResource(spec.Resource.Name, "")
	case spec.ContainerResource != nil:
		r = q.readResource(spec.ContainerResource.Name, spec.ContainerResource.Container)
	case spec.Pods != nil:
		r = q.readPods(spec.Pods.Metric)
	case spec.Object != nil:
		r.Value, r.Err = q.readObject(spec.Object.Metric, spec.Object.DescribedObject)
	case spec.External != nil:
		r.Value, r.Err = q.readExternal(spec.External.Metric)
	default:
		r.Err = fmt.Errorf("metrics of type %q are not supported", spec.Type)
	}
	return r
}

func (q query) listPodMetrics(ctx context.Context) ([]resourcev1beta1.PodMetrics, error) {
	list, err := q.resource.PodMetricses(q.namespace).List(ctx, metav1.ListOptions{LabelSelector: q.pods.String()})
	if err != nil {
		return nil, fmt.Errorf("reading metrics.k8s.io: %w", err)
	}
	return list.Items, nil
}

func (q query) readResource(name corev1.ResourceName, container string) Reading {
	items, err := q.podMetrics()
	if err != nil {
		return Reading{Err: err}
	}
	r := Reading{Pods: make(map[string]int64, len(items))}
	for _, pod := range items {
		if usage, ok := usageOf(pod.Containers, name, container); ok {
			r.Pods[pod.Name] = usage
		}
		if r.sampledAt(pod.Name, pod.Timestamp); !pod.Timestamp.IsZero() {
			if r.Starts == nil {
				r.Starts = make(map[string]time.Time, len(items))
			}
			r.Starts[pod.Name], r.Window = pod.Timestamp.Add(-pod.Window.Duration), max(r.Window, pod.Window.Duration)
		}
	}
	return r
}

func (r *Reading) sampledAt(pod string, at metav1.Time) {
	if at.IsZero() {
		return
	}
	if r.Ends == nil {
		r.Ends = map[string]time.Time{}
	}
	r.Ends[pod] = at.Time
}

// usageOf sums the named container or, without a name, all of them. A partial sum is no sample.
func usageOf(containers []resourcev1beta1.ContainerMetrics, name corev1.ResourceName, container string) (int64, bool) {
	var sum resource.Quantity
	var found bool
	for _, c := range containers {
		if container != "" && c.Name != container {
			continue
		}
		usage, ok := c.Usage[name]
		if !ok {
			return 0, false
		}
		// The HPA rounds each container up to a thousandth before it adds them.
		sum.Add(*resource.NewMilliQuantity(thousandths(usage), resource.DecimalSI))
		found = true
	}
	return thousandths(sum), found
}

func (q query) readPods(metric autoscalingv2.MetricIdentifier) Reading {
	series, err := seriesOf(metric)
	if err != nil {
		return Reading{Err: err}
	}
	list, err := q.custom.NamespacedMetrics(q.namespace).GetForObjects(schema.GroupKind{Kind: "Pod"}, q.pods, metric.Name, series)
	if err != nil {
		return Reading{Err: q.customFailed(err)}
	}
	r := Reading{Pods: make(map[string]int64, len(list.Items))}
	for _, item := range list.Items {
		r.Pods[item.DescribedObject.Name] = thousandths(item.Value)
		r.sampledAt(item.DescribedObject.Name, item.Timestamp)
	}
	return r
}

func (q query) readObject(metric autoscalingv2.MetricIdentifier, ref autoscalingv2.CrossVersionObjectReference) (int64, error) {
	series, err := seriesOf(metric)
	if err != nil {
		return 0, err
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	metrics, name := q.custom.NamespacedMetrics(q.namespace), ref.Name
	if kind == (schema.GroupKind{Kind: "Namespace"}) {
		// Whatever name it gives, an HPA gets the metrics of its own namespace.
		metrics, name = q.custom.RootScopedMetrics(), q.namespace
	} else if _, err := q.mapper.RESTMapping(kind); meta.IsNoMatchError(err) {
		// The kind may have been installed since discovery was cached.
		q.mapper.Reset()
	}
	value, err := metrics.GetForObject(kind, name, metric.Name, series)
	if err != nil {
		return 0, q.customFailed(err)
	}
	return thousandths(value.Value), nil
}

func (q query) customFailed(err error) error {
	if apierrors.IsNotFound(err) {
		// The adapter may have been replaced by one that serves another version.
		q.customVersions.Invalidate()
	}
	return fmt.Errorf("reading custom.metrics.k8s.io: %w", err)
}

func (q query) readExternal(metric autoscalingv2.MetricIdentifier) (int64, error) {
	series, err := seriesOf(metric)
	if err != nil {
		return 0, err
	}
	list, err := q.external.NamespacedMetrics(q.namespace).List(metric.Name, series)
	if err != nil {
		return 0, fmt.Errorf("reading external.metrics.k8s.io: %w", err)
	}
	if len(list.Items) == 0 {
		return 0, errors.New("external.metrics.k8s.io has no series for it")
	}
	var sum resource.Quantity
	for _, item := range list.Items {
		sum.Add(item.Value)
	}
	return thousandths(sum), nil
}

func seriesOf(metric autoscalingv2.MetricIdentifier) (labels.Selector, error) {
	if metric.Selector == nil {
		return labels.Everything(), nil
	}
	selector, err := metav1.LabelSelectorAsSelector(metric.Selector)
	if err != nil {
		return nil, fmt.Errorf("metric.selector: %w", err)
	}
	return selector, nil
}

// thousandths is MilliValue, except that a value out of range keeps its sign.
func thousandths(q resource.Quantity) int64 {
	if math.Abs(q.AsApproximateFloat64()) >= float64(resource.MaxMilliValue) {
		return math.MaxInt64 * int64(q.Sign())
	}
	return q.MilliValue()
}
