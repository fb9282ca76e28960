package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/cli/argocd"
	"scalebridge.dev/scalebridge/internal/cli/timeline"
	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	argoCD = "Argo CD"
	helm   = "Helm"
)

// deployTools are known by a part of their field manager's or user's name, or by a label or an annotation.
var deployTools = []struct {
	name           string
	writers, marks []string
}{
	{argoCD, []string{"argocd", "openshift-gitops"}, []string{argocd.TrackingAnnotation, argocd.InstanceLabel}},
	{"Flux", []string{"kustomize-controller", "helm-controller", "flux"}, []string{"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"}},
	{"Config Sync", []string{"configsync"}, []string{"configsync.gke.io/resource-id"}},
	{"Fleet", []string{"fleetagent", "fleet-agent"}, nil},
	{"kapp", []string{"kapp"}, []string{"kapp.k14s.io/app", "kapp.k14s.io/identity"}},
	{helm, []string{"helm"}, []string{"meta.helm.sh/release-name"}},
}

func toolCalled(writer string) string {
	for _, tool := range deployTools {
		for _, part := range tool.writers {
			if strings.Contains(strings.ToLower(writer), part) {
				return tool.name
			}
		}
	}
	return ""
}

// DeployedBy names the tool that keeps an object equal to a manifest, or returns "".
func DeployedBy(object metav1.Object) string {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	// Helm comes last, since other tools deploy through it.
	for _, tool := range deployTools {
		marked := slices.ContainsFunc(tool.marks, func(mark string) bool { return labels[mark] != "" || annotations[mark] != "" })
		if marked || slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return toolCalled(entry.Manager) == tool.name }) {
			return tool.name
		}
	}
	return ""
}

// deployedBy also knows an Application that leaves no mark of its own.
func (j *judge) deployedBy() string {
	if j.Application != nil {
		return argoCD
	}
	return DeployedBy(j.Workload)
}

// mayReset reports whether a write of the count under a field manager is a reset. It is not if a person or an
// autoscaler means the count, or if Argo CD only repeats the live one.
func (j *judge) mayReset(manager string) bool {
	if tool := toolCalled(manager); tool != "" {
		return !slices.Contains(traces.DefaultSetters, manager) && (tool != argoCD || !j.argoProtects())
	}
	isRival := scalerWriter.MatchString(manager) || j.Workload != nil && manager == j.rivalWriter()
	return manager != "" && manager != "unknown" && !isHarmless(manager) && !isRival
}

// resets finds a manifest that holds a count, which every sync or apply writes over the HPA's.
func (j *judge) resets() {
	label := j.keepCountLabel()
	if label.works() {
		j.keptWrites()
		return
	}
	tool, cause := j.findReset()
	if cause == "" {
		if j.argoProtects() {
			j.fact("Argo CD leaves the count alone, by the ignoreDifferences of Application %s and its RespectIgnoreDifferences", j.Application.Name)
		}
		return
	}
	finding := Finding{Code: "CountIsReset", Cause: cause}
	if tool == argoCD && j.Application != nil {
		// The label alone would leave the Application OutOfSync.
		finding = j.applicationRemedy(finding)
	}
	finding = j.labelRemedy(finding, label)
	finding.Remedy += "; or else take the count out of the manifest in Git"
	if tool == argoCD && j.Application == nil {
		finding.Remedy += ", or list it in the Application's ignoreDifferences, with the sync option RespectIgnoreDifferences=true"
	}
	switch {
	case j.Workload != nil && metav1.GetControllerOf(j.Workload) != nil:
		finding.Remedy += "; if it is the workload's owner that applies it, have that leave the count out"
	case j.scaleTarget() != nil && !j.Bridged.Reverts:
		finding.Remedy += "; until then, the ScaleTarget can put the HPA's count back"
		finding.Commands = append(finding.Commands, j.setExternalChanges(j.ref.Name, scalebridgev1.ExternalChangesRevert))
	case j.appliedCount() != nil && j.Workload.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != "":
		finding.Remedy += "; take it out of the last applied copy too, or the next apply resets it once more"
		finding.Commands = append(finding.Commands, j.kubectl("apply", "edit-last-applied", j.workloadName()))
	}
	j.find(Warning, finding)
}

