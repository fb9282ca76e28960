package mapping

import (
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"scalebridge.dev/scalebridge/pkg/scaling/bounds"
)

// Reading is what a mapping finds in one version of a target.
type Reading struct {
	// Replicas is the desired count.
	Replicas int32
	// StatusReplicas is the number of replicas that exist. If it is nil, the pods have to be counted.
	StatusReplicas *int32
	// Selector is never empty and never uses !=.
	Selector labels.Selector
	// MinReplicas and MaxReplicas are the target's own bounds, where it has any.
	MinReplicas, MaxReplicas *int32
	// Location is where the count is written. It is nil unless the mapping has a path.
	Location *Location
}

// Limits tightens limits by the target's own bounds.
func (r *Reading) Limits(limits bounds.Limits) bounds.Limits {
	return limits.AtLeast(r.MinReplicas, "the target's own minReplicas").AtMost(r.MaxReplicas, "the target's own maxReplicas")
}

// Read reads a Scale out of a target. object is needed if the mapping ReadsObject, and own, the
// target's own Scale, if it UsesOwnScale. Whatever is not known is an error that names the field.
func (m *Mapping) Read(object *unstructured.Unstructured, own *autoscalingv1.Scale, component string) (*Reading, error) {
	r, err := m.read(object, own, component)
	if err != nil && component == "" && m.usesComponent {
		return nil, fmt.Errorf("the mapping needs a component, but none is set: %w", err)
	}
	return r, err
}

// Count reads nothing but the count, from where the mapping's path leads.
func (m *Mapping) Count(object *unstructured.Unstructured, component string) (int32, error) {
	location, err := m.path.locate(object, component)
	if err != nil {
		return 0, err
	}
	return m.countAt(location, map[string]any{"self": object.Object, "component": component})
}

func (m *Mapping) read(object *unstructured.Unstructured, own *autoscalingv1.Scale, component string) (*Reading, error) {
	variables := map[string]any{"component": component}
	if object != nil {
		variables["self"] = object.Object
	}
	r := &Reading{}
	var err error
	switch {
	case m.path != nil:
		if r.Location, err = m.path.locate(object, component); err == nil {
			r.Replicas, err = m.countAt(r.Location, variables)
		}
	case m.replicas != nil:
		r.Replicas, err = m.computedCount(variables)
	case own == nil:
		err = errors.New("the mapping has no replicasPath, and there is no scale subresource to take the count from; name a profile or set mapping.replicasPath")
	case own.Spec.Replicas < 0 || own.Status.Replicas < 0:
		err = notACount("its own scale subresource gives", int64(min(own.Spec.Replicas, own.Status.Replicas)))
	default:
		r.Replicas = own.Spec.Replicas
	}
	if err != nil {
		return nil, err
	}

	if r.Selector, err = m.selectorOf(own, variables); err != nil {
		return nil, err
	}
	if r.StatusReplicas, err = m.statusReplicas.count(variables); err != nil {
		return nil, err
	}
	if !m.readsObject {
		r.StatusReplicas = new(own.Status.Replicas)
	}
	if r.MinReplicas, err = m.minReplicas.count(variables); err != nil {
		return nil, err
	}
	if r.MaxReplicas, err = m.maxReplicas.count(variables); err != nil {
		return nil, err
	}
	return r, nil
}

func (m *Mapping) countAt(location *Location, variables map[string]any) (int32, error) {
	if location.value == nil {
		return m.defaultCount(location.String()+" is absent", variables)
	}
	count, ok := asCount(location.value)
	if !ok {
		return 0, notACount(location.String()+" is", location.value)
	}
	return count, nil
}

func (m *Mapping) computedCount(variables map[string]any) (int32, error) {
	count, err := m.replicas.count(variables)
	if err != nil {
		return 0, err
	}
	if count == nil {
		return m.defaultCount("replicasExpression gives no value", variables)
	}
	return *count, nil
}

func (m *Mapping) defaultCount(absence string, variables map[string]any) (int32, error) {
	count, err := m.defaultReplicas.count(variables)
	if err != nil {
		return 0, fmt.Errorf("%s, and %w", absence, err)
	}
	if count == nil {
		return 0, fmt.Errorf("%s, and no defaultReplicas says what that means; set the count in the target, or mapping.defaultReplicas", absence)
	}
	return *count, nil
}

func (m *Mapping) selectorOf(own *autoscalingv1.Scale, variables map[string]any) (labels.Selector, error) {
	if m.selector != nil {
		return m.selector.selector(variables)
	}
	if own == nil {
		return nil, errors.New("the mapping has no selector, and there is no scale subresource to take one from; set mapping.selector")
	}
	selector, err := parseSelector(own.Status.Selector)
	if err != nil {
		return nil, fmt.Errorf("its own scale subresource gives no usable selector: %w; set mapping.selector", err)
	}
	return selector, nil
}
