// Package mapping reads a Scale out of an object of any kind, and makes the patch that changes its
// count. It does no I/O, so the server and the offline tools give the same answers.
package mapping

import (
	"slices"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// The longest path of a built-in profile has under 100 bytes, and the longest expression under 300.
const (
	maxPathLength       = 1024
	maxExpressionLength = 4096
	maxRevisionLabels   = 16
)

// Mapping is a compiled mapping. It is immutable, and serves any number of objects and components.
type Mapping struct {
	path                       path
	replicas, defaultReplicas  *expression
	statusReplicas, selector   *expression
	minReplicas, maxReplicas   *expression
	revisionLabels             []string
	readsObject, usesComponent bool
}

// Compile checks and compiles a mapping. Its errors name the fields under parent, which may be nil.
//
// It is the one list of a mapping's fields: validation is its errors, and Override and Key go by the type.
func Compile(spec scalebridgev1.Mapping, parent *field.Path) (*Mapping, field.ErrorList) {
	m := &Mapping{revisionLabels: slices.Clone(spec.RevisionLabels)}
	if len(m.revisionLabels) == 0 {
		m.revisionLabels = guard.DefaultRevisionLabels()
	}
	var errs field.ErrorList

	if at := parent.Child("replicasPath"); len(spec.ReplicasPath) > maxPathLength {
		errs = append(errs, field.TooLong(at, "", maxPathLength))
	} else if spec.ReplicasPath != "" {
		var err error
		if m.path, err = parsePath(spec.ReplicasPath); err != nil {
			errs = append(errs, field.Invalid(at, spec.ReplicasPath, err.Error()))
		}
		m.readsObject, m.usesComponent = true, m.path.usesComponent()
	}
	if spec.ReplicasPath != "" && spec.ReplicasExpression != "" {
		errs = append(errs, field.Forbidden(parent.Child("replicasExpression"), "cannot be set together with replicasPath; keep one of the two"))
	}

	compileField := func(name, source string, result resultKind) *expression {
		if source == "" {
			return nil
		}
		if len(source) > maxExpressionLength {
			errs = append(errs, field.TooLong(parent.Child(name), "", maxExpressionLength))
			return nil
		}
		e, err := compile(name, source, result)
		if err != nil {
			errs = append(errs, field.Invalid(parent.Child(name), source, err.Error()))
			return nil
		}
		m.readsObject, m.usesComponent = true, m.usesComponent || e.usesComponent
		return e
	}
	m.replicas = compileField("replicasExpression", spec.ReplicasExpression, countResult)
	m.defaultReplicas = compileField("defaultReplicas", spec.DefaultReplicas, countResult)
	m.statusReplicas = compileField("statusReplicas", spec.StatusReplicas, countResult)
	m.selector = compileField("selector", spec.Selector, selectorResult)
	m.minReplicas = compileField("minReplicas", spec.MinReplicas, countResult)
	m.maxReplicas = compileField("maxReplicas", spec.MaxReplicas, countResult)

	if at := parent.Child("revisionLabels"); len(spec.RevisionLabels) > maxRevisionLabels {
		errs = append(errs, field.TooMany(at, len(spec.RevisionLabels), maxRevisionLabels))
	} else {
		for i, label := range spec.RevisionLabels {
			errs = append(errs, metavalidation.ValidateLabelName(label, at.Index(i))...)
		}
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return m, nil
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

// RevisionLabels returns the pod labels that tell revisions apart. The caller must not change them.
func (m *Mapping) RevisionLabels() []string { return m.revisionLabels }