func (j *judge) findReset() (tool, cause string) {
	for _, find := range []func() (string, string){j.resetInHistory, j.resetInManifest, j.resetInEvents, j.resetOnce} {
		if tool, cause = find(); cause != "" {
			break
		}
	}
	return tool, cause
}

func (j *judge) resetInHistory() (tool, cause string) {
	if j.Bridged == nil || j.Bridged.Reverts {
		return "", ""
	}
	type write struct {
		user string
		to   int32
	}
	seen := map[write]bool{}
	for _, change := range j.recentHistory() {
		if j.wroteDirectly(change) || toolCalled(change.User) != "" && !j.mayReset(change.User) {
			continue
		}
		external := change.Reason == scalebridge.ScaleReasonExternal
		// One change by a person is no pattern, but the same one twice is.
		repeated := external && seen[write{change.User, change.To}]
		byProgram := external && j.mayReset(change.User) && j.overrodeLately(change.Time)
		if tool := toolCalled(change.User); tool != "" || repeated || byProgram {
			return tool, fmt.Sprintf("%s resets the count, as GitOps does: from %d to %d, %s", withTool(change.User, tool), change.From, change.To, j.ago(change.Time))
		}
		seen[write{change.User, change.To}] = external
	}
	return "", ""
}

func (j *judge) resetInManifest() (tool, cause string) {
	if j.Workload == nil || j.Bridged != nil && (j.Bridged.Reverts || j.Bridged.Component != "") {
		return "", ""
	}
	applied := j.appliedCount()
	for _, entry := range j.countManagers() {
		tool, isApply := toolCalled(entry.Manager), entry.Operation == metav1.ManagedFieldsOperationApply
		// Whoever creates an object also comes to own its defaults. Only an apply shows that the
		// manifest has the count, or owning it again after the HPA has written it.
		retaken := j.HPA.Status.LastScaleTime != nil && entry.Time != nil && !entry.Time.Before(j.HPA.Status.LastScaleTime)
		switch {
		case entry.Subresource != "", tool != "" && !j.mayReset(entry.Manager):
		case retaken && (tool != "" || isApply || applied != nil && entry.Manager == "kubectl-client-side-apply"):
			return tool, fmt.Sprintf("%s has reset the count that the HPA set, as GitOps does with a manifest that has spec.replicas", withTool(entry.Manager, tool))
		case tool != "" && isApply:
			return tool, fmt.Sprintf("%s applies spec.replicas, so each GitOps sync resets the count", withTool(entry.Manager, tool))
		}
	}
	if tool := j.deployedBy(); tool != "" && applied != nil && !j.argoProtects() {
		return tool, fmt.Sprintf("%s applies a manifest with replicas: %d, so each GitOps sync resets the count", tool, *applied)
	}
	return "", ""
}

