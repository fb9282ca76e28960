package rules

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// UncertainRunners returns those runners of the pods of which only their own owners can tell whether they are the workload's.
func (w Workload) UncertainRunners() (runners []subject.Workload) {
	// A group's member can stand for a Deployment without owning it.
	if !subject.MayOwnRunners(w.Workloads) || len(w.Workloads) != 1 {
		return nil
	}
	for _, pod := range w.Pods {
		if runner, found := subject.RunnerOf(pod); found && !slices.Contains(w.Workloads, runner) && !slices.Contains(runners, runner) {
			runners = append(runners, runner)
		}
	}
	return runners
}

// isAnothers reports whether a pod is known to belong to another workload, and only happens to match the selector.
func (w Workload) isAnothers(pod *corev1.Pod) bool {
	return subject.IsAnothers(pod, w.Workloads, w.UnownedRunners...)
}

// own returns the workload without the pods of others. If that left none, it would be the owners that mislead.
func (w Workload) own() Workload {
	if !slices.ContainsFunc(w.Pods, w.isAnothers) {
		return w
	}
	own := slices.DeleteFunc(slices.Clone(w.Pods), w.isAnothers)
	if len(own) == 0 {
		return w
	}
	// A mapping can count whatever its selector matches.
	if int(w.Observed) == pods.Count(w.Pods, pods.Live) {
		w.Observed = int32(pods.Count(own, pods.Live))
	}
	w.Pods = own
	return w
}
