package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

func labelsOf(all []corev1.Pod) (sets []labels.Set) {
	for _, pod := range all {
		if pods.Live(&pod) {
			sets = append(sets, pod.Labels)
		}
	}
	return sets
}

func loses(selector labels.Selector, old, future []labels.Set) bool {
	matches := func(set labels.Set) bool { return selector.Matches(set) }
	return slices.ContainsFunc(old, matches) && !slices.ContainsFunc(future, matches)
}

// checkServices finds those that would be left without endpoints. It runs on the templates at the
// start, and on the pods, which can have more labels, before any is stopped.
func (c *Cutover) checkServices(ctx context.Context, to Kind, old, future []labels.Set) error {
	list, err := c.Kube.CoreV1().Services(c.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing the Services: %w", err)
	}
	var errs []error
	for _, service := range list.Items {
		selector := labels.Set(service.Spec.Selector)
		if !loses(labels.SelectorFromValidatedSet(selector), old, future) {
			continue
		}
		remedy := "select only labels of the template"
		if to == Deployment && selector.Has(appsv1.RevisionPodLabel) {
			remedy = fmt.Sprintf("select all revisions:\n  kubectl patch service/%s -n %s -p '{\"spec\":{\"selector\":{%q:null,%q:%q}}}'",
				service.Name, c.Namespace, appsv1.RevisionPodLabel, appsv1.ConfigPodLabel, c.Name)
		}
		errs = append(errs, final{fmt.Errorf("service/%s selects %s, and so none of the pods of %s; %s", service.Name, selector, c.nameOf(to), remedy)})
	}
	return errors.Join(errs...)
}

// warnOfPolicies names the PodDisruptionBudgets and NetworkPolicies that will cease to apply.
func (c *Cutover) warnOfPolicies(ctx context.Context, old, future labels.Set) error {
	check := func(name string, written *metav1.LabelSelector) {
		if selector, err := metav1.LabelSelectorAsSelector(written); err == nil && loses(selector, []labels.Set{old}, []labels.Set{future}) {
			c.Warn(fmt.Sprintf("%s selects %s, and so none of the pods of %s", name, selector, c.nameOf(c.To)))
		}
	}
	budgets, budgetsErr := listAs[policyv1.PodDisruptionBudget](ctx, c, policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"))
	for _, budget := range budgets {
		check("pdb/"+budget.Name, budget.Spec.Selector)
	}
	policies, err := listAs[networkingv1.NetworkPolicy](ctx, c, networkingv1.SchemeGroupVersion.WithResource("networkpolicies"))
	for _, policy := range policies {
		check("networkpolicy/"+policy.Name, &policy.Spec.PodSelector)
	}
	return errors.Join(budgetsErr, err)
}
