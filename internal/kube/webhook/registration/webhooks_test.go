package registration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type hooks = []admissionregistrationv1.MutatingWebhook

var (
	deployments = schema.GroupResource{Group: "apps", Resource: "deployments"}
	widgets     = schema.GroupResource{Group: "example.com", Resource: "widgets"}
	labelled    = labels.Set{"scalebridge.dev/keep-count": "enabled", "owner": "theirs"}

	own = []Webhook{
		{Name: "kinds.scalebridge.dev", Model: KeepCount, Subresources: []string{""}},
		{Name: "objects.scalebridge.dev", Model: KeepCount, Subresources: []string{"", "scale"}, Objects: &Objects{
			Condition: admissionregistrationv1.MatchCondition{Name: "always", Expression: "true"}, Besides: []string{KeepCount},
		}},
	}
)

func chart(group, resource string) hooks {
	return hooks{{
		Name: KeepCount,
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "scalebridge.dev/keep-count", Operator: metav1.LabelSelectorOpIn, Values: []string{"enabled"}},
		}},
		MatchConditions: []admissionregistrationv1.MatchCondition{{Name: "of-the-chart", Expression: "ofTheChart"}},
		Rules: []admissionregistrationv1.RuleWithOperations{{
			Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Update},
			Rule:       admissionregistrationv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}},
		}},
	}}
}

// demandsOf has each webhook needed for the resources, and for one name in one namespace.
func demandsOf(namespaceLabels labels.Set, name string, resources ...schema.GroupResource) map[string]*demand {
	d := newDemand()
	for _, resource := range resources {
		d.add(resource, "shop", namespaceLabels, name)
	}
	return map[string]*demand{own[0].Name: d, own[1].Name: d}
}

func rulesOf(all hooks) (lines []string) {
	for _, hook := range all {
		for _, rule := range hook.Rules {
			lines = append(lines, fmt.Sprint(strings.Split(hook.Name, ".")[0], rule.APIGroups, rule.Resources))
		}
	}
	return lines
}

func TestAWebhookHasOnlyTheRulesThatAreNeeded(t *testing.T) {
	both := demandsOf(nil, "web", widgets, deployments)
	objects := []string{"objects[apps] [deployments deployments/scale]", "objects[example.com] [widgets widgets/scale]"}
	for name, test := range map[string]struct {
		current hooks
		demands map[string]*demand
		want    []string
	}{
		"those that the chart lacks": {chart("apps", "deployments"), both, append([]string{"keep-count[apps] [deployments]", "kinds[example.com] [widgets]"}, objects...)},
		"none under a wildcard":      {chart("*", "*"), both, append([]string{"keep-count[*] [*]"}, objects...)},
		"none when the needs go":     {withOwn(chart("apps", "deployments"), own, both), nil, []string{"keep-count[apps] [deployments]"}},
		"none when the model goes":   {withOwn(chart("apps", "deployments"), own, both)[1:], both, nil},
	} {
		if diff := cmp.Diff(test.want, rulesOf(withOwn(test.current, own, test.demands))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestWhatOthersAddStaysAndWhatWeAddedGoes(t *testing.T) {
	current := withOwn(chart("apps", "deployments"), own, demandsOf(labelled, "first", widgets))
	requirement := metav1.LabelSelectorRequirement{Key: "kubernetes.io/metadata.name", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"theirs"}}
	for i := range current[1:] {
		hook := &current[i+1]
		hook.NamespaceSelector.MatchExpressions = slices.Insert(hook.NamespaceSelector.MatchExpressions, 0, requirement)
		hook.NamespaceSelector.MatchLabels = map[string]string{"owner": "theirs"}
		hook.MatchConditions = slices.Insert(hook.MatchConditions, 0, admissionregistrationv1.MatchCondition{Name: "condition", Expression: "theirs"})
	}
	// One write follows, since the last webhook quotes the conditions of the others.
	current = withOwn(current, own, demandsOf(labelled, "first", widgets))
	if again := withOwn(slices.Clone(current), own, demandsOf(labelled, "first", widgets)); !equality.Semantic.DeepEqual(current, again) {
		t.Errorf("the same needs rewrite the webhooks:\n%s", cmp.Diff(current, again))
	}

	current[0].MatchConditions = nil
	for _, hook := range withOwn(current, own, demandsOf(nil, "second", widgets))[1:] {
		if text := hook.String(); strings.Count(text, "theirs") != 3 || strings.Contains(text, "first") || strings.Contains(text, "ofTheChart") {
			t.Errorf("want three additions, and nothing outdated: %s", text)
		}
	}
}

func TestObjectsAreNotSentWhereAnotherWebhookIs(t *testing.T) {
	for _, test := range []struct {
		labels labels.Set
		want   []string
	}{
		{nil, []string{"always", "is-a-target"}},
		{labelled, []string{"always", "is-a-target", "not-sent-to.keep-count.scalebridge.dev", "not-sent-to.kinds.scalebridge.dev"}},
	} {
		var got []string
		for _, condition := range withOwn(chart("apps", "deployments"), own, demandsOf(test.labels, "web", widgets, deployments))[2].MatchConditions {
			got = append(got, condition.Name)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("with the labels %v the conditions are %q, want %q", test.labels, got, test.want)
		}
	}
}

func TestNoNumberOfNeedsMakesAWebhookGrowPastItsLimits(t *testing.T) {
	d := newDemand()
	render := func(current hooks) hooks { return withOwn(current, own[1:], map[string]*demand{own[1].Name: d}) }
	d.add(deployments, "shop", labelled, "web")
	for i := range maxNames + 1 {
		d.add(deployments, "tenant", labelled, fmt.Sprint(i))
	}
	full := render(chart("apps", "deployments"))
	d.add(deployments, "tenant", labelled, "one-more")
	if diff := cmp.Diff(full, render(slices.Clone(full)), cmpopts.EquateEmpty()); diff != "" || !strings.Contains(full[1].String(), "shop/web") {
		t.Errorf("one namespace with many names changes the webhook, or another's names: %s\n%s", &full[1], diff)
	}

	for i := range 2 * maxNamespaces {
		d.add(deployments, fmt.Sprintf("%063d", i), labelled, strings.Repeat("n", 253))
	}
	hook := render(full)[1]
	if namespaces := hook.NamespaceSelector.MatchExpressions[0].Values; len(namespaces) != maxNamespaces || !slices.Contains(namespaces, "shop") {
		t.Errorf("%d namespaces are selected; want %d, with those that came first", len(namespaces), maxNamespaces)
	}
	for _, condition := range hook.MatchConditions {
		if len(condition.Expression) > 100_000 {
			t.Errorf("CEL would refuse the %d characters of %s", len(condition.Expression), condition.Name)
		}
	}
}
