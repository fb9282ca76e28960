// Package rules says what ScaleHolds make of a count, and what their status is. It does no I/O.
package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

// Scaling is what a workload's HPAs mean for its holds.
type Scaling struct {
	// MaxReplicas is the highest that any of them allows, and Window the longest for which one delays a decrease.
	MaxReplicas int32
	Window      time.Duration
}

// ScalingOf takes the window of an HPA that names none.
func ScalingOf(hpas []*autoscalingv2.HorizontalPodAutoscaler, defaultWindow time.Duration) (s Scaling) {
	for _, hpa := range hpas {
		s = Scaling{max(s.MaxReplicas, hpa.Spec.MaxReplicas), max(s.Window, behavior.ScaleDownWindow(hpa, defaultWindow))}
	}
	return s
}

func hasBegun(spec *policyv1.ScaleHoldSpec, now time.Time) bool {
	return spec.From == nil || !now.Before(spec.From.Time)
}

// IsOver reports whether a hold's time has passed.
func IsOver(spec *policyv1.ScaleHoldSpec, now time.Time) bool {
	return spec.Until != nil && !now.Before(spec.Until.Time)
}

// limitsAt returns what a hold does at a time. It takes from the status only what the spec cannot
// tell, so a plain hold begins and ends on time whether or not any replica holds the Lease.
func limitsAt(hold *policyv1.ScaleHold, now time.Time) (policyv1.Limits, []policyv1.EndedLimits) {
	spec, status := &hold.Spec, &hold.Status
	switch {
	case IsOver(spec, now):
		return policyv1.Limits{}, withEnded(status.Ended, status.Limits, *spec.Until)
	case !hasBegun(spec, now):
		return policyv1.Limits{}, nil
	case spec.WhileMetricsMissingFor != nil:
		return status.Limits, status.Ended
	}
	limits := policyv1.Limits{MinReplicas: ptr.Deref(spec.MinReplicas, 0), Freeze: spec.Freeze}
	if spec.MinReplicasOf != nil {
		limits.MinReplicas = max(limits.MinReplicas, status.MinReplicas)
	}
	return limits, status.Ended
}

// includes reports whether a keeps a count from every decrease that b does.
func includes(a, b policyv1.Limits) bool {
	return a.MinReplicas >= b.MinReplicas && (a.Freeze != "" || b.Freeze == "")
}

// withEnded returns a list with limits at its end, and without the earlier ones that these outlast.
func withEnded(ended []policyv1.EndedLimits, limits policyv1.Limits, at metav1.Time) []policyv1.EndedLimits {
	if limits == (policyv1.Limits{}) {
		return ended
	}
	ended = slices.DeleteFunc(slices.Clone(ended), func(earlier policyv1.EndedLimits) bool { return includes(limits, earlier.Limits) })
	return append(ended, policyv1.EndedLimits{Limits: limits, Time: at})
}

// Verdict is what a workload's holds make of an autoscaler's write.
type Verdict struct {
	Replicas int32
	// Floor is the highest in effect, whether or not it has changed the count.
	Floor int32
	// By is the hold that has decided the count, if one has, and Why says how.
	By  *policyv1.ScaleHold
	Why string
}

// Judge binds a change from present to wanted.
func Judge(holds []*policyv1.ScaleHold, s Scaling, present, wanted int32, now time.Time) Verdict {
	v := Verdict{Replicas: wanted}
	for _, hold := range holds {
		limits, _ := limitsAt(hold, now)
		if limits.Freeze == policyv1.FreezeAll && v.Replicas != present || limits.Freeze != "" && v.Replicas < present {
			v = Verdict{Replicas: present, By: hold, Why: Describe(policyv1.Limits{Freeze: limits.Freeze})}
		}
	}
	for _, hold := range holds {
		limits, ended := limitsAt(hold, now)
		for _, e := range ended {
			// Like a recommendation in the HPA's own window, this delays a decrease and raises nothing.
			kept := min(present, s.MaxReplicas)
			if e.Freeze == "" {
				kept = min(kept, e.MinReplicas)
			}
			if v.Replicas < kept && now.Before(e.Time.Add(s.Window)) {
				v.Replicas, v.By, v.Why = kept, hold, LetGo+", and the HPA's scale-down window lasts until "+formatTime(e.Time.Add(s.Window))
			}
		}
		floor := min(limits.MinReplicas, s.MaxReplicas)
		if v.Floor = max(v.Floor, floor); v.Replicas < floor {
			v.Replicas, v.By, v.Why = floor, hold, Describe(policyv1.Limits{MinReplicas: floor})
		}
	}
	return v
}

// Describe reads like "keeps at least 12 and freezes decreases".
func Describe(limits policyv1.Limits) string {
	var parts []string
	if limits.MinReplicas > 0 {
		parts = append(parts, fmt.Sprint("keeps at least ", limits.MinReplicas))
	}
	switch limits.Freeze {
	case policyv1.FreezeDecreases:
		parts = append(parts, "freezes decreases")
	case policyv1.FreezeAll:
		parts = append(parts, "freezes the count")
	}
	return strings.Join(parts, " and ")
}

// Say puts what a hold does between its name and its reason.
func Say(hold *policyv1.ScaleHold, does string) string {
	sentence := "ScaleHold " + hold.Name + " " + does
	if hold.Spec.Reason != "" {
		sentence += fmt.Sprintf(" (%q)", hold.Spec.Reason)
	}
	return sentence
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
