package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// stuckResize returns the kubelet's word for a resize in place that it does not carry out, or "".
func (j *judge) stuckResize(pod *corev1.Pod) string {
	pending, running := pods.Condition(pod, corev1.PodResizePending), pods.Condition(pod, corev1.PodResizeInProgress)
	switch before133 := pod.Status.Resize; {
	case pending.Status == corev1.ConditionTrue:
		return cmp.Or(pending.Reason, "pending")
	case running.Status == corev1.ConditionTrue && (running.Reason == corev1.PodReasonError || j.since(running.LastTransitionTime) > settlingTime):
		return cmp.Or(running.Reason, "still in progress")
	case before133 == corev1.PodResizeStatusInfeasible, before133 == corev1.PodResizeStatusDeferred:
		return string(before133)
	}
	return ""
}

// asItRuns returns a pod with the requests that its status reports, and whether it reports any.
func asItRuns(pod *corev1.Pod) (running *corev1.Pod, reported bool) {
	running = pod.DeepCopy()
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		requests := status.AllocatedResources
		if status.Resources != nil {
			requests = status.Resources.Requests
		}
		for _, containers := range [][]corev1.Container{running.Spec.Containers, running.Spec.InitContainers} {
			if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name }); i >= 0 && requests != nil {
				containers[i].Resources.Requests, reported = requests, true
			}
		}
	}
	if pod.Spec.Resources != nil && pod.Status.Resources != nil {
		running.Spec.Resources, reported = pod.Status.Resources, true
	}
	return running, reported
}

// pendingResize finds pods that do not have the request in their spec, which is the one that the HPA divides by.
func (j *judge) pendingResize(s share) {
	var stuck []*corev1.Pod
	var total, live int64
	var difference string
	for _, pod := range j.own {
		if !pods.Live(pod) {
			continue
		}
		wanted, _ := s.request(pod) // No pod lacks it.
		has := wanted
		if j.stuckResize(pod) != "" {
			running, reported := asItRuns(pod)
			if has, _ = s.request(running); has != wanted || !reported {
				stuck = append(stuck, pod)
			}
			if has != wanted && difference == "" {
				difference = fmt.Sprintf("%s has %s of %s, and the HPA divides its use by %s", pod.Name, s.quantity(has), s.resource, s.quantity(wanted))
			}
		}
		total, live = total+has, live+1
	}
	if len(stuck) == 0 {
		return
	}
	j.misread = true
	finding := Finding{
		Code: "ResizePending",
		Cause: fmt.Sprintf("the resize in place of %s is not carried out (%s): %s", Plural(len(stuck), "pod"), j.stuckResize(stuck[0]),
			cmp.Or(difference, fmt.Sprintf("the HPA may divide by a request for %s that %s does not have", s.resource, stuck[0].Name))),
		Remedy:   "make room on the node, or have whatever resized the pod ask for what fits",
		Commands: []string{j.kubectl("describe", "pod/"+stuck[0].Name)},
	}
	if difference != "" {
		finding.Remedy += "; until then, "
		finding = j.byValueRemedy(finding, s, total/live)
	}
	j.find(Warning, finding)
}
