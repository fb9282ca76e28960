package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

func (j *judge) pods() bool {
	j.begin("pods")
	if j.PodsErr != nil {
		return j.unknown(j.PodsErr)
	}
	scaled := subject.OfScale(schema.FromAPIVersionAndKind(j.ref.APIVersion, j.ref.Kind), j.Scale)
	scaled.Rollout.Workloads[0].Name = j.ref.Name
	if j.Bridged != nil && j.Bridged.Rollout.RevisionLabels != nil {
		scaled.Rollout = j.Bridged.Rollout
	}
	if j.Bridged != nil {
		scaled.PodsPerReplica = j.Bridged.PodsPerReplica
	}
	j.workload = rules.WorkloadOf(scaled, j.Pods)
	j.workload.Time = j.Evidence.Time
	if j.Namespace != nil {
		if err := j.workload.SetWarmup(j.Namespace.Annotations); err != nil {
			j.fact("on the namespace, %v", err)
		}
	}
	if j.Bridged != nil {
		j.workload.Observed = rules.ReportedReplicas(j.guardMode(), j.rolling(), j.workload.Replicas, j.workload.Observed)
	}
	if j.workload.Replicas == 0 && j.switchedOff() {
		return j.atZero("and the HPA wakes only what it has put to sleep itself", 1)
	}
	j.missingPods()
	if len(j.Pods) == 0 && j.workload.Replicas > 0 && len(j.remoteMembers()) == 0 && slices.ContainsFunc(j.HPA.Spec.Metrics, pods.CountedFor) {
		return j.broken(Finding{
			Code: "NoPods", Cause: "the selector matches no pod, so there is nothing to measure",
			Remedy:   "see why the pods are not created, or which labels they have",
			Commands: []string{j.kubectl("describe", j.targetName()), j.kubectl("get", "pods", "--show-labels")},
		})
	}
	j.fact("%d selected, %d ready", len(j.Pods), pods.Count(j.Pods, pods.Ready))
	j.own = j.selection()
	j.failingPods(j.own)
	j.pendingPods()
	j.unreadyPods()
	return true
}

func (j *judge) switchedOff() bool {
	return autoscalers.Condition(j.HPA, autoscalingv2.ScalingActive).Reason == "ScalingDisabled"
}

func (j *judge) failingPods(own []*corev1.Pod) {
	failing := slices.DeleteFunc(slices.Clone(own), func(pod *corev1.Pod) bool { return !pods.Failing(pod) })
	if len(failing) == 0 {
		return
	}
	if revision := j.reserveRevision(); revision != nil {
		j.find(Warning, revision.reserveFails(failing))
		return
	}
	newest := j.revisionOf(j.podOfNewestRevision(own))
	// The members of a group differ in their revisions at all times.
	replaced := j.Group() == nil && slices.ContainsFunc(own, func(pod *corev1.Pod) bool { return pods.Ready(pod) && j.revisionOf(pod) == newest })
	serving := sets.New[string]()
	for _, pod := range own {
		if pods.Ready(pod) && isReplicaSet(metav1.GetControllerOf(pod)) {
			serving.Insert(ownerName(pod))
		}
	}
	var superseded, current []*corev1.Pod
	for _, pod := range failing {
		// A ReplicaSet can only be emptied as a whole, so one that still serves is not superseded yet.
		if replaced && j.revisionOf(pod) != newest && !serving.Has(ownerName(pod)) {
			superseded = append(superseded, pod)
		} else {
			current = append(current, pod)
		}
	}
	if len(superseded) > 0 {
		pod := superseded[0]
		revision := cmp.Or(ownerName(pod), j.revisionOf(pod))
		finding := Finding{
			Code:   "SupersededRevisionFails",
			Cause:  fmt.Sprintf("superseded revision %s still has %s in %s, and the HPA counts them", revision, Plural(len(superseded), "pod"), pods.FailureOf(pod).Reason),
			Remedy: "take those pods away; they will never serve", Commands: []string{j.kubectl("delete", "pod/"+pod.Name)},
		}
		if owner := metav1.GetControllerOf(pod); isReplicaSet(owner) {
			finding.Commands = []string{j.kubectl("scale", strings.ToLower(owner.Kind)+"/"+owner.Name, "--replicas=0")}
		}
		j.find(Warning, finding)
	}
	if len(current) > 0 {
		j.find(Warning, Finding{
			Code: "PodsFail", Cause: fmt.Sprintf("%s in %s, and a pod without a sample damps the HPA in both directions", Plural(len(current), "pod"), pods.FailureOf(current[0]).Reason),
			Remedy: "see why they fail", Commands: []string{j.kubectl("describe", "pod/"+current[0].Name)},
		})
	}
}

func ownerName(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil {
		return owner.Name
	}
	return ""
}

func (j *judge) revisionOf(pod *corev1.Pod) string {
	var values []string
	for _, key := range j.workload.RevisionLabels {
		if value := pod.Labels[key]; value != "" {
			values = append(values, value)
		}
	}
	return strings.Join(values, "/")
}

// RevisionNumber finds it among the annotations of a pod or its set, or returns "".
func RevisionNumber(annotations map[string]string) string {
	return cmp.Or(annotations[appsv1.RevisionAnnotation], annotations["deployment.kubernetes.io/revision"], annotations["rollout.argoproj.io/revision"])
}

// podOfNewestRevision goes by revision numbers where there are any, and else by which revision began last.
func (j *judge) podOfNewestRevision(own []*corev1.Pod) *corev1.Pod {
	first := map[string]*corev1.Pod{}
	for _, pod := range own {
		if known := first[j.revisionOf(pod)]; known == nil || pod.CreationTimestamp.Before(&known.CreationTimestamp) {
			first[j.revisionOf(pod)] = pod
		}
	}
	number := func(pod *corev1.Pod) int64 {
		var ofSet map[string]string
		if owner := OwnerOf(pod); isReplicaSet(owner) && j.Owners[owner.UID] != nil {
			ofSet = j.Owners[owner.UID].GetAnnotations()
		}
		text := cmp.Or(RevisionNumber(pod.Annotations), RevisionNumber(ofSet))
		n, _ := strconv.ParseInt(text, 10, 64) // Other pods have none.
		return n
	}
	return slices.MaxFunc(own, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(number(a), number(b)), first[j.revisionOf(a)].CreationTimestamp.Compare(first[j.revisionOf(b)].CreationTimestamp.Time))
	})
}
