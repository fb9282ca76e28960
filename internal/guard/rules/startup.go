package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Startup is what it takes to tell the CPU that a rollout's pods use to start from real load: which
// pods are new, and how much CPU the workload used without them. The methods return a changed copy.
type Startup struct {
	// Period is how long a pod is young after it turned ready. With 0, none is.
	Period time.Duration

	// revisions has the revision labels of the pods that were last seen.
	revisions sets.Set[string]
	// A pod can be young if it was created while the pods were mixed, or before until.
	mixed bool
	until time.Time
	// settled has the pods that were there before the rollout, or have shown that they start quietly.
	settled sets.Set[podID]
	// quiet has the young pods that were no busier than the settled ones beside them, and so need no more looks.
	quiet sets.Set[podID]
	// serving has the pods that were last seen ready, and departed is when one last ceased to be.
	serving  sets.Set[podID]
	departed time.Time
	// totals has the books of each CPU metric, by its name, and atRest what all pods used of it before the rollout.
	totals map[string]total
	atRest map[string]float64
}

// podID tells a StatefulSet's pod from its successor.
type podID struct {
	name string
	uid  types.UID
}

func idOf(pod *corev1.Pod) podID { return podID{pod.Name, pod.UID} }

// Active reports whether a rollout is recent enough to have young pods.
func (s Startup) Active(now time.Time) bool {
	return s.Period > 0 && (s.mixed || now.Before(s.until.Add(s.Period+longestSample)))
}

// AfterPods follows a workload's pods. A rollout shows in pods of several revisions or, if it was too quick for that, in a
// revision that was not there before. The pods that are created within window after it, for a rise in load, are young too.
func (s Startup) AfterPods(w Workload, window time.Duration) Startup {
	if s.Period == 0 || w.Replicas == 0 {
		return Startup{Period: s.Period}
	}
	w = w.own()
	revisions, serving := sets.New[string](), sets.New[podID]()
	for _, pod := range w.Pods {
		if pods.Live(pod) {
			revisions.Insert(w.labelsOf(pod))
		}
	}
	mixed, replaced := w.Shape() == Mixed, len(s.revisions) > 0 && !s.revisions.IsSuperset(revisions)
	if (mixed || replaced) && !s.Active(w.Time) {
		s.settled, s.departed = s.incumbents(w, replaced), w.Time
	}
	if mixed || replaced || s.mixed {
		s.until = w.Time.Add(max(window, s.Period))
	}
	if s.mixed = mixed; len(revisions) > 0 {
		s.revisions = revisions
	}
	if !s.Active(w.Time) {
		s.settled, s.quiet, s.serving = nil, nil, nil
		return s
	}
	for _, pod := range w.Pods {
		if pods.Ready(pod) {
			serving.Insert(idOf(pod))
		}
	}
	if !serving.IsSuperset(s.serving) {
		s.departed = w.Time
	}
	s.serving, s.settled, s.quiet = serving, s.settled.Intersection(serving), s.quiet.Intersection(serving)
	return s
}

// incumbents returns the pods that a rollout found: those of the known revisions or, if all are known or none is, of the oldest.
func (s Startup) incumbents(w Workload, replaced bool) sets.Set[podID] {
	revisions, found := w.revisions(), sets.New[podID]()
	oldest := slices.MinFunc(slices.Collect(maps.Keys(revisions)), func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for pod, r := range revisions {
		if replaced && s.revisions.Has(r.labels) || !replaced && r == revisions[oldest] {
			found.Insert(idOf(pod))
		}
	}
	return found
}

// AfterPolls takes the totals from the HPAs' statuses while there is no rollout. So the guard knows the
// load from before one, however quick that is, and yet reads no metric at rest.
func (s Startup) AfterPolls(w Workload, hpas []*autoscalingv2.HorizontalPodAutoscaler) Startup {
	if s.Period == 0 || s.Active(w.Time) {
		return s
	}
	s.totals, s.atRest = map[string]total{}, map[string]float64{}
	for _, hpa := range hpas {
		for i, status := range hpa.Status.CurrentMetrics[:min(len(hpa.Status.CurrentMetrics), len(hpa.Spec.Metrics))] {
			var current autoscalingv2.MetricValueStatus
			if status.Resource != nil && status.Resource.Name == corev1.ResourceCPU {
				current = status.Resource.Current
			} else if status.ContainerResource != nil && status.ContainerResource.Name == corev1.ResourceCPU {
				current = status.ContainerResource.Current
			}
			if current.AverageValue != nil {
				name := metricOf(hpa.Spec.Metrics[i]).name
				used := float64(current.AverageValue.MilliValue()) * float64(hpa.Status.CurrentReplicas) * float64(max(w.PodsPerReplica, 1))
				s.totals[name], s.atRest[name] = trusting(used), used
			}
		}
	}
	return s
}

// ScalesOnCPU reports whether pods that start can mislead an HPA.
func ScalesOnCPU(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return slices.ContainsFunc(hpa.Spec.Metrics, func(spec autoscalingv2.MetricSpec) bool { return metricOf(spec).resource == corev1.ResourceCPU })
}

// declaresWarmup reports whether an annotation takes the place of Startup.Period for a pod.
func (w Workload) declaresWarmup(pod *corev1.Pod) bool {
	if _, own := pod.Annotations[scalebridgev1.WarmupAnnotation]; own {
		if _, err := ParseWarmup(pod.Annotations); err == nil {
			return true
		}
	}
	return w.Warmup > 0 || w.NoWarmup
}

// isYoung reports whether a sample of a pod's CPU that begins at some time may show its start.
func (w Workload) isYoung(pod *corev1.Pod, at time.Time) bool {
	if w.declaresWarmup(pod) {
		return w.warmsUp(pod, at)
	}
	s := w.Startup
	if !s.Active(w.Time) || !pods.Ready(pod) || s.settled.Has(idOf(pod)) {
		return false
	}
	return (s.mixed || pod.CreationTimestamp.Time.Before(s.until)) && at.Before(pods.Condition(pod, corev1.PodReady).LastTransitionTime.Add(s.Period))
}

// HasYoungPods reports whether the latest samples of a rollout's pods may show their start.
func (w Workload) HasYoungPods() bool {
	sampled := w.Time.Add(-min(longestSample, w.Startup.Period))
	return w.Startup.Active(w.Time) && slices.ContainsFunc(w.own().Pods, func(pod *corev1.Pod) bool {
		return pods.Ready(pod) && !w.Startup.quiet.Has(idOf(pod)) && w.isYoung(pod, sampled)
	})
}
