package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// clockRounding is how far apart the API's times of a cause and its effect can be, in the wrong order.
const clockRounding = time.Second

// step is one write of the HPA, as its Event tells it.
type step struct {
	time time.Time
	size int32
}

// steps returns the HPA's writes since a time whose reason has all the words, smallest first.
func (j *judge) steps(since time.Time, words ...string) (steps []step) {
	for _, event := range j.Rescales {
		s := step{time: event.LastTimestamp.Time}
		_, err := fmt.Sscanf(event.Message, "New size: %d;", &s.size)
		if err == nil && !s.time.Before(since) && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(event.Message, word) }) {
			steps = append(steps, s)
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.size, b.size) })
	return steps
}

// raises returns the steps up for which the HPA named one of its metrics.
func (j *judge) raises(metric int, since time.Time) []step {
	name, _, _ := strings.Cut(j.proposals[metric].Metric, " ")
	if resourceOf(j.HPA.Spec.Metrics[metric]) != "" {
		return j.steps(since, "reason: "+name+" ", "above target")
	}
	return j.steps(since, "metric "+name, "above target")
}

func sizesOf(steps []step) string {
	var sizes []string
	for _, s := range steps {
		sizes = append(sizes, fmt.Sprint(s.size))
	}
	return strings.Join(slices.Compact(sizes), ", ")
}

// rolloutStart returns when the youngest revision got its first pod. Without several, it is not known.
func (j *judge) rolloutStart() (start time.Time, known bool) {
	if j.workload.Shape() != rules.Mixed {
		return start, false
	}
	first := map[string]time.Time{}
	for _, pod := range j.Pods {
		revision := j.revisionOf(pod) + "/" + ownerName(pod)
		if earliest, seen := first[revision]; pods.Live(pod) && (!seen || pod.CreationTimestamp.Time.Before(earliest)) {
			first[revision] = pod.CreationTimestamp.Time
		}
	}
	return slices.MaxFunc(slices.AppendSeq([]time.Time{start}, maps.Values(first)), time.Time.Compare), true
}

func (j *judge) canRise() bool {
	limits := j.hpaLimits()
	return limits.Min.Replicas < limits.Max.Replicas && !isDisabled(j.behavior().ScaleUp)
}

// excess returns the proposal that asks for more than the count and the load account for.
func (j *judge) excess(proposals []rules.Proposal) (rules.Proposal, bool) {
	winner := loudest(proposals)
	return winner, winner.HPA > max(j.workload.Replicas, needed(proposals))
}

// inflation says how pods, and not load, raise the count, or returns "". One instant seldom shows it,
// so it also goes by what the HPA is about to see, and by what it has done.
func (j *judge) inflation() string {
	if !j.canRise() {
		return ""
	}
	const warming = "pods that are still warming up inflate the count"
	cause := fmt.Sprintf("a rollout inflates the count: %s run for %s", Plural(len(j.Pods), "pod"), Plural(j.workload.Replicas, "replica"))
	if j.workload.Shape() == rules.Warming {
		cause = warming
	}
	if winner, exceeds := j.excess(j.proposals); exceeds && j.rolling() {
		return fmt.Sprintf("%s, so the HPA asks for %d although %s", cause, winner.HPA, winner)
	}
	start, underWay := j.rolloutStart()
	if last := j.HPA.Status.LastScaleTime; underWay && last != nil && !last.Time.Before(start) {
		if winner, exceeds := j.excess(j.onceMeasured()); exceeds {
			return fmt.Sprintf("%s; the HPA changed the count %s, and will ask for %d once the new pods are measured, although %s", cause, j.ago(*last), winner.HPA, winner)
		}
	}
	for i, p := range j.proposals {
		if p.Err != nil || p.Ratio >= 1 || p.Needed > j.workload.Replicas {
			continue
		}
		// Real load leaves a shared metric below its target too, beside extra pods. But it is met in one step, or by doubling.
		raises := j.raises(i, start)
		if mayBeLoad := p.Shared && !creeps(raises); underWay && len(raises) > 0 && !mayBeLoad {
			return fmt.Sprintf("%s, and since it began the HPA has gone up to %s although %s", cause, sizesOf(raises), p)
		}
	}
	for i, p := range j.proposals {
		raises := slices.DeleteFunc(j.raises(i, time.Time{}), func(s step) bool { return s.size != j.workload.Replicas || !j.warmedUpAt(s.time) })
		if need := max(needed(j.proposals), j.hpaLimits().Min.Replicas); len(raises) > 0 && !countsTotal(j.HPA.Spec.Metrics[i]) && p.Err == nil && need < j.workload.Replicas {
			return fmt.Sprintf("%s: the HPA went up to %s during a warm-up, and the warm pods need %d", warming, sizesOf(raises), need)
		}
	}
	return ""
}

