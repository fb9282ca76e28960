package diagnose

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const scaleDownLink = "scaleDown"

// UnsafeTarget is a ScaleTarget that allows a decrease which its profile denies.
type UnsafeTarget struct {
	*scalebridgev1.ScaleTarget
	// Groups are the ScaleGroups that write its count.
	Groups []string
}

// JudgeScaleDowns adds a last link to the reports that lead to an unsafe ScaleTarget, broken or not, since
// to mend one would let the decrease through. One that none leads to gets a report of its own, if it is wanted.
func JudgeScaleDowns(reports []Report, targets []UnsafeTarget, wanted func(types.UID) bool) []Report {
	for _, target := range targets {
		named := false
		for i := range reports {
			if target.isBehind(&reports[i]) {
				target.addTo(&reports[i])
				named = true
			}
		}
		if !named && wanted(target.UID) {
			ref := target.Spec.TargetRef
			report := Report{
				Namespace: target.Namespace, Kind: subject.ScaleTarget.Kind, Name: target.Name,
				Target: ref.Kind + "/" + ref.Name, Replicas: target.Status.DesiredReplicas,
			}
			target.addTo(&report)
			reports = append(reports, report)
		}
	}
	return reports
}

func (t UnsafeTarget) isBehind(report *Report) bool {
	if report.Namespace != t.Namespace {
		return false
	}
	return report.Target == subject.ScaleTarget.Kind+"/"+t.Name ||
		slices.ContainsFunc(t.Groups, func(group string) bool { return report.Target == subject.ScaleGroup.Kind+"/"+group })
}

func (t UnsafeTarget) addTo(report *Report) {
	if n := len(report.Links); n == 0 || report.Links[n-1].Name != scaleDownLink {
		report.Links = append(report.Links, Link{Name: scaleDownLink, Status: Warning})
	}
	link := &report.Links[len(report.Links)-1]
	link.Findings, report.Status = append(link.Findings, t.finding()), worse(report.Status, Warning)
}

// finding does not ask who wrote the Allow: an export or a copied manifest states what was only a default.
func (t UnsafeTarget) finding() Finding {
	what := t.Spec.TargetRef.Kind + " " + t.Spec.TargetRef.Name
	if t.Spec.Component != "" {
		what = t.Spec.Component + " in " + what
	}
	return Finding{
		Code:     "UnsafeScaleDown",
		Cause:    fmt.Sprintf("ScaleTarget %s has scaleDown: Allow, but its profile %s says Deny, because a decrease of %s can lose or hide data", t.Name, t.Spec.Profile, what),
		Remedy:   "set it to Deny, here and in your manifests; or, if you know that a decrease is safe, say so with spec.mapping.scaleDown: Allow",
		Commands: []string{kubectlIn(t.Namespace, "patch", kubectlName(subject.ScaleTarget.GroupKind(), t.Name), "--type=merge", "-p", `{"spec":{"scaleDown":"Deny"}}`)},
	}
}
