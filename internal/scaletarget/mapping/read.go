package mapping

import (
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/scale/bounds"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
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
	// PodsPerReplica is the number of selected pods for each 1 of the count.
	PodsPerReplica int32
	// Unset is true if the target has left its count to someone else. The observed count then stands for Replicas.
	Unset bool
	// Absent is true if the count comes from defaultReplicas, and Blank also if it is stored as 0.
	Absent, Blank bool
	// AsStored is the count before effectiveReplicas, in replicas.
	AsStored int32
	// ScaleDown is the policy of a ScaleTarget that has none of its own.
	ScaleDown scalebridgev1.ScaleDownPolicy

	step    int32
	allowed *allowance
}

// Limits tightens limits by the target's own bounds and allowed counts.
func (r *Reading) Limits(limits bounds.Limits) bounds.Limits {
	if r.allowed != nil {
		limits.Allowed = &allowance{r.allowed.gives, r.allowed.variables, r.Step()}
	}
	return limits.AtLeast(r.MinReplicas, "the target's own minReplicas").AtMost(r.MaxReplicas, "the target's own maxReplicas").InSteps(r.step)
}

// Read reads a Scale out of a target. object is needed if the mapping ReadsObject, and own, the
// target's own Scale, if it UsesOwnScale. Whatever is not known is an error that names the field.
func (m *Mapping) Read(object *unstructured.Unstructured, own *autoscalingv1.Scale, component string) (*Reading, error) {
	if err := m.CheckComponent(object, component); err != nil {
		return nil, err
	}
	r, err := m.read(object, own, component)
	if err != nil && component == "" && m.usesComponent {
		return nil, fmt.Errorf("the mapping needs a component, but none is set: %w", err)
	}
	return r, err
}

// Count reads nothing but the count, from where the mapping's path leads.
func (m *Mapping) Count(object *unstructured.Unstructured, component string) (int32, error) {
	r := &Reading{}
	if err := m.readCount(r, object, nil, variablesOf(object, component)); err != nil {
		return 0, err
	}
	if r.Unset {
		return 0, errors.New("effectiveReplicas gives no count")
	}
	return r.Replicas, nil
}

func (m *Mapping) read(object *unstructured.Unstructured, own *autoscalingv1.Scale, component string) (*Reading, error) {
	r, variables := &Reading{PodsPerReplica: 1, ScaleDown: m.scaleDown.For(object, component)}, variablesOf(object, component)
	err := m.readCount(r, object, own, variables)
	if err != nil {
		return nil, err
	}
	if pods, err := m.podsPerReplica.count(variables); err != nil {
		return nil, err
	} else if pods != nil {
		// A kind that stores 0 for "not set" runs one.
		r.PodsPerReplica = max(*pods, 1)
	}
	if m.allowed != nil {
		// An expression that cannot be evaluated would refuse every count without a word.
		if _, err := m.allowed.holds(withReplicas(variables, int64(max(r.Replicas, 1)))); err != nil {
			return nil, err
		}
		r.allowed = &allowance{gives: m.allowed, variables: variables}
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

// readCount finds the stored count, and what the operator makes of it.
func (m *Mapping) readCount(r *Reading, object *unstructured.Unstructured, own *autoscalingv1.Scale, variables map[string]any) error {
	stored, subject, err := m.storedCount(r, object, own, variables)
	if err != nil {
		return err
	}
	if r.Absent = stored == nil; r.Absent {
		computedByComponent := m.replicas != nil && m.replicas.usesComponent
		if needsComponent := computedByComponent || m.path.usesComponent(); needsComponent && variables["component"] == "" {
			return errors.New(subject + " absent")
		}
		count, err := m.defaultCount(subject+" absent", variables)
		if err != nil {
			return err
		}
		stored = int64(count)
	}
	count, isCount := asCount(stored)
	r.Replicas, r.AsStored, r.Blank = count, count, r.Absent || isCount && count == 0
	if whole, isWhole := stored.(int64); m.effective != nil && (isCount || isWhole) {
		if isCount {
			whole = int64(count)
		}
		effective, err := m.effective.count(withReplicas(variables, whole))
		r.Replicas, r.Unset = ptr.Deref(effective, 0), effective == nil
		return err
	}
	if !isCount {
		return notACount(subject, stored)
	}
	return nil
}

// storedCount returns nil for a count that is absent. subject begins a sentence about the value.
func (m *Mapping) storedCount(r *Reading, object *unstructured.Unstructured, own *autoscalingv1.Scale, variables map[string]any) (value any, subject string, err error) {
	switch {
	case m.path != nil:
		if r.Location, err = m.Locate(object, variables["component"].(string)); err != nil {
			return nil, "", err
		}
		return r.Location.value, r.Location.String() + " is", nil
	case m.replicas != nil:
		count, err := m.replicas.count(variables)
		if count != nil {
			value = int64(*count)
		}
		return value, "replicasExpression gives no value, so the count is", err
	case own == nil:
		return nil, "", errors.New("the mapping has no replicasPath, and there is no scale subresource to take the count from; name a profile or set mapping.replicasPath")
	case len(m.alsoSet) > 0:
		return nil, "", errors.New("alsoSet cannot be written through a scale subresource; set mapping.replicasPath")
	case own.Status.Replicas < 0:
		return nil, "", notACount("its own scale subresource gives", int64(own.Status.Replicas))
	}
	return int64(own.Spec.Replicas), "its own scale subresource gives", nil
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
