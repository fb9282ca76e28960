package diagnose

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// manifestCopy returns the annotation in which a tool keeps the manifest that it last applied, and the count in that.
func (j *judge) manifestCopy() (annotation string, replicas *int32) {
	if j.Workload == nil {
		return "", nil
	}
	for _, key := range traces.ManifestCopies {
		var applied struct {
			Spec struct {
				Replicas *int32 `json:"replicas"`
			} `json:"spec"`
		}
		if json.Unmarshal([]byte(j.Workload.GetAnnotations()[key]), &applied) == nil {
			return key, applied.Spec.Replicas
		}
	}
	return "", nil
}

func (j *judge) appliedCount() *int32 {
	_, replicas := j.manifestCopy()
	return replicas
}

// lastKept returns the server's record of the last write that it kept from the HPA's count, or nil.
func (f *Facts) lastKept() (path string, last *traces.Record) {
	if f.Workload == nil {
		return "", nil
	}
	records := traces.RecordsOf(f.Workload)
	for _, key := range slices.Sorted(maps.Keys(records)) {
		// The path of a component's count has its name, as a field or in a filter.
		ofAnother := f.component() != "" && !slices.Contains(pathSeparator.Split(key, -1), f.component())
		if r := records[key]; !ofAnother && (last == nil || last.Time.Before(&r.Time)) {
			path, last = key, &r
		}
	}
	return path, last
}

var pathSeparator = regexp.MustCompile(`[^\w-]+`)

func isApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// appliesReset reports whether the next apply would set the count if nothing kept it. It is nil if no trace tells.
func (j *judge) appliesReset() *bool {
	annotation, applied := j.manifestCopy()
	entries := j.Workload.GetManagedFields()
	// Both kinds of apply leave a copy of their fields, but a write of the count takes it out of the server's.
	onRecord := annotation != "" && DeployedBy(j.Workload) != helm
	if slices.ContainsFunc(entries, isApply) {
		onRecord = !slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "scale" }) &&
			len(j.countManagers()) == 0 && j.HPA.Status.LastScaleTime == nil
	}
	plain := j.Bridged == nil && j.Workload.GroupVersionKind().Group == "apps"
	_, kept := j.lastKept()
	switch _, evidence := j.findReset(); {
	case evidence == "" && j.argoProtects():
		return new(false)
	case evidence != "", applied != nil && j.component() == "", slices.ContainsFunc(j.countManagers(), isApply):
		return new(true)
	case onRecord && plain:
		return new(false)
	case kept != nil && (kept.Dropped || kept.Until == traces.WhenHPAGoes):
		return new(!kept.Dropped)
	}
	return nil
}

// ResetOnceGone says what the next apply will do to a count that Scalebridge keeps today, or returns "" if it will do nothing.
func ResetOnceGone(facts *Facts) string {
	j := walk(facts)
	label := j.keepCountLabel()
	labelled := label.asked() && label.value == scalebridgev1.LabelEnabled
	if j.Workload == nil || j.Scale == nil || !labelled && !j.reverted() {
		return ""
	}
	now := fmt.Sprintf("%s in %s has %s", j.workloadName(), j.HPA.Namespace, Plural(j.Scale.Spec.Replicas, "replica"))
	if j.component() != "" {
		now += " of " + j.component()
	}
	path, kept := j.lastKept()
	switch resets, applied := j.appliesReset(), j.appliedCount(); {
	case resets == nil:
		return now + "; the cluster has no record of whether its manifest has a count"
	case !*resets:
		return ""
	case applied != nil && j.component() == "":
		return fmt.Sprintf("%s, and its manifest has %d", now, *applied)
	case kept != nil:
		return fmt.Sprintf("%s, and %s", now, kept.Wish(path))
	default:
		return now + ", and its manifest has a count"
	}
}

// reverted reports whether a ScaleTarget undoes other writes to the count, with or without the HPA's going through it.
func (j *judge) reverted() bool {
	if j.Bypassed != nil {
		return j.Bypassed.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert
	}
	return j.Bridged != nil && j.Bridged.Reverts
}
