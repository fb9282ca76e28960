package registration

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
)

// The chart's webhooks that can be models.
const (
	Guard     = "guard.scalebridge.dev"
	KeepCount = "keep-count.scalebridge.dev"
	ScaleIn   = "scale-in.scalebridge.dev"
)

// Webhook is one of the server's own. It is in the configuration only while it is needed.
type Webhook struct {
	Name string
	// Model is the chart's webhook that says how the server is reached, and for which operations.
	// Unless Objects is set, this one is sent the same requests, for the kinds that the model lacks.
	Model string
	// Subresources are those that are sent. The empty one is the object itself.
	Subresources []string
	Objects      *Objects
}

// demand is what all namespaces need of one webhook.
type demand struct {
	resources sets.Set[schema.GroupResource]
	// names and labels are by namespace.
	names  map[string]sets.Set[string]
	labels map[string]labels.Set
}

func newDemand() *demand {
	return &demand{resources: sets.New[schema.GroupResource](), names: map[string]sets.Set[string]{}, labels: map[string]labels.Set{}}
}

func (d *demand) add(resource schema.GroupResource, namespace string, namespaceLabels labels.Set, name string) {
	d.resources.Insert(resource)
	if d.names[namespace] == nil {
		d.names[namespace], d.labels[namespace] = sets.New[string](), namespaceLabels
	}
	d.names[namespace].Insert(name)
}

// withOwn returns hooks with the server's own as the demands ask. It may change its argument.
func withOwn(hooks []admissionregistrationv1.MutatingWebhook, own []Webhook, demands map[string]*demand) []admissionregistrationv1.MutatingWebhook {
	for _, webhook := range own {
		at := indexOf(hooks, webhook.Name)
		var current admissionregistrationv1.MutatingWebhook
		if at >= 0 {
			current = hooks[at]
		}
		hook := webhook.like(hooks, demands[webhook.Name])
		if hook != nil && webhook.Objects != nil {
			webhook.Objects.narrow(hook, &current, demands[webhook.Name], webhook.Objects.alternatives(hooks, own))
		}
		switch {
		case hook != nil && at >= 0:
			keepAdditions(hook, &current)
			hooks[at] = *hook
		case hook != nil:
			hooks = append(hooks, *hook)
		case at >= 0:
			hooks = slices.Delete(hooks, at, at+1)
		}
	}
	return hooks
}

func indexOf(hooks []admissionregistrationv1.MutatingWebhook, name string) int {
	return slices.IndexFunc(hooks, func(hook admissionregistrationv1.MutatingWebhook) bool { return hook.Name == name })
}

// like returns a copy of the model with the rules that are demanded, or nil if there is no model or no such rule.
func (w Webhook) like(hooks []admissionregistrationv1.MutatingWebhook, d *demand) *admissionregistrationv1.MutatingWebhook {
	at := indexOf(hooks, w.Model)
	if at < 0 || len(hooks[at].Rules) == 0 || d == nil {
		return nil
	}
	model := &hooks[at]
	hook := model.DeepCopy()
	// With one name for them all, a condition that the chart drops is not taken for someone's addition.
	hook.Name, hook.Rules = w.Name, nil
	hook.MatchConditions = []admissionregistrationv1.MatchCondition{{Name: "as-in-the-chart", Expression: allOf(model.MatchConditions)}}
	for _, resource := range slices.SortedFunc(maps.Keys(d.resources), func(a, b schema.GroupResource) int { return cmp.Compare(a.String(), b.String()) }) {
		var resources []string
		for _, subresource := range w.Subresources {
			if w.Objects != nil || !covers(model, resource, subresource) {
				resources = append(resources, path.Join(resource.Resource, subresource))
			}
		}
		if len(resources) > 0 {
			hook.Rules = append(hook.Rules, admissionregistrationv1.RuleWithOperations{
				Operations: model.Rules[0].Operations,
				Rule: admissionregistrationv1.Rule{
					APIGroups: []string{resource.Group}, APIVersions: []string{"*"}, Resources: resources, Scope: new(admissionregistrationv1.NamespacedScope),
				},
			})
		}
	}
	if len(hook.Rules) == 0 {
		return nil
	}
	return hook
}

// covers reports whether a webhook's rules match an update of a resource in any version.
func covers(hook *admissionregistrationv1.MutatingWebhook, resource schema.GroupResource, subresource string) bool {
	update := admission.NewAttributesRecord(nil, nil, schema.GroupVersionKind{}, "namespace", "name", resource.WithVersion(""), subresource, admission.Update, nil, false, nil)
	return slices.ContainsFunc(hook.Rules, func(rule admissionregistrationv1.RuleWithOperations) bool {
		return (&rules.Matcher{Rule: rule, Attr: update}).Matches()
	})
}

func allOf(conditions []admissionregistrationv1.MatchCondition) string {
	var terms []string
	for _, condition := range conditions {
		// An expression may end in a comment.
		terms = append(terms, "("+condition.Expression+"\n)")
	}
	return cmp.Or(strings.Join(terms, " && "), "true")
}

// resourcesOf names the resources in the rules of hooks as the chart's value targets does.
func resourcesOf(hooks []admissionregistrationv1.MutatingWebhook) sets.Set[string] {
	names := sets.New[string]()
	for _, hook := range hooks {
		for _, rule := range hook.Rules {
			for _, group := range rule.APIGroups {
				for _, resource := range rule.Resources {
					resource, _, _ = strings.Cut(resource, "/")
					names.Insert(schema.GroupResource{Group: group, Resource: resource}.String())
				}
			}
		}
	}
	return names
}
