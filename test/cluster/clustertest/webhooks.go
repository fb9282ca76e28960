package clustertest

import (
	"fmt"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// WaitForWebhookRule waits until one of Scalebridge's webhooks names a resource, such as widgets or
// widgets/scale. A kind that the chart lacks is added only after an HPA has come to target it.
func (n *Namespace) WaitForWebhookRule(resource schema.GroupResource) {
	n.t.Helper()
	Eventually(n.t, func() error {
		configuration, err := n.Cluster.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(n.t.Context(), "scalebridge", metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, hook := range configuration.Webhooks {
			if slices.ContainsFunc(hook.Rules, func(rule admissionregistrationv1.RuleWithOperations) bool {
				return slices.Contains(rule.APIGroups, resource.Group) && slices.Contains(rule.Resources, resource.Resource)
			}) {
				return nil
			}
		}
		return fmt.Errorf("no webhook names %s", resource)
	})
}
