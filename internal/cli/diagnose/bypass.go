package diagnose

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// recordDelay is how far apart an HPA and a ScaleTarget may date the same write.
	recordDelay = 30 * time.Second
)

// scaleTarget returns the HPA's target, if that is a ScaleTarget.
func (j *judge) scaleTarget() *scalebridgev1.ScaleTarget {
	target := &scalebridgev1.ScaleTarget{}
	if j.Bridged == nil || j.Target.GetKind() != "ScaleTarget" || runtime.DefaultUnstructuredConverter.FromUnstructured(j.Target.Object, target) != nil {
		return nil
	}
	return target
}

func (j *judge) setExternalChanges(target string, policy scalebridgev1.ExternalChangePolicy) string {
	return j.kubectl("patch", "scaletarget."+scalebridgev1.GroupName+"/"+target, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"externalChanges":%q}}`, policy))
}

// bypass tells of a ScaleTarget that the HPA does not go through, as when its chart has put the old reference back.
func (j *judge) bypass() {
	switch target := j.Bypassed; {
	case target == nil:
	case target.Spec.ExternalChanges != scalebridgev1.ExternalChangesRevert:
		j.fact("the HPA writes %s directly, so the bounds and the guard of ScaleTarget %s do not apply to it", j.workloadName(), target.Name)
	default:
		j.find(Broken, Finding{
			Code:     "ScaleTargetBypassed",
			Cause:    fmt.Sprintf("the HPA writes %s directly, and ScaleTarget %s undoes each such write, because its externalChanges is Revert", j.workloadName(), target.Name),
			Remedy:   fmt.Sprintf("let it accept them, and keep the count against applies with the label %s; or else point the HPA's manifest at the ScaleTarget", scalebridgev1.KeepCountLabel),
			Commands: []string{j.setExternalChanges(target.Name, scalebridgev1.ExternalChangesAccept)},
		})
	}
}

// undoneByBypassed reports whether a bypassed ScaleTarget reverts, or may still have at that time.
func (j *judge) undoneByBypassed(when metav1.Time) bool {
	if j.Bypassed == nil {
		return false
	}
	editedSince := slices.ContainsFunc(j.Bypassed.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && entry.Time != nil && !entry.Time.Before(&when)
	})
	return editedSince || j.Bypassed.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert
}

// wroteDirectly reports whether an external change was the HPA's own, from a time when it bypassed the
// ScaleTarget. A write that leaves no field manager may be on record under the name of whoever applies.
func (j *judge) wroteDirectly(change scalebridge.ScaleChange) bool {
	status := j.HPA.Status
	atLastScale := func(c scalebridge.ScaleChange) bool {
		return status.LastScaleTime != nil && status.LastScaleTime.Sub(c.Time.Time).Abs() <= recordDelay
	}
	wentThrough := slices.ContainsFunc(j.Bridged.History, func(c scalebridge.ScaleChange) bool {
		return c.Reason != scalebridge.ScaleReasonExternal && atLastScale(c)
	})
	isLastScale := !wentThrough && atLastScale(change) && change.To == status.DesiredReplicas
	return change.Reason == scalebridge.ScaleReasonExternal && (change.User == autoscalers.FieldManager || isLastScale)
}
