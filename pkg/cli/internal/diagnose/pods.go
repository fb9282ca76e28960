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

	"scalebridge.dev/scalebridge/internal/subject"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

var failureReasons = []string{"CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull", "CreateContainerConfigError"}

// Failure returns why a pod keeps failing to run, or "" if it does not.
func Failure(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && slices.Contains(failureReasons, waiting.Reason) {
			return waiting.Reason
		}
	}
	return ""
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (j *judge) pods() bool {
	j.begin("pods")
	if j.PodsErr != nil {
		return j.unknown(j.PodsErr)
	}
	scaled := subject.OfScale(schema.GroupVersionKind{}, j.Scale)
	if j.Bridged != nil && j.Bridged.Rollout.RevisionLabels != nil {
		scaled.Rollout = j.Bridged.Rollout
	}
	j.workload = scaled.Workload(j.Pods)
	if j.Namespace != nil {
		var err error
		if j.workload.Warmup, err = guard.ParseWarmup(j.Namespace.Annotations); err != nil {
			j.fact("on the namespace, %v", err)
		}
	}
	if j.Bridged != nil {
		j.workload.Observed = guard.ReportedReplicas(j.guardMode(), j.rolling(), j.workload.Replicas, j.workload.Observed)
	}
	if len(j.Pods) == 0 && j.workload.Replicas > 0 && len(j.remoteMembers()) == 0 && slices.ContainsFunc(j.HPA.Spec.Metrics, countsPods) {
		return j.broken(Finding{
			Code: "NoPods", Cause: "the selector matches no pod, so there is nothing to measure",
			Remedy:   "see why the pods are not created, or which labels they have",
			Commands: []string{j.kubectl("describe", j.targetName()), j.kubectl("get", "pods", "--show-labels")},
		})
	}
	j.fact("%d selected, %d ready", len(j.Pods), j.readyPods())
	j.failingPods()
	return true
}

func (j *judge) readyPods() (ready int) {
	for _, pod := range j.Pods {
		if isReady(pod) {
			ready++
		}
	}
	return ready
}

// countsPods reports whether the HPA's arithmetic for a metric depends on the pods that it can see.
func countsPods(spec autoscalingv2.MetricSpec) bool {
	switch {
	case spec.Object != nil:
		return spec.Object.Target.Type != autoscalingv2.AverageValueMetricType
	case spec.External != nil:
		return spec.External.Target.AverageValue == nil
	default:
		return true
	}
}

func (j *judge) failingPods() {
	var superseded, current []*corev1.Pod
	var newest *corev1.Pod
	for _, pod := range j.Pods {
		if Failure(pod) == "" {
			continue
		}
		if newest == nil {
			newest = j.podOfNewestRevision()
		}
		// The members of a group differ in their revisions at all times.
		if isGroup := j.Bridged != nil && j.Bridged.Group != nil; j.supersededByKnative() || !isGroup && j.revisionOf(pod) != j.revisionOf(newest) {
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
			Cause:  fmt.Sprintf("superseded revision %s still has %s in %s, and the HPA counts them", revision, count(len(superseded), "pod"), Failure(pod)),
			Remedy: "take those pods away; they will never serve", Commands: []string{j.kubectl("delete", "pod/"+pod.Name)},
		}
		if owner := metav1.GetControllerOf(pod); j.supersededByKnative() {
			finding.Commands = []string{j.kubectl("delete", "revision.serving.knative.dev/"+j.Workload.GetLabels()["serving.knative.dev/revision"])}
		} else if owner != nil && (owner.Kind == "ReplicaSet" || owner.Kind == "ReplicationController") {
			finding.Commands = []string{j.kubectl("scale", strings.ToLower(owner.Kind)+"/"+owner.Name, "--replicas=0")}
		}
		j.find(Warning, finding)
	}
	if len(current) > 0 {
		j.find(Warning, Finding{
			Code: "PodsFail", Cause: fmt.Sprintf("%s in %s, and a pod without a sample damps the HPA in both directions", count(len(current), "pod"), Failure(current[0])),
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

// podOfNewestRevision goes by revision numbers where there are any, and else by which revision began last.
func (j *judge) podOfNewestRevision() *corev1.Pod {
	first := map[string]*corev1.Pod{}
	for _, pod := range j.Pods {
		if known := first[j.revisionOf(pod)]; known == nil || pod.CreationTimestamp.Before(&known.CreationTimestamp) {
			first[j.revisionOf(pod)] = pod
		}
	}
	number := func(pod *corev1.Pod) int64 {
		n, _ := strconv.ParseInt(pod.Annotations[appsv1.RevisionAnnotation], 10, 64) // Other pods have none.
		return cmp.Or(n, j.Revisions[ownerName(pod)])
	}
	return slices.MaxFunc(j.Pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(number(a), number(b)), first[j.revisionOf(a)].CreationTimestamp.Compare(first[j.revisionOf(b)].CreationTimestamp.Time))
	})
}

// supersededByKnative covers Knative, which gives each revision a Deployment and an HPA of its own.
func (j *judge) supersededByKnative() bool {
	const configuration, generation = "serving.knative.dev/configuration", "serving.knative.dev/configurationGeneration"
	if j.Workload == nil || j.Workload.GetLabels()[configuration] == "" {
		return false
	}
	own := j.Workload.GetLabels()
	ownGeneration, _ := strconv.Atoi(own[generation])
	for _, sibling := range j.Siblings {
		other := sibling.GetLabels()
		if n, _ := strconv.Atoi(other[generation]); other[configuration] == own[configuration] && n > ownGeneration {
			return true
		}
	}
	return false
}
