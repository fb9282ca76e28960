package registration

import (
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// domain is that of the labels that the chart selects by, and of its webhooks' names.
const domain = "scalebridge.dev"

// keepAdditions carries over what others have added to one of the server's webhooks, in their order.
// AKS, for one, adds to every selector, and would add it again after each write that dropped it.
func keepAdditions(hook, current *admissionregistrationv1.MutatingWebhook) {
	hook.NamespaceSelector = mergeSelectors(hook.NamespaceSelector, current.NamespaceSelector)
	hook.ObjectSelector = mergeSelectors(hook.ObjectSelector, current.ObjectSelector)
	hook.MatchConditions = merge(hook.MatchConditions, current.MatchConditions, func(condition admissionregistrationv1.MatchCondition) bool {
		return strings.HasSuffix(condition.Name, "."+domain) ||
			slices.ContainsFunc(hook.MatchConditions, func(wanted admissionregistrationv1.MatchCondition) bool { return wanted.Name == condition.Name })
	})
}

func mergeSelectors(wanted, current *metav1.LabelSelector) *metav1.LabelSelector {
	if wanted == nil || current == nil {
		return wanted
	}
	byName := slices.ContainsFunc(wanted.MatchExpressions, listsNamespaces)
	return &metav1.LabelSelector{
		MatchLabels: labels.Merge(current.MatchLabels, wanted.MatchLabels),
		MatchExpressions: merge(wanted.MatchExpressions, current.MatchExpressions, func(requirement metav1.LabelSelectorRequirement) bool {
			isOurList := byName && listsNamespaces(requirement)
			return isOurList || strings.HasPrefix(requirement.Key, domain+"/")
		}),
	}
}

// merge returns current without those of our entries that are not wanted, and then the wanted ones that it lacks.
func merge[T any](wanted, current []T, isOurs func(T) bool) []T {
	has := func(entries []T, entry T) bool {
		return slices.ContainsFunc(entries, func(other T) bool { return equality.Semantic.DeepEqual(other, entry) })
	}
	merged := slices.DeleteFunc(slices.Clone(current), func(entry T) bool { return isOurs(entry) && !has(wanted, entry) })
	for _, entry := range wanted {
		if !has(merged, entry) {
			merged = append(merged, entry)
		}
	}
	return merged
}
