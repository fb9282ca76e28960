package diagnose

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

var (
	// likelyRevisionLabel matches the keys by which an operator that is not known may mark its revisions.
	likelyRevisionLabel = regexp.MustCompile(`(?i)hash|rev|version|generation|build|release|track`)
	// fleetingLabel matches the keys whose value may be another in a workload's next pod.
	fleetingLabel = regexp.MustCompile(`(?i)hash|rev|version|generation|build|index|pod-name|uid|^deployment$`)
)

// OwnerOf returns an object's controller or, since some operators name none, its first owner.
func OwnerOf(object metav1.Object) *metav1.OwnerReference {
	if owners := object.GetOwnerReferences(); len(owners) > 0 && metav1.GetControllerOf(object) == nil {
		return &owners[0]
	}
	return metav1.GetControllerOf(object)
}

// belonging tells a pod of the workload from one of another owner, which it names. If the owners do not tell, it is neither.
func (j *judge) belonging(pod *corev1.Pod) (own bool, otherOwner string) {
	if j.Group() != nil {
		local := slices.DeleteFunc(slices.Clone(j.workload.Members), func(m subject.Member) bool { return m.Selector == nil })
		own = slices.ContainsFunc(local, func(m subject.Member) bool { return m.Selector.Matches(labels.Set(pod.Labels)) })
		if own || len(local)+len(j.remoteMembers()) < len(j.Bridged.Group.Spec.Members) {
			return own, ""
		}
		return false, "no member"
	}
	owner, otherOwner := OwnerOf(pod), "no controller"
	// Owners can form a cycle.
	for range len(j.Owners) + 1 {
		switch {
		case j.Workload == nil:
			return false, ""
		case owner == nil:
			return false, otherOwner
		case owner.UID == j.Workload.GetUID():
			return true, ""
		}
		object, isSet := j.Owners[owner.UID], isReplicaSet(owner)
		otherOwner = owner.Kind + " " + owner.Name
		switch {
		// Nothing but a ReplicaSet stands between a built-in workload and its pods.
		case object == nil && !isSet && j.Workload.GroupVersionKind().Group == "apps":
			return false, otherOwner
		// A ReplicaSet that nothing owns may be about to be adopted.
		case object == nil, isSet && OwnerOf(object) == nil:
			return false, ""
		}
		owner = OwnerOf(object)
	}
	return false, ""
}

func isReplicaSet(owner *metav1.OwnerReference) bool {
	return owner != nil && (owner.Kind == "ReplicaSet" || owner.Kind == "ReplicationController")
}

// selection finds a selector that matches more than one pod for each replica, with no rollout to
// account for that. It returns the pods that may be the workload's.
func (j *judge) selection() []*corev1.Pod {
	var own, foreign []*corev1.Pod
	otherOwners := sets.New[string]()
	for _, pod := range j.Pods {
		// The HPA takes a pod that has succeeded for one whose sample is missing.
		switch isOwn, otherOwner := j.belonging(pod); {
		case isOwn:
			own = append(own, pod)
		case otherOwner != "" && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed:
			foreign = append(foreign, pod)
			otherOwners.Insert(otherOwner)
		}
	}
	// Without a pod of its own, the workload's controller is one that does not say what it owns.
	if len(own) == 0 || j.workload.PodsPerReplica > 1 {
		foreign = nil
	}
	switch {
	case !slices.ContainsFunc(j.HPA.Spec.Metrics, pods.CountedFor):
	case len(foreign) > 0:
		j.miscounted = true
		j.find(Warning, j.narrowingRemedy(Finding{
			Code:  "ForeignPods",
			Cause: fmt.Sprintf("the selector also matches %s of %s, which the HPA measures and counts as this workload's", Plural(len(foreign), "pod"), someOf(sets.List(otherOwners))),
		}, own, foreign))
	default:
		j.surplusPods()
	}
	return slices.DeleteFunc(slices.Clone(j.Pods), func(pod *corev1.Pod) bool { return slices.Contains(foreign, pod) })
}

// narrowingRemedy goes through a ScaleTarget, since a workload's own selector cannot be changed.
func (j *judge) narrowingRemedy(finding Finding, own, foreign []*corev1.Pod) Finding {
	switch selector := narrowed(j.Scale.Status.Selector, own, foreign); {
	case selector != "" && j.Bridged != nil && j.ref.Kind == "ScaleTarget":
		finding.Remedy, finding.Commands = "narrow the ScaleTarget's selector", []string{j.patchMapping(j.ref.Name, "selector", strconv.Quote(selector))}
	case selector != "" && j.adoptable():
		finding.Remedy = "put a ScaleTarget with a narrower selector in between"
		return j.adoptRemedy(finding, "--pod-selector", selector)
	default:
		finding.Remedy, finding.Commands = "give those pods labels outside the selector", []string{j.showLabels()}
	}
	return finding
}

