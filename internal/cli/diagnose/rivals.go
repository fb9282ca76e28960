package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// sharedPods advises to delete an HPA only where another goes on scaling the same workload, and nothing would make it again.
func (j *judge) sharedPods() Finding {
	finding := Finding{
		Code:  "SharedPods",
		Cause: fmt.Sprintf("%s and hpa/%s select the same pods, and the controller stops each of them (AmbiguousSelector)", j.hpaName(), strings.Join(j.Rivals, ", hpa/")),
	}
	all := []*Facts{j.Facts}
	for _, name := range j.Rivals {
		rival := j.neighbour(name)
		if rival == nil || !sameWorkload(j.Facts, rival) {
			finding.Remedy = "they scale different workloads, so give each one's pods a label of its own, and select by it"
			finding.Commands = []string{j.kubectl("get", "pods", "-l", j.Scale.Status.Selector, "--show-labels")}
			return finding
		}
		all = append(all, rival)
	}
	owned := func(f *Facts) int { return min(len(f.HPA.OwnerReferences), 1) }
	// The one with the most pods and the widest bounds takes the least away when it starts.
	slices.SortFunc(all, func(a, b *Facts) int {
		return cmp.Or(owned(b)-owned(a), len(b.Pods)-len(a.Pods), cmp.Compare(b.HPA.Spec.MaxReplicas, a.HPA.Spec.MaxReplicas), cmp.Compare(a.HPA.Name, b.HPA.Name))
	})
	kept, names := all[0], []string{}
	for _, other := range all[1:] {
		names = append(names, "hpa/"+other.HPA.Name)
	}
	switch {
	case owned(all[1]) > 0:
		finding.Remedy = "controllers make more than one of them, and would again; switch autoscaling off in all their owners but one"
		finding.Commands = []string{j.kubectl(slices.Concat([]string{"describe", "hpa/" + kept.HPA.Name}, names)...)}
		for _, f := range all {
			if owner := metav1.GetControllerOf(f.HPA); owner != nil {
				finding.Cause += fmt.Sprintf("; %s %s owns hpa/%s", owner.Kind, owner.Name, f.HPA.Name)
			}
		}
	case kept.Scale != nil && kept.Scale.Spec.Replicas > kept.HPA.Spec.MaxReplicas:
		finding.Remedy = fmt.Sprintf("keep hpa/%s alone, but first raise its maximum at its source: it would take the count from %d to %d",
			kept.HPA.Name, kept.Scale.Spec.Replicas, kept.HPA.Spec.MaxReplicas)
		finding.Commands = []string{j.kubectl("describe", "hpa/"+kept.HPA.Name)}
	default:
		finding.Remedy = fmt.Sprintf("keep hpa/%s alone, and give it whatever metrics it lacks first", kept.HPA.Name)
		finding.Commands = []string{j.kubectl(append([]string{"delete"}, names...)...)}
	}
	return finding
}

// sameWorkload is also true of a workload and its owner, and of a group and whatever has some of its pods.
func sameWorkload(a, b *Facts) bool {
	if a.Workload == nil || b.Workload == nil {
		return false
	}
	x, y := cmp.Or(a.Bridged, &Bridged{}), cmp.Or(b.Bridged, &Bridged{})
	if a.Workload.GetUID() == b.Workload.GetUID() {
		return x.Component == y.Component || x.Component == "" || y.Component == ""
	}
	return (x.Group == nil) != (y.Group == nil) && (a.holds(b) || b.holds(a)) || among(a.Controllers, b.Workload.GetUID()) || among(b.Controllers, a.Workload.GetUID())
}

// holds reports whether f's target is a ScaleGroup that has the other's target or workload as a member.
func (f *Facts) holds(other *Facts) bool {
	if f.Bridged == nil || f.Bridged.Group == nil {
		return false
	}
	for _, member := range f.Bridged.Group.Spec.Members {
		if member.Cluster == "" && (Names(member.TargetRef, other.Target) || Names(member.TargetRef, other.Workload)) {
			return true
		}
	}
	return false
}
