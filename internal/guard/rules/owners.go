package rules

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

var (
	deployment  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSet  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	statefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	daemonSet   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	job         = schema.GroupKind{Group: "batch", Kind: "Job"}

	// podMakers are the kinds that are known to run their pods without a Deployment, StatefulSet, DaemonSet or Job below them.
	podMakers = []schema.GroupKind{
		deployment, replicaSet, statefulSet, job, {Kind: "ReplicationController"},
		subject.DeploymentConfig.GroupKind(), {Group: "apps.openshift.io", Kind: "DeploymentConfig"}, {Group: "argoproj.io", Kind: "Rollout"},
	}
)

// runnerOf returns the Deployment, StatefulSet, DaemonSet or Job that a pod's owners lead to, if they lead to one.
func runnerOf(pod *corev1.Pod) (runner subject.Workload, found bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return runner, false
	}
	runner = subject.Workload{GroupKind: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), Name: owner.Name}
	if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; runner.GroupKind == replicaSet && hash != "" {
		// A Deployment names its ReplicaSets so, which spares the server a watch of them all.
		runner.GroupKind = deployment
		runner.Name, found = strings.CutSuffix(owner.Name, "-"+hash)
		return runner, found
	}
	return runner, runner.GroupKind == statefulSet || runner.GroupKind == daemonSet || runner.GroupKind == job
}

// mayOwnRunners reports whether the workload is, or has, an operator's kind, which may run its pods through a Deployment or the like.
func (w Workload) mayOwnRunners() bool {
	return len(w.Workloads) == 0 || slices.ContainsFunc(w.Workloads, func(named subject.Workload) bool { return !slices.Contains(podMakers, named.GroupKind) })
}

// UncertainRunners returns those runners of the pods of which only their own owners can tell whether they are the workload's.
func (w Workload) UncertainRunners() (runners []subject.Workload) {
	// A group's member can stand for a Deployment without owning it.
	if !w.mayOwnRunners() || len(w.Workloads) != 1 {
		return nil
	}
	for _, pod := range w.Pods {
		if runner, found := runnerOf(pod); found && !slices.Contains(w.Workloads, runner) && !slices.Contains(runners, runner) {
			runners = append(runners, runner)
		}
	}
	return runners
}

// isAnothers reports whether a pod is known to belong to another workload, and only happens to match the selector.
func (w Workload) isAnothers(pod *corev1.Pod) bool {
	runner, found := runnerOf(pod)
	isFront := func(named subject.Workload) bool { return named.GroupKind == subject.ScaleTarget.GroupKind() }
	if !found || slices.Contains(w.Workloads, runner) || slices.ContainsFunc(w.Workloads, isFront) {
		return false
	}
	// Neither a Job nor a DaemonSet has a count that an operator could set.
	return !w.mayOwnRunners() || runner.GroupKind == job || runner.GroupKind == daemonSet || slices.Contains(w.UnownedRunners, runner)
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
