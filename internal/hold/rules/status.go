package rules

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

// Facts are what the cluster says of a hold's target. For a whole namespace there is no count.
type Facts struct {
	Now time.Time
	// HPAs are those that bind it.
	HPAs []*autoscalingv2.HorizontalPodAutoscaler
	Scaling
	Target, Followed Count
	// ReadySince is since when some pod has been ready. It is zero if none is.
	ReadySince time.Time
	// Unsent is set if the HPAs' writes do not reach the server.
	Unsent bool
	// Ceiling is the count at which the target's own bounds have stopped a raise, if they have.
	Ceiling int32
	// RaiseErr is why the count is not being raised.
	RaiseErr error
}

// Count is what is known of a workload's count.
type Count struct {
	// Known is set if Replicas comes from the Scale or, failing that, from an HPA.
	Known    bool
	Replicas int32
	// Err is why the Scale could not be read, and Missing is set if that is because there is none.
	Err     error
	Missing bool
}

// outcome is the limits of a hold, and the condition Active that explains them.
type outcome struct {
	limits          policyv1.Limits
	reason, message string
	// changes is when this may change by time alone. It is zero for never.
	changes time.Time
}

// IsActive reports whether a hold is in force, as far as its status tells.
func IsActive(hold *policyv1.ScaleHold) bool {
	return meta.IsStatusConditionTrue(hold.Status.Conditions, policyv1.ConditionActive)
}

// ConditionOf returns a hold's condition Active, or the zero value until the server has seen its present spec.
func ConditionOf(hold *policyv1.ScaleHold) metav1.Condition {
	if hold.Status.ObservedGeneration != hold.Generation {
		return metav1.Condition{}
	}
	return ptr.Deref(meta.FindStatusCondition(hold.Status.Conditions, policyv1.ConditionActive), metav1.Condition{})
}

// IsFailing reports whether a hold cannot do what it says.
func IsFailing(hold *policyv1.ScaleHold) bool {
	return slices.Contains([]string{
		policyv1.ReasonNoAutoscaler, policyv1.ReasonTargetNotFound, policyv1.ReasonFollowedNotFound,
		policyv1.ReasonForbidden, policyv1.ReasonScaleFailed, policyv1.ReasonNoWebhook,
	}, ConditionOf(hold).Reason)
}

// HasLimits reports whether a hold's status has a floor or a freeze in effect.
func HasLimits(hold *policyv1.ScaleHold) bool { return hold.Status.Limits != policyv1.Limits{} }

// IsSpent reports whether a hold will do nothing more, unless it is edited.
func IsSpent(hold *policyv1.ScaleHold) bool {
	return ConditionOf(hold).Reason == policyv1.ReasonEnded && len(hold.Status.Ended) == 0
}

// StatusOf returns the status that a hold should have, and when that may change by time alone.
func StatusOf(hold *policyv1.ScaleHold, f Facts) (status policyv1.ScaleHoldStatus, changes time.Time) {
	o, old := outcomeOf(hold, f), &hold.Status
	status = policyv1.ScaleHoldStatus{ObservedGeneration: hold.Generation, Conditions: slices.Clone(old.Conditions), Limits: o.limits, Ended: old.Ended}
	switch {
	case IsOver(&hold.Spec, f.Now):
		_, status.Ended = limitsAt(hold, f.Now)
	case old.ObservedGeneration != hold.Generation:
		// What a person changes takes effect at once.
		status.Ended = nil
	case !includes(o.limits, old.Limits):
		status.Ended = withEnded(old.Ended, old.Limits, metav1.NewTime(f.Now).Rfc3339Copy())
	}
	status.Ended = slices.DeleteFunc(slices.Clone(status.Ended), func(e policyv1.EndedLimits) bool { return !f.Now.Before(e.Time.Add(f.Window)) })
	if changes = o.changes; len(status.Ended) > 0 {
		changes = earliest(changes, status.Ended[0].Time.Add(f.Window))
		o.message += "; the HPA's scale-down window delays a decrease until " + formatTime(status.Ended[len(status.Ended)-1].Time.Add(f.Window))
	}
	if until := hold.Spec.Until; until != nil && f.Now.Before(until.Time) {
		changes = earliest(changes, until.Time)
	}

	active := metav1.ConditionFalse
	if o.reason == policyv1.ReasonHolding || o.reason == policyv1.ReasonLimited {
		active = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: policyv1.ConditionActive, Status: active, Reason: o.reason, Message: o.message,
		ObservedGeneration: hold.Generation, LastTransitionTime: metav1.NewTime(f.Now),
	})
	return status, changes
}

// FloorOf returns the floor that a hold should have in effect.
func FloorOf(hold *policyv1.ScaleHold, f Facts) int32 { return outcomeOf(hold, f).limits.MinReplicas }

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func idle(reason, format string, args ...any) outcome {
	return outcome{reason: reason, message: fmt.Sprintf(format, args...)}
}

