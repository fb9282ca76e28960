package rules_test

import (
	"fmt"
	"maps"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Every container requests 100 units of each resource, so that a usage reads as a percentage.
const unit = 1000

var now = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

var revisionLabels = pods.DefaultRevisionLabels()

func container(name string) corev1.Container {
	request := *resource.NewQuantity(100, resource.DecimalSI)
	return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: request, corev1.ResourceMemory: request},
	}}
}

func readyPods(n int) []*corev1.Pod {
	started := metav1.NewTime(now.Add(-time.Hour))
	pods := make([]*corev1.Pod, n)
	for i := range pods {
		pods[i] = &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("web-%d", i)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{container("app")}},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &started, Conditions: []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: started},
			}},
		}
	}
	return pods
}

// each gives the first n pods the same usage.
func each(n int, usage float64) hpametrics.Reading {
	samples := map[string]int64{}
	for i := range n {
		samples[fmt.Sprintf("web-%d", i)] = int64(usage * unit)
	}
	return hpametrics.Reading{Pods: samples}
}

// split gives the pods of a stable revision one usage, and those of the canary after them another.
func split(stable int, stableUsage float64, canaries int, canaryUsage float64) hpametrics.Reading {
	reading := each(stable+canaries, canaryUsage)
	maps.Copy(reading.Pods, each(stable, stableUsage).Pods)
	return reading
}

func total(value float64) hpametrics.Reading { return hpametrics.Reading{Value: int64(value * unit)} }

func utilization(percent int32) autoscalingv2.MetricTarget {
	return autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent}
}

func averageValue(n int64) autoscalingv2.MetricTarget {
	return autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(n, resource.DecimalSI)}
}

func value(n int64) autoscalingv2.MetricTarget {
	return autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: resource.NewQuantity(n, resource.DecimalSI)}
}

func resourceMetric(name corev1.ResourceName, target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: target}}
}

func containerMetric(name corev1.ResourceName, target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ContainerResourceMetricSourceType,
		ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: name, Container: "app", Target: target}}
}

func podsMetric(target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType,
		Pods: &autoscalingv2.PodsMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: "requests"}, Target: target}}
}

func objectMetric(target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ObjectMetricSourceType, Object: &autoscalingv2.ObjectMetricSource{
		DescribedObject: autoscalingv2.CrossVersionObjectReference{Kind: "Service", Name: "web"},
		Metric:          autoscalingv2.MetricIdentifier{Name: "latency"}, Target: target,
	}}
}

func externalMetric(target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType,
		External: &autoscalingv2.ExternalMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: "queue"}, Target: target}}
}

var (
	cpu50    = resourceMetric(corev1.ResourceCPU, utilization(50))
	memory85 = resourceMetric(corev1.ResourceMemory, utilization(85))
)

type measured struct {
	spec    autoscalingv2.MetricSpec
	reading hpametrics.Reading
}

func evidence(metrics ...measured) hpametrics.Evidence {
	e := hpametrics.Evidence{HPA: &autoscalingv2.HorizontalPodAutoscaler{}, Time: now}
	for _, m := range metrics {
		e.HPA.Spec.Metrics = append(e.HPA.Spec.Metrics, m.spec)
		e.Readings = append(e.Readings, m.reading)
	}
	return e
}

// midRollout is an autoscaler's write while more pods run than the count.
func midRollout(replicas int32, pods int, requested int32) rules.Write {
	return rules.Write{
		Workload:  rules.Workload{Replicas: replicas, Observed: int32(pods), Pods: readyPods(pods), RevisionLabels: revisionLabels, Time: now},
		Requested: requested, ByAutoscaler: true, Mode: scalebridgev1.RolloutGuardEnabled, Phase: rules.Rolling,
	}
}

// canary is midRollout with a pod of the stable revision for each replica, and some of a second revision.
func canary(replicas int32, canaries int, requested int32) rules.Write {
	w := midRollout(replicas, int(replicas)+canaries, requested)
	for _, pod := range w.Pods[replicas:] {
		pod.Labels = map[string]string{"pod-template-hash": "new"}
	}
	return w
}
