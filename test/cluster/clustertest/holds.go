package clustertest

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

// HoldManifest returns a ScaleHold with the fields of a spec, in YAML's flow style.
func HoldManifest(name, spec string) string {
	return fmt.Sprintf("apiVersion: policy.scalebridge.dev/v1\nkind: ScaleHold\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)
}

// WaitForHold waits until a ScaleHold's condition Active has a reason, and a message that contains text, for its present spec.
func (n *Namespace) WaitForHold(name, reason, text string) (hold *policyv1.ScaleHold) {
	n.t.Helper()
	Eventually(n.t, func() (err error) {
		if hold, err = n.Cluster.Scalebridge.PolicyV1().ScaleHolds(n.Name).Get(n.t.Context(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		c := meta.FindStatusCondition(hold.Status.Conditions, policyv1.ConditionActive)
		if c == nil || c.ObservedGeneration != hold.Generation || c.Reason != reason || !strings.Contains(c.Message, text) {
			return fmt.Errorf("the ScaleHold %s in %s has the status %+v, want %s with %q", name, n.Name, hold.Status, reason, text)
		}
		return nil
	})
	return hold
}
