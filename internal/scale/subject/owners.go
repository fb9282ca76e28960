package subject

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
		DeploymentConfig.GroupKind(), {Group: "apps.openshift.io", Kind: "DeploymentConfig"}, {Group: "argoproj.io", Kind: "Rollout"},
	}
)

// RunnerOf returns the Deployment, StatefulSet, DaemonSet or Job that a pod's owners lead to, if they lead to one.
func RunnerOf(pod *corev1.Pod) (runner Workload, found bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return runner, false
	}
	runner = Workload{GroupKind: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), Name: owner.Name}
	if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; runner.GroupKind == replicaSet && hash != "" {
		// A Deployment names its ReplicaSets so, which spares the server a watch of them all.
		runner.GroupKind = deployment
		runner.Name, found = strings.CutSuffix(owner.Name, "-"+hash)
		return runner, found
	}
	return runner, runner.GroupKind == statefulSet || runner.GroupKind == daemonSet || runner.GroupKind == job
}

// MayOwnRunners reports whether one of the workloads is of an operator's kind, which may run its pods through a Deployment or the like.
func MayOwnRunners(workloads []Workload) bool {
	return len(workloads) == 0 || slices.ContainsFunc(workloads, func(named Workload) bool { return !slices.Contains(podMakers, named.GroupKind) })
}

// IsAnothers reports whether a pod is known to belong to none of the workloads, and only happens to match their
// selector. unowned are runners that are known to have no owner.
func IsAnothers(pod *corev1.Pod, workloads []Workload, unowned ...Workload) bool {
	runner, found := RunnerOf(pod)
	isFront := func(named Workload) bool { return named.GroupKind == ScaleTarget.GroupKind() }
	if !found || slices.Contains(workloads, runner) || slices.ContainsFunc(workloads, isFront) {
		return false
	}
	// Neither a Job nor a DaemonSet has a count that an operator could set.
	return !MayOwnRunners(workloads) || runner.GroupKind == job || runner.GroupKind == daemonSet || slices.Contains(unowned, runner)
}
