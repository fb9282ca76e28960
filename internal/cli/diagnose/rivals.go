package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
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
			finding.Commands = []string{j.showLabels()}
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
	if a.Workload.GetUID() == b.Workload.GetUID() {
		return a.component() == b.component() || a.component() == "" || b.component() == ""
	}
	contains := func(outer, inner *Facts) bool {
		isMember := inner.Group() == nil && outer.holds(inner)
		return isMember || among(inner.Controllers, outer.Workload.GetUID())
	}
	return contains(a, b) || contains(b, a)
}

// holds reports whether f's target is a ScaleGroup that has the other's target or workload as a member.
func (f *Facts) holds(other *Facts) bool {
	return slices.ContainsFunc(LocalMembers(f.Group()), func(ref scalebridgev1.TargetReference) bool {
		return Names(ref, other.Target) || Names(ref, other.Workload)
	})
}
