package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcev1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// samples holds the metrics of pods, by namespace and name.
type samples map[string]map[string]resourcev1beta1.PodMetrics

func (g *Gatherer) readMetrics(ctx context.Context, wanted []*diagnose.Facts) {
	whole := sync.OnceValues(func() (samples, error) { return g.listSamples(ctx, g.Namespace) })
	listed := map[string]func() (samples, error){}
	for _, facts := range wanted {
		namespace := facts.HPA.Namespace
		listed[namespace] = sync.OnceValues(func() (samples, error) {
			if all, err := whole(); err == nil && len(all[namespace]) > 0 {
				return all, nil
			}
			// The HPA asks by namespace, and that is all that some metrics servers can answer.
			return g.listSamples(ctx, namespace)
		})
	}
	g.each("reading metrics", wanted, func(facts *diagnose.Facts) {
		selector := selectorOf(facts)
		if selector == nil {
			return
		}
		if facts.LacksRequests() {
			readUsage(facts, listed[facts.HPA.Namespace])
		}
		if g.live(facts) || outrunsStatus(facts) {
			ctx, cancel := context.WithTimeout(ctx, aggregatedTimeout)
			defer cancel()
			facts.Evidence = g.reader.Read(ctx, facts.HPA, selector)
			return
		}
		for i, spec := range facts.HPA.Spec.Metrics {
			if _, isListed := hpametrics.ReadListed(spec, nil); isListed {
				facts.Evidence.Readings = append(facts.Evidence.Readings, readListed(facts, spec, listed[facts.HPA.Namespace]))
			} else {
				facts.Evidence.Readings = append(facts.Evidence.Readings, readReported(facts, i))
			}
		}
	})
}

// outrunsStatus reports whether a metric that has no list is more than the HPA's status can tell: that
// has one mean, which belongs to the count at which it was taken.
func outrunsStatus(facts *diagnose.Facts) bool {
	unlisted := slices.ContainsFunc(facts.HPA.Spec.Metrics, func(spec autoscalingv2.MetricSpec) bool {
		_, isListed := hpametrics.ReadListed(spec, nil)
		return !isListed
	})
	replicas := facts.Scale.Spec.Replicas
	if replicas == 0 {
		// With any other minimum, the HPA is switched off.
		return unlisted && ptr.Deref(facts.HPA.Spec.MinReplicas, 1) == 0
	}
	settled := facts.HPA.Status.CurrentReplicas == replicas && len(facts.Pods) == facts.WantedPods() && !rules.InRollout(facts.Pods, pods.DefaultRevisionLabels())
	return unlisted && !settled
}

func (g *Gatherer) listSamples(ctx context.Context, namespace string) (samples, error) {
	if api, registered := g.cluster.APIs[resourcev1beta1.GroupName]; !registered || api.Outage != "" {
		return nil, diagnose.ErrNotRead
	}
	list, err := g.samples.PodMetricses(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading metrics.k8s.io: %w", err)
	}
	all := samples{}
	for _, item := range list.Items {
		// The answer to a request for one namespace need not repeat it.
		home := cmp.Or(namespace, item.Namespace)
		if all[home] == nil {
			all[home] = map[string]resourcev1beta1.PodMetrics{}
		}
		all[home][item.Name] = item
	}
	return all, nil
}

// readUsage adds what it can: without it, advice has only an example.
func readUsage(facts *diagnose.Facts, listed func() (samples, error)) {
	all, _ := listed()
	facts.Usage = map[string]map[string]corev1.ResourceList{}
	for _, pod := range facts.Pods {
		facts.Usage[pod.Name] = map[string]corev1.ResourceList{}
		for _, container := range all[pod.Namespace][pod.Name].Containers {
			facts.Usage[pod.Name][container.Name] = container.Usage
		}
	}
}

func readListed(facts *diagnose.Facts, spec autoscalingv2.MetricSpec, listed func() (samples, error)) hpametrics.Reading {
	all, err := listed()
	if err != nil {
		return hpametrics.Reading{Err: err}
	}
	var own []resourcev1beta1.PodMetrics
	for _, pod := range facts.Pods {
		if sample, ok := all[pod.Namespace][pod.Name]; ok {
			own = append(own, sample)
		}
	}
	reading, _ := hpametrics.ReadListed(spec, own)
	return reading
}

// readReported takes a custom or external metric from the HPA's status, since those APIs have no list.
func readReported(facts *diagnose.Facts, i int) hpametrics.Reading {
	spec, status := facts.HPA.Spec.Metrics[i], facts.HPA.Status
	// An average belongs to the count at which it was taken.
	if len(status.CurrentMetrics) != len(facts.HPA.Spec.Metrics) || status.CurrentReplicas != facts.Scale.Spec.Replicas {
		return hpametrics.Reading{Err: diagnose.ErrNotRead}
	}
	var current autoscalingv2.MetricValueStatus
	switch reported := status.CurrentMetrics[i]; {
	case reported.Type == "":
		return hpametrics.Reading{Err: errors.New("the HPA controller could not read it")}
	case reported.Pods != nil && spec.Pods != nil && reported.Pods.Current.AverageValue != nil:
		reading := hpametrics.Reading{Pods: map[string]int64{}}
		for _, pod := range facts.Pods {
			reading.Pods[pod.Name] = reported.Pods.Current.AverageValue.MilliValue()
		}
		return reading
	case reported.Object != nil && spec.Object != nil:
		current = reported.Object.Current
	case reported.External != nil && spec.External != nil:
		current = reported.External.Current
	}
	switch {
	case current.AverageValue != nil && facts.Scale.Status.Replicas > 0:
		// The HPA rounds the average up, which must not add a replica here.
		return hpametrics.Reading{Value: max(current.AverageValue.MilliValue()-1, 0) * int64(facts.Scale.Status.Replicas)}
	case current.Value != nil && current.AverageValue == nil:
		return hpametrics.Reading{Value: current.Value.MilliValue()}
	default:
		return hpametrics.Reading{Err: diagnose.ErrNotRead}
	}
}
