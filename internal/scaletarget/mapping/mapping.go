// Package mapping reads a Scale out of an object of any kind, and makes the patch that changes its
// count. It does no I/O, so the server and the offline tools give the same answers.
package mapping

import (
	"fmt"
	"slices"
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// The longest path of a built-in profile has under 300 bytes, and the longest expression under 1,000.
const (
	maxPathLength       = 1024
	maxExpressionLength = 4096
	maxRevisionLabels   = 16
	maxAlsoSet          = 8
)

// Mapping is a compiled mapping. It is immutable, and serves any number of objects and components.
type Mapping struct {
	path                       path
	alsoSet                    []alsoSet
	replicas, defaultReplicas  *expression
	effective, allowed         *expression
	statusReplicas, selector   *expression
	minReplicas, maxReplicas   *expression
	podsPerReplica, components *expression
	revisionLabels             []string
	scaleDown                  ScaleDown
	readsObject, usesComponent bool
}

// Compile checks and compiles a mapping. Its errors name the fields under parent, which may be nil.
//
// It is the one list of a mapping's fields: validation is its errors, and Override and Key go by the type.
func Compile(spec scalebridgev1.Mapping, parent *field.Path) (*Mapping, field.ErrorList) {
	c := &compiler{Mapping: &Mapping{scaleDown: ScaleDown{policy: spec.ScaleDown}}}
	c.path = c.compilePath(parent.Child("replicasPath"), spec.ReplicasPath)
	if spec.ReplicasPath != "" && spec.ReplicasExpression != "" {
		c.fail(field.Forbidden(parent.Child("replicasExpression"), "cannot be set together with replicasPath; keep one of the two"))
	}
	compileField := func(name, source string, result role) *expression {
		return c.compileExpression(parent.Child(name), name, source, result)
	}
	c.replicas = compileField("replicasExpression", spec.ReplicasExpression, countResult)
	c.defaultReplicas = compileField("defaultReplicas", spec.DefaultReplicas, countResult)
	c.statusReplicas = compileField("statusReplicas", spec.StatusReplicas, countResult)
	c.selector = compileField("selector", spec.Selector, selectorResult)
	c.minReplicas = compileField("minReplicas", spec.MinReplicas, countResult)
	c.maxReplicas = compileField("maxReplicas", spec.MaxReplicas, countResult)
	c.effective = compileField("effectiveReplicas", spec.EffectiveReplicas, effectiveResult)
	c.podsPerReplica = compileField("podsPerReplica", spec.PodsPerReplica, countResult)
	if c.allowed = compileField("allowedReplicas", spec.AllowedReplicas, allowedResult); c.allowed != nil {
		c.allowed.budget = searchBudget
	}
	if c.components = compileField("components", spec.Components, namesResult); c.components != nil {
		c.usesComponent = true
	}
	c.scaleDown.safe = compileField("safeToScaleDown", spec.SafeToScaleDown, truthResult)
	c.compileAlsoSet(parent.Child("alsoSet"), spec.AlsoSet)
	c.compileRevisionLabels(parent.Child("revisionLabels"), spec.RevisionLabels)
	if policies := []scalebridgev1.ScaleDownPolicy{scalebridgev1.ScaleDownAllow, scalebridgev1.ScaleDownDeny}; spec.ScaleDown != "" && !slices.Contains(policies, spec.ScaleDown) {
		c.fail(field.NotSupported(parent.Child("scaleDown"), spec.ScaleDown, policies))
	}
	if len(c.errs) > 0 {
		return nil, c.errs
	}
	return c.Mapping, nil
}

// compiler gathers the errors of all fields.
type compiler struct {
	*Mapping
	errs field.ErrorList
}

func (c *compiler) fail(errs ...*field.Error) { c.errs = append(c.errs, errs...) }

func (c *compiler) compilePath(at *field.Path, source string) path {
	if source == "" {
		return nil
	}
	if len(source) > maxPathLength {
		c.fail(field.TooLong(at, "", maxPathLength))
		return nil
	}
	parsed, err := parsePath(source)
	if err != nil {
		c.fail(field.Invalid(at, source, err.Error()))
	}
	c.readsObject, c.usesComponent = true, c.usesComponent || parsed.usesComponent()
	return parsed
}

func (c *compiler) compileExpression(at *field.Path, name, source string, result role) *expression {
	if source == "" {
		return nil
	}
	if len(source) > maxExpressionLength {
		c.fail(field.TooLong(at, "", maxExpressionLength))
		return nil
	}
	e, err := compile(name, source, result)
	if err != nil {
		c.fail(field.Invalid(at, source, err.Error()))
		return nil
	}
	c.readsObject, c.usesComponent = true, c.usesComponent || e.usesComponent
	return e
}

func (c *compiler) compileAlsoSet(parent *field.Path, fields []scalebridgev1.FieldValue) {
	if len(fields) > maxAlsoSet {
		c.fail(field.TooMany(parent, len(fields), maxAlsoSet))
		return
	}
	for i, f := range fields {
		at := parent.Index(i)
		if f.Path == "" {
			c.fail(field.Required(at.Child("path"), "name a field, as in .spec.maxReplicas"))
		}
		if f.Value == "" {
			c.fail(field.Required(at.Child("value"), "give an expression, such as replicas"))
		}
		c.alsoSet = append(c.alsoSet, alsoSet{
			c.compilePath(at.Child("path"), f.Path), c.compileExpression(at.Child("value"), fmt.Sprintf("alsoSet[%d].value", i), f.Value, scalarResult),
		})
	}
}

func (c *compiler) compileRevisionLabels(at *field.Path, labels []string) {
	if len(labels) > maxRevisionLabels {
		c.fail(field.TooMany(at, len(labels), maxRevisionLabels))
		return
	}
	if c.revisionLabels = slices.Clone(labels); len(labels) == 0 {
		c.revisionLabels = pods.DefaultRevisionLabels()
	}
	for i, label := range labels {
		c.fail(metavalidation.ValidateLabelName(strings.ReplaceAll(label, componentVariable, "component"), at.Index(i))...)
		c.usesComponent = c.usesComponent || strings.Contains(label, componentVariable)
	}
}

// ReadsObject reports whether the mapping has a path or an expression. Without any, the target is
// passed through: nothing but its own scale subresource is used.
func (m *Mapping) ReadsObject() bool { return m.readsObject }

// UsesOwnCount reports whether the count is read and written through the target's own scale subresource.
func (m *Mapping) UsesOwnCount() bool { return m.path == nil && m.replicas == nil }

// UsesOwnScale reports whether the count or the selector comes from the target's own scale subresource.
func (m *Mapping) UsesOwnScale() bool { return m.UsesOwnCount() || m.selector == nil }

// UsesComponent reports whether the mapping needs to be told a component.
func (m *Mapping) UsesComponent() bool { return m.usesComponent }

// ReadOnly reports whether the count is computed, so that it cannot be written.
func (m *Mapping) ReadOnly() bool { return m.replicas != nil }

// RevisionLabelsOf returns the pod labels that tell a component's revisions apart. The caller must not change them.
func (m *Mapping) RevisionLabelsOf(component string) []string {
	if !m.usesComponent {
		return m.revisionLabels
	}
	labels := make([]string, len(m.revisionLabels))
	for i, label := range m.revisionLabels {
		labels[i] = strings.ReplaceAll(label, componentVariable, component)
	}
	return labels
}
