package diagnose

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// An HPA's maxReplicas can be any number, so a loop is followed only up to so many pods: in one step, and in all.
const (
	largestStep = 20_000
	largestLoop = 500_000
)

// surgeOf returns how many pods beyond its count a workload runs in a rollout, and whether its spec tells.
func surgeOf(workload *unstructured.Unstructured, replicas int32) (extra int32, known bool) {
	if workload == nil {
		return 0, false
	}
	field := func(path ...string) any {
		value, _, _ := unstructured.NestedFieldNoCopy(workload.Object, append([]string{"spec", "strategy"}, path...)...)
		return value
	}
	var surge any
	switch kind := workload.GroupVersionKind(); {
	case kind.Group == "apps" && kind.Kind != "Deployment", kind.Kind == "ReplicationController", field("type") == "Recreate":
		return 0, true
	case kind.Kind == "Deployment":
		surge = field("rollingUpdate", "maxSurge")
	case kind.Kind == "DeploymentConfig" && field("type") == "Rolling":
		surge = field("rollingParams", "maxSurge")
	case kind.Kind != "Rollout":
	case field("blueGreen") != nil:
		return 0, true // Its Scale selects the active revision alone.
	case field("canary", "trafficRouting") != nil && field("canary", "dynamicStableScale") != true:
		return replicas, true // The stable revision stays at full size beside the canary.
	case field("canary") != nil:
		if surge = field("canary", "maxSurge"); surge == nil {
			surge = "25%"
		}
	}
	pods, err := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(fmt.Sprint(surge))), int(replicas), true)
	return int32(max(min(pods, int(replicas)), 0)), err == nil
}

// typicalPods returns the pods that show what a new one will use: those that are ready, warm and measured.
func (j *judge) typicalPods() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(j.Pods), func(pod *corev1.Pod) bool {
		alone := rules.Workload{Pods: []*corev1.Pod{pod}, Time: j.workload.Time, Warmup: j.workload.Warmup}
		return !pods.Ready(pod) || alone.Cold() || slices.ContainsFunc(j.Evidence.Readings, func(reading hpametrics.Reading) bool {
			_, sampled := reading.Pods[pod.Name]
			return reading.Pods != nil && !sampled
		})
	})
}

// withPods returns the workload and its readings as they would be at another count, with extra pods, under
// the same load: shared load spreads over all pods, and the rest is the same in each. typical is not empty.
func (j *judge) withPods(typical []*corev1.Pod, replicas, extra int32) (rules.Workload, hpametrics.Evidence) {
	workload, evidence := j.workload, j.Evidence
	workload.PodsPerReplica = 1
	workload.Replicas, workload.Observed, workload.Pods = replicas, replicas+extra, make([]*corev1.Pod, replicas+extra)
	for n := range workload.Pods {
		twin := *typical[n%len(typical)]
		twin.Name = fmt.Sprint(n)
		workload.Pods[n] = &twin
	}
	evidence.Readings = slices.Clone(j.Evidence.Readings)
	for i, reading := range j.Evidence.Readings {
		if reading.Pods == nil {
			continue
		}
		var load float64
		for _, pod := range typical {
			load += float64(reading.Pods[pod.Name])
		}
		load = load * float64(pods.Count(j.Pods, pods.Ready)) / float64(len(typical))
		samples := make(map[string]int64, len(workload.Pods))
		for n, twin := range workload.Pods {
			if samples[twin.Name] = reading.Pods[typical[n%len(typical)].Name]; j.proposals[i].Shared {
				samples[twin.Name] = int64(load / float64(len(workload.Pods)))
			}
		}
		evidence.Readings[i] = hpametrics.Reading{Pods: samples}
	}
	return workload, evidence
}

// stall returns the count at which a stalled rollout would stop. CPU is taken to spread over all pods,
// and memory not to. A Pods metric can be a rate or a heap, so both readings of it have to agree.
func (j *judge) stall(mode scalebridgev1.RolloutGuardMode) (int32, error) {
	stop, err := j.follow(mode)
	for i, spec := range j.HPA.Spec.Metrics {
		if spec.Pods == nil || err != nil {
			continue
		}
		other := *j
		other.proposals = slices.Clone(j.proposals)
		other.proposals[i].Shared = false
		var unshared int32
		if unshared, err = other.follow(mode); err == nil && unshared != stop {
			err = fmt.Errorf("a stalled rollout stops at %d if %s falls as pods are added, and at %d if not", stop, j.proposals[i].Metric, unshared)
		}
	}
	return stop, err
}

// follow goes with the HPA through a rollout that never ends, in which each new count brings its own
// extra pods, and returns the count at which it comes to rest.
func (j *judge) follow(mode scalebridgev1.RolloutGuardMode) (int32, error) {
	typical := j.typicalPods()
	if len(typical) == 0 {
		return 0, errors.New("no pod is ready, warm and measured")
	}
	var counts []int32
	for replicas, pods := j.uninflated(), 0; ; {
		// The HPA's stabilization window keeps it at the top of a cycle.
		if i := slices.Index(counts, replicas); i >= 0 {
			return slices.Max(counts[i:]), nil
		}
		counts = append(counts, replicas)
		extra, known := surgeOf(j.Workload, replicas)
		if !known || j.workload.PodsPerReplica > 1 {
			return 0, fmt.Errorf("how many extra pods a rollout of %s runs is not known", j.workloadName())
		}
		if pods += int(replicas) + int(extra); replicas > largestStep || pods > largestLoop {
			return 0, fmt.Errorf("the count reaches %d, and was not followed further", replicas)
		}
		if replicas == 0 {
			return 0, nil
		}
		workload, evidence := j.withPods(typical, replicas, extra)
		proposals := rules.Propose(workload, evidence)
		if i := slices.IndexFunc(proposals, func(p rules.Proposal) bool { return p.Err != nil }); i >= 0 {
			return 0, errors.New(proposals[i].String())
		}
		asked := loudest(proposals).HPA
		switch {
		case asked > replicas && isDisabled(j.behavior().ScaleUp), asked < replicas && isDisabled(j.behavior().ScaleDown):
			asked = replicas
		}
		write := rules.Write{Workload: workload, ByAutoscaler: true, Mode: mode, Phase: rules.Rolling}
		write.Requested, _ = j.hpaLimits().Clamp(asked)
		if replicas = rules.Decide(write, evidence).Replicas; j.Bridged != nil {
			replicas, _ = j.Bridged.Limits.Fit(workload.Replicas, replicas)
		}
	}
}
