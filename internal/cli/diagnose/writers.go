package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// recent is how long an entry of a history counts as evidence, so that a mended fault stops being reported.
const recent = 24 * time.Hour

var autoscalerName = regexp.MustCompile(`(?i)autoscal|scaler|keda|\bhpa\b|kube-controller-manager`)

func (j *judge) writers() {
	j.begin("writers")
	j.lastWriter()
	j.bypass()
	if j.operated() {
		j.operator()
	} else {
		j.resets()
	}
	j.unlistedAutoscalers()
	j.unchecked()
	j.idleLabel()
	j.unknownValues()
}

func (j *judge) ago(when metav1.Time) string {
	return duration.HumanDuration(max(j.Evidence.Time.Sub(when.Time), 0)) + " ago"
}

func (j *judge) recentHistory() []scalebridge.ScaleChange {
	if j.Bridged == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(j.Bridged.History), func(c scalebridge.ScaleChange) bool { return j.Evidence.Time.Sub(c.Time.Time) > recent })
}

// countManagers returns the field managers of the workload's spec.replicas.
func (j *judge) countManagers() []metav1.ManagedFieldsEntry {
	if j.Workload == nil || j.component() != "" {
		return nil
	}
	return slices.DeleteFunc(j.Workload.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return !ownership.Owns(entry, "spec", "replicas")
	})
}

func (j *judge) lastWriter() {
	managers := j.countManagers()
	// A write that a hold has kept back is recorded too.
	last := slices.IndexFunc(ptr.Deref(j.Bridged, Bridged{}).History, func(c scalebridge.ScaleChange) bool { return c.From != c.To })
	switch {
	case last >= 0:
		change := j.Bridged.History[last]
		if j.wroteDirectly(change) {
			change.User = "the HPA controller"
		}
		j.fact("%s changed the count from %d to %d, %s (%s)", change.User, change.From, change.To, j.ago(change.Time), change.Reason)
	case j.Bridged == nil && j.setByHPA(managers) && j.wasHeld():
		j.fact("the HPA controller set the count") // The time in its status may be that of a write that was held.
	case j.Bridged == nil && j.setByHPA(managers):
		j.fact("the HPA controller set the count, %s", j.ago(*j.HPA.Status.LastScaleTime))
	case j.Bridged != nil || len(managers) == 0:
		j.fact("no change of the count is on record")
	default:
		j.fact("%s set the count", managers[0].Manager)
	}
}

// setByHPA goes by the HPA's status as well, since not every cluster's HPA controller has the usual name.
func (j *judge) setByHPA(managers []metav1.ManagedFieldsEntry) bool {
	status := j.HPA.Status
	mayBeLater := func(entry metav1.ManagedFieldsEntry) bool { return !entry.Time.Before(status.LastScaleTime) }
	ownsCount := len(managers) > 0 && managers[0].Manager == autoscalers.FieldManager
	wroteLast := status.DesiredReplicas == j.Scale.Spec.Replicas && !slices.ContainsFunc(managers, mayBeLater)
	return status.LastScaleTime != nil && (ownsCount || wroteLast)
}

// unlistedAutoscalers finds an autoscaler that the server takes for a person, and so neither guards nor clamps.
func (j *judge) unlistedAutoscalers() {
	settings := j.Cluster.Settings
	if j.Bridged == nil || settings == nil {
		return
	}
	for _, change := range j.recentHistory() {
		direct := slices.Contains([]scalebridge.ScaleReason{
			scalebridge.ScaleReasonExternal, scalebridge.ScaleReasonReverted, scalebridge.ScaleReasonReleased, scalebridge.ScaleReasonHeld,
		}, change.Reason)
		byAutoscaler := autoscalerName.MatchString(change.User) || j.isHPAsOwn(change)
		if direct || slices.Contains(settings.AutoscalerUsers, change.User) || !byAutoscaler {
			continue
		}
		// The chart joins the names with commas, and the flag reads that as CSV.
		users := append(slices.Clone(settings.AutoscalerUsers), change.User)
		for i, user := range users {
			if strings.ContainsAny(user, ",\"\n") {
				users[i] = `"` + strings.ReplaceAll(user, `"`, `""`) + `"`
			}
		}
		home, _ := j.Cluster.home()
		j.find(Warning, Finding{
			Code: "UnlistedAutoscaler",
			Cause: fmt.Sprintf("%s looks like an autoscaler but is not in the server's --autoscaler-users, so its writes are never guarded, and refused where they should be clamped",
				change.User),
			Remedy:   "add it to that flag, which is the chart's value autoscalerUsers",
			Commands: []string{helmUpgrade(home, "--set-json", "autoscalerUsers="+encode(users))},
		})
	}
}

// isHPAsOwn reports whether a change is the one that the HPA says it made last, whatever its user is called.
func (j *judge) isHPAsOwn(change scalebridge.ScaleChange) bool {
	status := j.HPA.Status
	return status.LastScaleTime != nil && status.DesiredReplicas == change.Requested && status.CurrentReplicas == change.From &&
		status.LastScaleTime.Sub(change.Time.Time).Abs() <= time.Second
}
