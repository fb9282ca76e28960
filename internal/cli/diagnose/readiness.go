package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/kube/pods"
)

const (
	// readinessTime is how long a pod may run unready beside others that serve.
	readinessTime = 5 * time.Minute
	// probedStartTime is how long it may while its startup probe still waits, as for a model to load.
	probedStartTime = 20 * time.Minute
)

// unreadyPods finds pods that run and do not serve. Their use is low, and the HPA takes that for a low load.
func (j *judge) unreadyPods() {
	noneServes := !slices.ContainsFunc(j.own, pods.Ready)
	unready := slices.DeleteFunc(slices.Clone(j.own), func(pod *corev1.Pod) bool {
		allowed := readinessTime
		if slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !ptr.Deref(c.Started, true) }) {
			allowed = probedStartTime
		} else if noneServes {
			allowed = settlingTime
		}
		return !pods.Live(pod) || pods.Ready(pod) || isPending(pod) || pods.Failing(pod) || j.since(unreadySince(pod)) <= allowed
	})
	if len(unready) == 0 {
		return
	}
	pod := slices.MinFunc(unready, func(a, b *corev1.Pod) int { return unreadySince(a).Compare(unreadySince(b).Time) })
	cause := fmt.Sprintf("%d of %s running but not ready, and the HPA still counts each as a replica", len(unready), Plural(len(j.own), "pod"))
	if noneServes {
		j.lacksRoom = true
		cause = fmt.Sprintf("no pod of %d is ready, so nothing serves, and what the HPA measures is not the load", len(j.own))
	}
	cause += fmt.Sprintf("; %s has not been ready since %s", pod.Name, j.ago(unreadySince(pod)))
	if why := pods.Condition(pod, corev1.PodReady).Message; why != "" {
		cause += " (" + why + ")"
	}
	j.find(Warning, Finding{
		Code: "PodsNotReady", Cause: cause,
		Remedy: "see which probe or readiness gate fails, or whether the node is lost", Commands: []string{j.kubectl("describe", "pod/"+pod.Name)},
	})
}

func unreadySince(pod *corev1.Pod) metav1.Time {
	return cmp.Or(pods.Condition(pod, corev1.PodReady).LastTransitionTime, ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp))
}