// adoptable is false for an HPA that something renders, which would undo its adoption.
func (j *judge) adoptable() bool {
	return j.Bridged == nil && metav1.GetControllerOf(j.HPA) == nil && DeployedBy(j.HPA) == ""
}

func (j *judge) showLabels() string {
	return j.kubectl("get", "pods", "-l", j.Scale.Status.Selector, "--show-labels")
}

func (j *judge) patchMapping(scaleTarget, field, expression string) string {
	patch := encode(map[string]any{"spec": map[string]any{"mapping": map[string]string{field: expression}}})
	return j.kubectl("patch", "scaletarget.scalebridge.dev/"+scaleTarget, "--type=merge", "-p", patch)
}

// narrowed returns a selector that matches own and not foreign, or "" if no lasting label parts them.
func narrowed(selector string, own, foreign []*corev1.Pod) string {
	for _, pod := range foreign {
		if parsed, err := labels.Parse(selector); err == nil && !parsed.Matches(labels.Set(pod.Labels)) {
			continue
		}
		keys := slices.Concat(slices.Sorted(maps.Keys(pod.Labels)), slices.Sorted(maps.Keys(own[0].Labels)))
		i := slices.IndexFunc(keys, func(key string) bool {
			differs := func(other *corev1.Pod) bool { return other.Labels[key] != own[0].Labels[key] }
			return !fleetingLabel.MatchString(key) && differs(pod) && !slices.ContainsFunc(own, differs)
		})
		switch {
		case i < 0:
			return ""
		case pod.Labels[keys[i]] != "":
			selector += fmt.Sprintf(",%s notin (%s)", keys[i], pod.Labels[keys[i]])
		default:
			selector += fmt.Sprintf(",%s=%s", keys[i], own[0].Labels[keys[i]])
		}
	}
	return selector
}

// surplusPods examines an operator's workload. The kinds whose surge is known have one pod for each replica.
func (j *judge) surplusPods() {
	live := slices.DeleteFunc(slices.Clone(j.Pods), func(pod *corev1.Pod) bool { return !pods.Live(pod) })
	replicas := int(j.workload.Replicas)
	if _, known := surgeOf(j.Workload, 1); known || j.Workload == nil || j.Group() != nil || replicas == 0 || len(live) <= j.WantedPods() {
		return
	}
	lastScaled := j.lastScaled()
	justLowered := j.since(lastScaled) < settlingTime && lastCreated(live).Time.Before(lastScaled.Add(-clockRounding))
	if justLowered || int(j.HPA.Status.CurrentReplicas) > replicas {
		return
	}
	sorts := sets.New[string]()
	for _, pod := range live {
		marks := maps.Clone(pod.Labels)
		maps.DeleteFunc(marks, func(key, _ string) bool {
			return !likelyRevisionLabel.MatchString(key) && !slices.Contains(j.workload.RevisionLabels, key)
		})
		sorts.Insert(ownerName(pod) + labels.Set(marks).String())
	}
	// Two sorts of pods may be a rollout's two revisions, unless the Scale itself says that nothing is extra.
	each, noneExtra := len(live)/replicas, j.Bridged == nil && j.Scale.Status.Replicas == j.workload.Replicas
	sortPerReplica := sorts.Len() == replicas && replicas > 2
	switch noRollout := sorts.Len() == 1 || noneExtra || each > 2 || sortPerReplica; {
	case len(live)%replicas == 0 && j.workload.PodsPerReplica <= 1 && noRollout:
		j.miscounted = true
		j.find(Warning, j.podsPerReplicaRemedy(Finding{
			Code:  "SeveralPodsPerReplica",
			Cause: fmt.Sprintf("the selector matches %d pods for %s, and the HPA counts pods, so it asks for %d times too many", len(live), Plural(replicas, "replica"), each),
		}, each))
	case sorts.Len() == 1 && j.settled():
		j.miscounted = true
		j.find(Warning, Finding{
			Code: "ExtraPods", Cause: fmt.Sprintf("the selector matches %d pods for %s, with no rollout under way, and the HPA counts them all", len(live), Plural(replicas, "replica")),
			Remedy: "see which are no replicas, and leave them out with a ScaleTarget's selector", Commands: []string{j.showLabels()},
		})
	}
}

func (j *judge) podsPerReplicaRemedy(finding Finding, each int) Finding {
	finding.Remedy = fmt.Sprintf("if each replica has %d pods, say so in a ScaleTarget; its spec.unit Pods then lets the count fall too, with the HPA's bounds in pods", each)
	switch {
	case j.Bridged != nil:
		finding.Commands = []string{j.patchMapping(j.ref.Name, "podsPerReplica", strconv.Itoa(each))}
	case j.adoptable():
		finding = j.adoptRemedy(finding)
		finding.Commands = append(finding.Commands, j.patchMapping(j.HPA.Name, "podsPerReplica", strconv.Itoa(each)))
	default:
		finding.Commands = []string{j.showLabels()}
	}
	return finding
}
