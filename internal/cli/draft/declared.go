package draft

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// follow takes a path of a CRD's scale subresource, which has only dots and names. The value is nil if the object lacks it.
func (w *Workload) follow(path string) (steps []step, value any) {
	names := strings.Split(strings.TrimPrefix(path, "."), ".")
	for i, name := range names {
		value, _, _ = unstructured.NestedFieldNoCopy(w.Object.Object, names[:i+1]...)
		steps = append(steps, step{name: name, exists: value != nil})
	}
	return steps, value
}

// declaredCount returns the count that the kind's authors mean, which no guess can better.
func (w *Workload) declaredCount() (candidate, bool) {
	if w.Scale == nil {
		return candidate{}, false
	}
	steps, value := w.follow(w.Scale.SpecReplicasPath)
	replicas, isCount := value.(int64)
	m := member{count: count{steps, replicas}}
	m.pods, m.telling = w.podsOf(m.count)
	return candidate{path: pathOf(steps, -1), members: []member{m}}, isCount || value == nil
}

// fillDeclared takes the CRD's other paths where the object bears them out. Some operators never fill theirs in, and some
// select the pods of every component.
func (d *Draft) fillDeclared(m member) {
	w := &d.workload
	d.declared = true
	if steps, value := w.follow(w.Scale.StatusReplicasPath); value != nil {
		if _, isCount := value.(int64); isCount {
			// A 0 is often left out.
			d.Mapping.StatusReplicas = strings.ReplaceAll(strings.ReplaceAll(expressionOf(steps), ".", ".?"), "[", "[?") + ".orValue(0)"
		}
	}
	steps, value := w.follow(ptr.Deref(w.Scale.LabelSelectorPath, ""))
	text, _ := value.(string)
	selector, err := labels.Parse(text)
	if err != nil || selector.Empty() {
		return
	}
	selected := int64(0)
	for _, pod := range slices.Concat(w.Pods, w.Others) {
		selected += int64(btoi(selector.Matches(pod)))
	}
	if guessIsBetter := selected != m.value && m.value > 0 && int64(len(m.pods)) == m.value; !guessIsBetter {
		d.Mapping.Selector, d.selectorBasis = expressionOf(steps), "The selector that the CRD declares"
	}
}