func outcomeOf(hold *policyv1.ScaleHold, f Facts) outcome {
	spec, ref := &hold.Spec, hold.Spec.TargetRef
	switch {
	case IsOver(spec, f.Now):
		return idle(policyv1.ReasonEnded, "ended at %s", formatTime(spec.Until.Time))
	case !hasBegun(spec, f.Now):
		return outcome{reason: policyv1.ReasonNotStarted, message: "begins at " + formatTime(spec.From.Time), changes: spec.From.Time}
	case ref == nil && len(f.HPAs) == 0:
		return idle(policyv1.ReasonNoAutoscaler, "the namespace has no HorizontalPodAutoscaler")
	case ref == nil:
		return inEffect(hold, f, policyv1.Limits{Freeze: spec.Freeze})
	case f.Target.Missing:
		return idle(policyv1.ReasonTargetNotFound, "spec.targetRef names %s %s: %v", ref.Kind, ref.Name, f.Target.Err)
	case len(f.HPAs) == 0:
		return idle(policyv1.ReasonNoAutoscaler,
			"no HorizontalPodAutoscaler targets %s %s, or KEDA has paused it; spec.targetRef must be the autoscaler's scaleTargetRef", ref.Kind, ref.Name)
	case !f.Target.Known:
		return unreadable(hold, "spec.targetRef", f.Target.Err)
	case f.Target.Replicas == 0 && !slices.ContainsFunc(f.HPAs, autoscalers.Wakes):
		return idle(policyv1.ReasonTargetStopped, "the count of %s %s is 0, and only someone who sets another starts it again", ref.Kind, ref.Name)
	}
	if spec.WhileMetricsMissingFor != nil {
		if o, waits := awaitsMissingMetrics(hold, f); waits {
			return o
		}
	}

	limits := policyv1.Limits{MinReplicas: ptr.Deref(spec.MinReplicas, 0), Freeze: spec.Freeze}
	switch of := spec.MinReplicasOf; {
	case of == nil:
	case f.Followed.Missing:
		o := idle(policyv1.ReasonFollowedNotFound, "spec.minReplicasOf names %s %s: %v", of.Kind, of.Name, f.Followed.Err)
		o.limits = inEffect(hold, f, limits).limits
		return o
	case !f.Followed.Known:
		return unreadable(hold, "spec.minReplicasOf", f.Followed.Err)
	default:
		limits.MinReplicas = max(limits.MinReplicas, percentOf(f.Followed.Replicas, ptr.Deref(of.Percent, 100)))
		if limits == (policyv1.Limits{}) {
			return idle(policyv1.ReasonFollowedStopped, "the count of %s %s is 0, so there is no floor", of.Kind, of.Name)
		}
	}
	return inEffect(hold, f, limits)
}

func percentOf(replicas, percent int32) int32 {
	return int32(min((int64(replicas)*int64(percent)+99)/100, math.MaxInt32))
}

// unreadable leaves the limits as they were, since a count that is not known is not 0.
func unreadable(hold *policyv1.ScaleHold, field string, err error) outcome {
	return outcome{limits: hold.Status.Limits, reason: reasonOf(err), message: fmt.Sprintf("cannot read the Scale of %s: %v", field, err)}
}

func reasonOf(err error) string {
	if apierrors.IsForbidden(err) {
		return policyv1.ReasonForbidden
	}
	return policyv1.ReasonScaleFailed
}

// awaitsMissingMetrics says why a hold with whileMetricsMissingFor is not active, if it is not.
func awaitsMissingMetrics(hold *policyv1.ScaleHold, f Facts) (o outcome, waits bool) {
	// The condition's time is that of the workload's last sleep, if it has had no metrics since it woke.
	since := f.ReadySince
	for _, hpa := range f.HPAs {
		blindSince, blind := autoscalers.LacksMetrics(hpa)
		if !blind {
			return idle(policyv1.ReasonNotTriggered, "the HPA does not lack metrics"), true
		}
		if blindSince.After(since) {
			since = blindSince
		}
	}
	switch due := since.Add(hold.Spec.WhileMetricsMissingFor.Duration); {
	case HasLimits(hold):
		// It has fired, and only metrics end it.
	case f.Target.Err != nil:
		return unreadable(hold, "spec.targetRef", f.Target.Err), true
	case f.ReadySince.IsZero():
		return idle(policyv1.ReasonNotTriggered, "the HPA has no metrics, but no pod is ready to give any"), true
	case f.Now.Before(due):
		return outcome{reason: policyv1.ReasonNotTriggered, message: "the HPA has no metrics; the hold begins at " + formatTime(due), changes: due}, true
	}
	return outcome{}, false
}

// inEffect fits the limits of a hold that applies, and says whether they hold.
func inEffect(hold *policyv1.ScaleHold, f Facts, limits policyv1.Limits) outcome {
	o, bound := outcome{limits: limits, reason: policyv1.ReasonHolding}, ""
	if limits.MinReplicas > f.MaxReplicas {
		o.limits.MinReplicas, bound = f.MaxReplicas, "the HPA's maxReplicas"
	}
	if f.Ceiling > 0 && o.limits.MinReplicas > f.Ceiling {
		o.limits.MinReplicas, bound = f.Ceiling, "the target's own bounds, such as its maxReplicas"
	}
	if o.message = Describe(o.limits); bound != "" {
		o.reason = policyv1.ReasonLimited
		o.message += fmt.Sprintf("; the floor of %d stops at %s", limits.MinReplicas, bound)
	}

	switch err := errors.Join(f.Target.Err, f.RaiseErr); {
	case f.Unsent:
		return outcome{limits: hold.Status.Limits, reason: policyv1.ReasonNoWebhook, message: "the HPA's writes are not sent to the server, so nothing is held. " +
			"The chart's webhook.enabled must be true. With api.enabled=false and tls.existingSecret, also label the namespace scalebridge.dev/guard=observe"}
	case err != nil && f.Target.Replicas < o.limits.MinReplicas:
		o.reason, o.message = reasonOf(err), fmt.Sprintf("cannot raise the count to %d, so that waits for the HPA's next write: %v", o.limits.MinReplicas, err)
	case apierrors.IsForbidden(f.Target.Err) && o.limits.MinReplicas > 0:
		o.message += "; should the count fall, a raise will wait for the HPA's next write: " + f.Target.Err.Error()
	}
	return o
}
