package registration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// These keep each expression below the 100,000 characters that CEL parses.
const (
	// Past maxNames in one namespace, or maxNamesBytes in all, kinds and namespaces have to do.
	maxNames      = 20
	maxNamesBytes = 24 << 10
	// Past maxNamespaces, those that came last are left out.
	maxNamespaces = 1000
)

// Objects has a webhook sent only the objects that its needs name, whatever the labels of their namespaces.
type Objects struct {
	// Condition is a match condition. If it is set, it takes the place of the model's.
	Condition admissionregistrationv1.MatchCondition
	// Besides are the chart's webhooks whose handlers do this one's work too. What they are sent, or the
	// server's own for their other kinds, this one is not. So a hung server costs a request one timeout.
	Besides []string
}

func (o *Objects) alternatives(hooks []admissionregistrationv1.MutatingWebhook, own []Webhook) []admissionregistrationv1.MutatingWebhook {
	names := sets.New(o.Besides...)
	for _, webhook := range own {
		if webhook.Objects == nil && slices.Contains(o.Besides, webhook.Model) {
			names.Insert(webhook.Name)
		}
	}
	return slices.DeleteFunc(slices.Clone(hooks), func(hook admissionregistrationv1.MutatingWebhook) bool { return !names.Has(hook.Name) })
}

// narrow gives hook its selector and conditions. current is the same webhook as it is stored.
func (o *Objects) narrow(hook, current *admissionregistrationv1.MutatingWebhook, d *demand, alternatives []admissionregistrationv1.MutatingWebhook) {
	namespaces := admitted(slices.Sorted(maps.Keys(d.names)), current.NamespaceSelector)
	hook.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces},
	}}
	hook.MatchConditions = []admissionregistrationv1.MatchCondition{cmp.Or(o.Condition, hook.MatchConditions[0]), {Name: "is-a-target", Expression: isNamed(namespaces, d)}}
	for _, other := range alternatives {
		if sent := isSentTo(&other, hook.Rules, namespaces, d); sent != "" {
			hook.MatchConditions = append(hook.MatchConditions, admissionregistrationv1.MatchCondition{Name: "not-sent-to." + other.Name, Expression: "!(" + sent + ")"})
		}
	}
}

// admitted cuts a sorted list of namespaces to its limit. None that is selected already loses its place.
func admitted(namespaces []string, current *metav1.LabelSelector) []string {
	if len(namespaces) <= maxNamespaces {
		return namespaces
	}
	selected := sets.New[string]()
	if current != nil {
		if at := slices.IndexFunc(current.MatchExpressions, listsNamespaces); at >= 0 {
			selected = sets.New(current.MatchExpressions[at].Values...).Intersection(sets.New(namespaces...))
		}
	}
	all := append(sets.List(selected), slices.DeleteFunc(slices.Clone(namespaces), selected.Has)...)
	return slices.Sorted(slices.Values(all[:maxNamespaces]))
}

func listsNamespaces(requirement metav1.LabelSelectorRequirement) bool {
	return requirement.Key == corev1.LabelMetadataName && requirement.Operator == metav1.LabelSelectorOpIn
}

func isNamed(namespaces []string, d *demand) string {
	var whole, names []string
	for _, namespace := range namespaces {
		if d.names[namespace].Len() > maxNames || d.names[namespace].Has(EveryName) {
			whole = append(whole, namespace)
			continue
		}
		for _, name := range sets.List(d.names[namespace]) {
			names = append(names, namespace+"/"+name)
		}
	}
	listed := list(names)
	if len(listed) > maxNamesBytes {
		return "true"
	}
	return fmt.Sprintf("request.namespace in %s || request.namespace + '/' + request.name in %s", list(whole), listed)
}

// isSentTo returns an expression for those requests under rules, in namespaces, that other is sent.
// It is empty if there are none. A condition cannot read a namespace's labels, so it lists names.
func isSentTo(other *admissionregistrationv1.MutatingWebhook, rules []admissionregistrationv1.RuleWithOperations, namespaces []string, d *demand) string {
	inNamespace, err := metav1.LabelSelectorAsSelector(other.NamespaceSelector)
	selectsObjects := other.ObjectSelector != nil && len(other.ObjectSelector.MatchLabels)+len(other.ObjectSelector.MatchExpressions) > 0
	if err != nil || selectsObjects {
		return ""
	}
	namespaces = slices.DeleteFunc(slices.Clone(namespaces), func(namespace string) bool { return !inNamespace.Matches(d.labels[namespace]) })
	var resources []string
	for _, rule := range rules {
		for _, both := range rule.Resources {
			resource, subresource, _ := strings.Cut(both, "/")
			if covers(other, schema.GroupResource{Group: rule.APIGroups[0], Resource: resource}, subresource) {
				resources = append(resources, strings.Join([]string{rule.APIGroups[0], resource, subresource}, "/"))
			}
		}
	}
	if len(namespaces) == 0 || len(resources) == 0 {
		return ""
	}
	return fmt.Sprintf("request.namespace in %s && request.resource.group + '/' + request.resource.resource + '/' + request.?subResource.orValue('') in %s && %s",
		list(namespaces), list(resources), allOf(other.MatchConditions))
}

// list returns a CEL literal, since JSON's strings and lists are CEL's too.
func list(values []string) string {
	literal, _ := json.Marshal(append([]string{}, values...)) // Strings cannot fail.
	return string(literal)
}