// creeps reports whether the count went on rising in small steps.
func creeps(raises []step) bool {
	small := 0
	for i := 1; i < len(raises); i++ {
		if before, after := int64(raises[i-1].size), int64(raises[i].size); after > before && after < 2*before {
			small++
		}
	}
	return small >= 2
}

// warmedUpAt reports whether a pod that existed before some time was within its warm-up then.
func (j *judge) warmedUpAt(when time.Time) bool {
	return slices.ContainsFunc(j.Pods, func(pod *corev1.Pod) bool {
		return pod.CreationTimestamp.Add(clockRounding).Before(when) && rules.Workload{Pods: []*corev1.Pod{pod}, Time: when, Warmup: j.workload.Warmup}.Cold()
	})
}

func countsTotal(spec autoscalingv2.MetricSpec) bool {
	return spec.Object != nil || spec.External != nil
}

// deflation says how pods that do not run take the count below the load, or returns "".
func (j *judge) deflation() string {
	replicas, ready := j.workload.Replicas, pods.Count(j.Pods, pods.Ready)
	// While one metric fails, the HPA never scales down.
	if ready >= j.WantedPods() || !j.allKnown() || isDisabled(j.behavior().ScaleDown) {
		return ""
	}
	cause := fmt.Sprintf("pods that do not run take the count down: %d ready for %s", ready, Plural(replicas, "replica"))
	asked, _ := j.hpaLimits().Clamp(loudest(j.proposals).HPA)
	var decreases []step
	if since, short := j.shortSince(); short {
		decreases = j.steps(since, "below target")
	}
	for i, p := range j.proposals {
		// The load of a missing pod shows in the CPU of the others.
		spec := j.HPA.Spec.Metrics[i]
		if resourceOf(spec) == corev1.ResourceCPU {
			continue
		}
		if asked < min(replicas, p.Needed) {
			return fmt.Sprintf("%s, so the HPA asks for %d although %s, which needs %d", cause, asked, p, p.Needed)
		}
		if len(decreases) == 0 || spec.Pods != nil {
			continue
		}
		// The last step down was false if one replica more would have been kept.
		lowest := float64(decreases[0].size)
		load := p.Ratio * (lowest + 1)
		if !pods.CountedFor(spec) {
			load = p.Ratio * float64(max(j.workload.Observed, 1))
		}
		if load > lowest {
			return fmt.Sprintf("%s, and the HPA has gone down to %d although %s", cause, decreases[0].size, p)
		}
	}
	return ""
}

// shortSince returns since when a pod has been waiting to start or to end, or the rollout that it belongs to has run.
func (j *judge) shortSince() (since time.Time, short bool) {
	var times []time.Time
	for _, pod := range j.Pods {
		if isPending(pod) {
			times = append(times, pod.CreationTimestamp.Time)
		} else if deleted := pod.DeletionTimestamp; deleted != nil {
			// The decrease that deleted it is not its doing.
			times = append(times, deleted.Add(clockRounding-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))*time.Second))
		}
	}
	if len(times) == 0 {
		return since, false
	}
	if start, underWay := j.rolloutStart(); underWay {
		times = append(times, start)
	}
	return slices.MinFunc(times, time.Time.Compare), true
}
