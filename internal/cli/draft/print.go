package draft

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
)

// YAML returns the profile and the server's rights, ready to apply, with comments on each guess.
func (d *Draft) YAML() (string, error) {
	compiled, errs := mapping.Compile(d.Mapping, nil)
	if len(errs) > 0 {
		return "", fmt.Errorf("the draft is no valid mapping: %w", errs.ToAggregate())
	}
	object := d.workload.Object
	kind := object.GroupVersionKind().GroupKind()
	resource := schema.GroupResource{Group: kind.Group, Resource: d.workload.Resource}.String()

	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	field := func(name, value, comment string) {
		if value != "" {
			line("    # %s\n    %s: %s", comment, name, quote(value))
		}
	}
	line("# Drafted from %s %s. Check each guess. For that object, the profile gives:", kind.Kind, object.GetName())
	for _, component := range d.Components {
		line("#   %s", strings.TrimPrefix(component+": "+d.outcome(compiled, component), ": "))
	}
	line("apiVersion: scalebridge.dev/v1\nkind: ScaleProfile\nmetadata:\n  name: %s", strings.ToLower(kind.String()))
	line("spec:\n  group: %s\n  kind: %s\n  mapping:", quote(kind.Group), quote(kind.Kind))
	comment := "Guessed: the count."
	if d.declared {
		comment = "The count that the CRD declares for its own Scale."
	}
	if len(d.Alternatives) > 0 {
		comment += " For another, draft again with --replicas-path and one of:\n    #   " + strings.Join(d.Alternatives, "\n    #   ")
	}
	field("replicasPath", d.Mapping.ReplicasPath, comment)
	field("components", d.Mapping.Components, "Guessed: the parts that can be scaled. A ScaleTarget names one.")
	field("defaultReplicas", d.Mapping.DefaultReplicas, "Guessed: what the operator runs where the count is left out.")
	field("statusReplicas", d.Mapping.StatusReplicas, "The observed count that the CRD declares.")
	field("selector", d.Mapping.Selector, d.selectorBasis+".")
	if keys := d.Mapping.RevisionLabels; len(keys) > 0 {
		line("    # Guessed from their names: the labels that tell revisions apart.\n    revisionLabels: ['%s']", strings.Join(keys, "', '"))
	}
	line("    # If scaling down loses data, add scaleDown: Deny.")
	line(`---
# The server's rights to the kind. The chart grants the same with:
#   --set 'targets.%s=Patch'
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalebridge:%s
  labels:
    scalebridge.dev/aggregate-to-targets: "true"
rules:
- apiGroups: [%s]
  resources: [%s]
  verbs: [get, list, watch, patch]`, strings.ReplaceAll(resource, ".", `\.`), resource, quote(kind.Group), quote(d.workload.Resource))
	return text.String(), nil
}

// outcome runs the server's code on the draft, so that a wrong guess shows.
func (d *Draft) outcome(compiled *mapping.Mapping, component string) string {
	reading, err := compiled.Read(d.workload.Object, nil, component)
	if err != nil {
		return "no Scale: " + strings.Join(strings.Fields(err.Error()), " ")
	}
	selected := func(pods []labels.Set) int {
		return len(slices.DeleteFunc(slices.Clone(pods), func(pod labels.Set) bool { return !reading.Selector.Matches(pod) }))
	}
	own, others, replicas := selected(d.workload.Pods), selected(d.workload.Others), int(reading.Replicas)
	outcome := fmt.Sprintf("count %d, pods %d", replicas, own+others)
	switch {
	case others > 0:
		outcome += fmt.Sprintf(". CHECK the selector: %d of them are not this object's", others)
	case replicas > 0 && own > replicas && own%replicas == 0:
		outcome += fmt.Sprintf(". CHECK: if a replica has %d pods, set podsPerReplica", own/replicas)
	case own != replicas:
		outcome += ". CHECK the path and the selector"
	}
	return outcome
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
