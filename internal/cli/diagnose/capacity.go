package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/internal/kube/pods"
)

const (
	// schedulingTime is how long a pod may wait for a scheduler's first word.
	schedulingTime = 30 * time.Second
	// settlingTime is how long pods may take to follow a count, and to start.
	settlingTime = 2 * time.Minute
)

// WantedPods returns how many of the selected pods the count stands for.
func (f *Facts) WantedPods() int {
	if f.Bridged != nil && f.Bridged.PodsPerReplica > 1 {
		return int(f.Scale.Spec.Replicas) * int(f.Bridged.PodsPerReplica)
	}
	return int(f.Scale.Spec.Replicas)
}

// LacksPods reports whether fewer pods exist than the count stands for.
func (f *Facts) LacksPods() bool {
	return f.Scale != nil && int(pods.CountLive(f.Pods)) < f.WantedPods()
}

func (j *judge) since(when metav1.Time) time.Duration { return j.Evidence.Time.Sub(when.Time) }

// ConditionsOf returns the conditions of any kind of object, as far as they have the usual form.
func ConditionsOf(object *unstructured.Unstructured) []metav1.Condition {
	var fields struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if object != nil {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields)
	}
	return fields.Status.Conditions
}

func isPending(pod *corev1.Pod) bool { return pods.Live(pod) && pod.Status.Phase == corev1.PodPending }

// pendingPods finds pods that exist and do not start. To the HPA they are replicas that it has got.
func (j *judge) pendingPods() {
	var unschedulable, waiting []*corev1.Pod
	for _, pod := range j.Pods {
		switch scheduled, age := pods.Condition(pod, corev1.PodScheduled).Status, j.since(pod.CreationTimestamp); {
		case !isPending(pod) || pods.Failing(pod):
		case scheduled == corev1.ConditionFalse:
			unschedulable = append(unschedulable, pod)
		case age > settlingTime, scheduled != corev1.ConditionTrue && age > schedulingTime:
			waiting = append(waiting, pod)
		}
	}
	if len(unschedulable) > 0 {
		why := pods.Condition(unschedulable[0], corev1.PodScheduled)
		j.lacksRoom = true
		j.find(Warning, Finding{
			Code: "PodsUnschedulable", Cause: fmt.Sprintf("%s cannot be scheduled, so a higher count adds nothing (%s: %s)", Plural(len(unschedulable), "pod"), why.Reason, why.Message),
			Remedy: "add nodes that fit them, or ask less of a node", Commands: []string{j.kubectl("describe", "pod/"+unschedulable[0].Name)},
		})
	}
	if len(waiting) > 0 {
		j.find(Warning, Finding{
			Code: "PodsPending", Cause: fmt.Sprintf("%s still Pending, such as %s, which was created %s", Plural(len(waiting), "pod"), waiting[0].Name, j.ago(waiting[0].CreationTimestamp)),
			Remedy: "see what they wait for: a scheduler, a volume or an image", Commands: []string{j.kubectl("describe", "pod/"+waiting[0].Name)},
		})
	}
}

// missingPods finds replicas for which no pod is created.
func (j *judge) missingPods() {
	if !j.LacksPods() || len(j.remoteMembers()) > 0 {
		return
	}
	refusal := j.refusal()
	// Without a refusal on record, only time tells. An ordered start waits for each pod to be ready.
	ready := pods.Count(j.Pods, pods.Ready)
	if atRest := ready > 0 && ready == len(j.Pods) && j.settled(); refusal == "" && !atRest {
		return
	}
	finding := Finding{
		Code:   "PodsNotCreated",
		Cause:  fmt.Sprintf("only %d of %s exist, so a higher count adds nothing: %s", pods.CountLive(j.Pods), Plural(j.WantedPods(), "pod"), cmp.Or(refusal, "their controller creates no more")),
		Remedy: "see what keeps the controller from creating them", Commands: []string{j.kubectl("describe", j.workloadName())},
	}
	if strings.Contains(refusal, "quota") {
		finding.Remedy, finding.Commands = "raise the quota, or lower the HPA's maxReplicas to what it allows", []string{j.kubectl("describe", "resourcequota")}
	}
	j.lacksRoom = true
	j.find(Warning, finding)
}

// refusal returns why the last pod could not be created. Not every kind has a condition for that.
func (j *judge) refusal() string {
	workloads := append([]*unstructured.Unstructured{j.Workload}, j.Members...)
	for _, workload := range workloads {
		if failure := meta.FindStatusCondition(ConditionsOf(workload), "ReplicaFailure"); failure != nil && failure.Status == metav1.ConditionTrue {
			return cmp.Or(failure.Message, workload.GetKind()+" "+workload.GetName()+" reports ReplicaFailure")
		}
	}
	for _, event := range j.FailedCreates {
		uid := event.InvolvedObject.UID
		owned := slices.DeleteFunc(slices.Clone(j.Pods), func(pod *corev1.Pod) bool { return OwnerOf(pod) == nil || OwnerOf(pod).UID != uid })
		ours := len(owned) > 0 || slices.ContainsFunc(workloads, func(w *unstructured.Unstructured) bool { return w != nil && w.GetUID() == uid })
		if overcome := event.LastTimestamp.Before(new(lastCreated(owned))); ours && !overcome {
			return event.Message
		}
	}
	return ""
}

func lastCreated(all []*corev1.Pod) (last metav1.Time) {
	for _, pod := range all {
		if last.Before(&pod.CreationTimestamp) {
			last = pod.CreationTimestamp
		}
	}
	return last
}

// lastScaled returns when the count is known to have changed last.
func (j *judge) lastScaled() (last metav1.Time) {
	if j.HPA.Status.LastScaleTime != nil {
		last = *j.HPA.Status.LastScaleTime
	}
	if history := j.recentHistory(); len(history) > 0 && last.Before(&history[0].Time) {
		last = history[0].Time
	}
	return last
}

// settled reports whether the count and the pods have been as they are for a while.
func (j *judge) settled() bool {
	return j.HPA.Status.CurrentReplicas == j.workload.Replicas && min(j.since(j.lastScaled()), j.since(lastCreated(j.Pods))) > settlingTime
}
