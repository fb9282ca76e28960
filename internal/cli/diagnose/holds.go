package diagnose

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	holdrules "scalebridge.dev/scalebridge/internal/hold/rules"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

const (
	// forgottenAfter is how long a hold with no end may last before someone should be asked about it.
	forgottenAfter = 24 * time.Hour
	// unseenAfter is ample for a server to write a hold's first status, also if the Lease has to pass first.
	unseenAfter = time.Minute
)

// holds is a link only where the HPA has one that has not ended.
func (j *judge) holds() {
	if len(j.Holds) == 0 {
		return
	}
	j.begin("holds")
	for _, hold := range j.Holds {
		j.fact("%s", DescribeHold(hold))
		if why := j.whyNotInForce(hold); why != "" {
			j.find(Warning, Finding{
				Code:     "HoldNotInForce",
				Cause:    fmt.Sprintf("ScaleHold %s is not in force: %s", hold.Name, why),
				Remedy:   "mend that, or raise the HPA's minReplicas meanwhile",
				Commands: []string{j.kubectl("describe", "scalehold/"+hold.Name)},
			})
		} else if since, forgotten := j.forgotten(hold); forgotten {
			j.find(Warning, Finding{
				Code:   "HoldForgotten",
				Cause:  fmt.Sprintf("ScaleHold %s began %s, and has no end", hold.Name, j.ago(since)),
				Remedy: "give it one, in Git too if it is there; this ends it now, and the count then falls as the HPA's scale-down window and policies allow",
				Commands: []string{j.kubectl("patch", "scalehold/"+hold.Name, "--type=merge", "-p",
					encode(map[string]any{"spec": map[string]any{"until": metav1.NewTime(j.Evidence.Time)}}))},
			})
		}
	}
}

// DescribeHold reads like `ScaleHold sale keeps at least 12, until 2030-01-02T06:00:00Z ("winter sale")`.
func DescribeHold(hold *policyv1.ScaleHold) string {
	condition := holdrules.ConditionOf(hold)
	does := condition.Message
	switch {
	case condition.Reason == "":
		does = "has no status yet"
	case condition.Status != metav1.ConditionTrue:
		does = fmt.Sprintf("is not active (%s): %s", condition.Reason, does)
	case hold.Spec.Until != nil:
		does += ", until " + hold.Spec.Until.UTC().Format(time.RFC3339)
	}
	if hold.Spec.TargetRef == nil {
		does = "is on the whole namespace, and " + does
	}
	return holdrules.Say(hold, does)
}

// whyNotInForce does not trust a status while no server is there to write it.
func (j *judge) whyNotInForce(hold *policyv1.ScaleHold) string {
	_, installed := j.Cluster.home()
	switch hooks, condition := j.Cluster.Webhooks, holdrules.ConditionOf(hold); {
	case holdrules.IsOver(&hold.Spec, j.Evidence.Time):
		return ""
	case !installed && hooks.Err == nil:
		return "Scalebridge is not installed"
	case hooks.Outage != "":
		return "the Scalebridge server does not answer: " + hooks.Outage
	case holdrules.IsFailing(hold):
		return condition.Message
	case len(hold.Status.Conditions) == 0 && j.Evidence.Time.Sub(hold.CreationTimestamp.Time) > unseenAfter:
		return "no Scalebridge server has seen it"
	}
	return ""
}

// forgotten leaves out the holds that end by themselves, and so are meant to stay.
func (j *judge) forgotten(hold *policyv1.ScaleHold) (since metav1.Time, forgotten bool) {
	spec := &hold.Spec
	if since = hold.CreationTimestamp; spec.From != nil {
		since = *spec.From
	}
	if active := holdrules.ConditionOf(hold).LastTransitionTime; !active.IsZero() && active.Before(&since) && holdrules.IsActive(hold) {
		since = active
	}
	standing := spec.WhileMetricsMissingFor != nil || spec.MinReplicas == nil && spec.Freeze == ""
	return since, spec.Until == nil && !standing && j.Evidence.Time.Sub(since.Time) > forgottenAfter
}

// holdProtection is unasked unless a hold is active, or should be. It works only if all of those do.
func (j *judge) holdProtection() (Protection, error) {
	var does []string
	works := true
	for _, hold := range j.Holds {
		if j.whyNotInForce(hold) != "" {
			works, does = false, append(does, hold.Name+" is not in force")
		} else if holdrules.IsActive(hold) {
			does = append(does, hold.Name+" "+holdrules.Describe(hold.Status.Limits))
		}
	}
	if len(does) == 0 {
		return Protection{Works: new(false), Reason: noHold}, nil
	}
	return Protection{Works: &works, Reason: strings.Join(does, "; ")}, nil
}
