package diagnose

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/bounds"
)

// Only its name tells whether a Pods metric is traffic, which more pods share.
var (
	trafficName    = regexp.MustCompile(`(?i)requests|per[-_]?sec|(^|[-_.])(rps|qps|tps)($|[-_.])`)
	notTrafficName = regexp.MustCompile(`(?i)latency|duration|seconds|time|error|fail|ratio|size`)
)

func (j *judge) hpaLimits() bounds.Limits {
	return bounds.FromSpec(new(ptr.Deref(j.HPA.Spec.MinReplicas, 1)), &j.HPA.Spec.MaxReplicas)
}

// insatiable says why no count may be enough for a metric, or returns "" if the count that it asks for will be.
func (j *judge) insatiable(i int) string {
	switch spec := j.HPA.Spec.Metrics[i]; {
	case !pods.CountedFor(spec):
		return "" // A total over its target is the same count, however many pods there are.
	case j.stayedFlat(i):
		return fmt.Sprintf("it did not fall as the HPA went up to %s", sizesOf(j.raises(i, time.Time{})))
	case resourceOf(spec) == corev1.ResourceCPU:
		return ""
	case resourceOf(spec) != "":
		return "it may not fall as pods are added, since each pod has its own, even when idle"
	case spec.Pods != nil && trafficName.MatchString(spec.Pods.Metric.Name) && !notTrafficName.MatchString(spec.Pods.Metric.Name):
		return ""
	case spec.Pods != nil:
		return "it may not fall as pods are added, unless it is a load that they share"
	}
	return "it may not fall as pods are added, and with a Value target the HPA multiplies the count until it does"
}

// stayedFlat reports whether the HPA's last two steps up were just what the present value asks for. A load that
// pods share is met in one step, or by doubling.
func (j *judge) stayedFlat(i int) bool {
	raises := slices.CompactFunc(j.raises(i, time.Time{}), func(a, b step) bool { return a.size == b.size })
	if len(raises) < 3 || raises[len(raises)-1].size != j.workload.Replicas {
		return false
	}
	next := func(s step) int32 { return int32(math.Ceil(float64(s.size)*j.proposals[i].Ratio - 1e-9)) }
	a, b, c := raises[len(raises)-3], raises[len(raises)-2], raises[len(raises)-1]
	return b.size < 2*a.size && next(a) == b.size && min(next(b), j.HPA.Spec.MaxReplicas) == c.size
}

func (j *judge) bounds(asked int32) {
	j.begin("bounds")
	limits := j.hpaLimits()
	j.fact("the HPA allows %d to %d", limits.Min.Replicas, limits.Max.Replicas)
	// What only extra or starting pods ask for is no reason to raise a bound.
	started := j.onceStarted()
	if asked = min(asked, loudest(started).HPA); j.rolling() || j.workload.PodsPerReplica > 1 {
		asked = min(asked, needed(j.proposals), needed(started))
	}
	if j.miscounted || j.lacksRoom || j.misread {
		j.fact("what the metrics ask for is not judged until the pods are in order")
		return
	}
	// sure is what the metrics ask for that more pods will satisfy. The loudest of the others is doubtful.
	sure, doubtful := int32(0), -1
	for i, p := range j.proposals {
		if j.insatiable(i) == "" {
			sure = max(sure, min(p.HPA, asked))
		} else if isKnown(p) && (doubtful < 0 || p.HPA > j.proposals[doubtful].HPA) {
			doubtful = i
		}
	}
	doubts := func(bound int32) bool { return doubtful >= 0 && min(j.proposals[doubtful].HPA, asked) > bound }
	if finding := (Finding{Code: "AtMaxReplicas"}); sure > limits.Max.Replicas {
		finding.Cause = fmt.Sprintf("the metrics ask for %d, but the HPA's maxReplicas is %d", sure, limits.Max.Replicas)
		finding.Remedy, finding.Commands = "raise it, if the cluster has room", []string{j.patchHPA(map[string]any{"maxReplicas": sure})}
		j.find(Warning, finding)
	} else if doubts(limits.Max.Replicas) {
		finding.Cause = fmt.Sprintf("the metrics ask for %d, but the HPA's maxReplicas is %d", asked, limits.Max.Replicas)
		j.find(Warning, j.insatiableRemedy(finding, doubtful))
	}
	if j.Bridged == nil {
		return
	}
	written, _ := limits.Clamp(asked)
	stored, reason := j.Bridged.Limits.Fit(j.workload.Replicas, written)
	finding := Finding{Code: "ClampedByTarget", Cause: fmt.Sprintf("the HPA asks for %d and gets %d, because on %s %s %s", written, stored, j.ref.Kind, j.ref.Name, reason)}
	switch {
	case stored < written && sure <= stored && doubts(stored):
		j.find(Warning, j.insatiableRemedy(finding, doubtful))
	case stored < written:
		finding.Remedy, finding.Commands = "raise that bound, or lower the HPA's maxReplicas to it", []string{j.kubectl("edit", j.targetName())}
		j.find(Warning, finding)
	case stored > written:
		j.fact("%s", finding.Cause)
	}
}

// insatiableRemedy raises no bound: if the metric does not fall, the HPA would take all that it is given, and ask again.
func (j *judge) insatiableRemedy(finding Finding, i int) Finding {
	finding.Cause += fmt.Sprintf("; %s, and %s, so no count may be enough", j.proposals[i], j.insatiable(i))
	finding.Remedy = "see whether it is as high without load. If so, put the target above that level, or scale on a metric that more pods bring down"
	finding.Commands = []string{j.kubectl("describe", j.hpaName())}
	if _, isShare := shareOf(j.HPA, i); isShare {
		finding.Remedy = "see what an idle pod uses. If that is above the target, raise the pods' request or the target, or scale on a metric that more pods bring down"
	}
	if resourceOf(j.HPA.Spec.Metrics[i]) != "" {
		finding.Commands = []string{j.kubectl("top", "pods", "-l", j.Scale.Status.Selector)}
	}
	return finding
}
