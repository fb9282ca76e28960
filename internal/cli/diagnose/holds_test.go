package diagnose

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

func TestAHoldThatFailsHidesNoOther(t *testing.T) {
	hold := func(name string, status metav1.ConditionStatus, reason string, floor int32) *policyv1.ScaleHold {
		return &policyv1.ScaleHold{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: policyv1.ScaleHoldStatus{
			Limits:     policyv1.Limits{MinReplicas: floor},
			Conditions: []metav1.Condition{{Type: policyv1.ConditionActive, Status: status, Reason: reason, Message: reason}},
		}}
	}
	sale := hold("sale", metav1.ConditionTrue, policyv1.ReasonHolding, 12)
	canary := hold("canary", metav1.ConditionFalse, policyv1.ReasonFollowedNotFound, 0)
	later := hold("later", metav1.ConditionFalse, policyv1.ReasonNotStarted, 0)
	for _, c := range []struct {
		holds []*policyv1.ScaleHold
		want  string
	}{
		{[]*policyv1.ScaleHold{later}, "false: no hold"},
		{[]*policyv1.ScaleHold{later, sale}, "true: sale keeps at least 12"},
		{[]*policyv1.ScaleHold{canary}, "false: canary is not in force"},
		{[]*policyv1.ScaleHold{canary, sale}, "false: canary is not in force; sale keeps at least 12"},
		{[]*policyv1.ScaleHold{sale, canary}, "false: sale keeps at least 12; canary is not in force"},
	} {
		facts := labelled()
		facts.Holds = c.holds
		protection, err := walk(facts).holdProtection()
		if got := shown(protection.Works) + ": " + protection.Reason; err != nil || got != c.want {
			t.Errorf("got %q (%v), want %q", got, err, c.want)
		}
	}
}