// resetInEvents finds an HPA that sets one count again and again, with no other in between. Its
// write wipes out who had reset the count, so this is all the trace that a plain workload has.
// Behind Scalebridge a clamped write looks the same, and the history knows better.
func (j *judge) resetInEvents() (tool, cause string) {
	if j.Bridged != nil || j.Workload == nil || len(j.Rescales) == 0 {
		return "", ""
	}
	// The HPA also repeats a write that Scalebridge holds, in place or before a release.
	if j.wasHeld() {
		return "", ""
	}
	sizeOf := func(event *corev1.Event) string {
		size, _, _ := strings.Cut(strings.TrimPrefix(event.Message, "New size: "), ";")
		return size
	}
	last := slices.MaxFunc(j.Rescales, func(a, b *corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	var times int32
	for _, event := range j.Rescales {
		interrupted := slices.ContainsFunc(j.Rescales, func(other *corev1.Event) bool {
			return sizeOf(other) != sizeOf(last) && !other.LastTimestamp.Before(&event.FirstTimestamp)
		})
		if sizeOf(event) == sizeOf(last) && !interrupted && !j.undoneByBypassed(event.FirstTimestamp) {
			times += event.Count
		}
	}
	// One reset may have been a person's, unless a tool is known to deploy the workload.
	if tool = j.deployedBy(); j.argoProtects() {
		tool = ""
	}
	if times < 2 || times == 2 && tool == "" || j.argoProtects() && !lastEdit(j.Application).Before(&last.LastTimestamp) {
		return "", ""
	}
	cause = fmt.Sprintf("the HPA has set %s replicas %d times in a row, last %s, so something resets the count, as GitOps does", sizeOf(last), times, j.ago(last.LastTimestamp))
	if tool != "" {
		cause += "; " + tool + " deploys the workload"
	}
	return tool, cause
}

// wasHeld reports whether the HPA may have reported a write that was not stored.
func (j *judge) wasHeld() bool {
	held := slices.ContainsFunc(j.Notices, timeline.Intervened)
	return held || j.lastNotice("ScaleGuarded", "ScaleClamped") != nil || j.guardLabel().works() && j.rolling()
}

// lastEdit returns when an Application's spec was last written.
func lastEdit(app *argocd.Application) *metav1.Time {
	last := app.CreationTimestamp
	for _, entry := range app.ManagedFields {
		if depth, _ := ownership.Depth(entry, "spec"); depth > 0 && last.Before(entry.Time) {
			last = *entry.Time
		}
	}
	return &last
}

func (j *judge) overrodeLately(when metav1.Time) bool {
	return j.since(when) <= rivalTime && !when.Before(&j.HPA.CreationTimestamp)
}

// resetOnce finds a single reset by any program, such as an operator that is not the workload's owner.
func (j *judge) resetOnce() (tool, cause string) {
	if notice := j.lastNotice("CountWouldBeKept"); notice != nil && j.keepCountLabel().value == scalebridgev1.LabelObserve && !j.argoProtects() {
		return "", fmt.Sprintf("a write reset the count, %s: %s", j.ago(notice.LastTimestamp), notice.Message)
	}
	if j.Bridged != nil || j.Workload == nil || j.HPA.Status.LastScaleTime == nil && len(j.Scalings) == 0 {
		return "", ""
	}
	past := j.Past()
	if j.rolling() {
		past.Events = slices.Concat(j.Rescales, j.Notices) // Without the ReplicaSets, one's share would pass for the count.
	}
	for _, e := range slices.Backward(timeline.Build(past)) {
		if e.Reason != timeline.ByManager || !j.mayReset(e.By) || !j.overrodeLately(e.Time) || j.undoneByBypassed(e.Time) {
			continue
		}
		// A first count overrides nothing. Whoever owns the count after the HPA has written it has taken it back.
		retaken := e.From == nil && j.HPA.Status.LastScaleTime != nil && !e.Time.Before(j.HPA.Status.LastScaleTime) && !j.wasHeld()
		if retaken || ptr.Deref(e.From, 0) > 0 {
			cause = fmt.Sprintf("%s has reset the HPA's count, %s", withTool(e.By, toolCalled(e.By)), j.ago(e.Time))
			if e.From != nil && e.To != nil {
				cause += fmt.Sprintf(", from %d to %d", *e.From, *e.To)
			}
			return toolCalled(e.By), cause + ", and is likely to at its next write"
		}
	}
	return "", ""
}

func withTool(writer, tool string) string {
	if tool == "" || tool == helm || tool == writer {
		return cmp.Or(tool, writer)
	}
	return fmt.Sprintf("%s (%s)", tool, writer)
}
