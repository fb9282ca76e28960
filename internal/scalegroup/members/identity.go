package members

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	listers "scalebridge.dev/scalebridge/pkg/generated/listers/scalebridge/v1"
)

var scaleTargetKind = scalebridgev1.SchemeGroupVersion.WithKind("ScaleTarget").GroupKind()

// Identity is equal for the references that lead to one count.
type Identity struct {
	cluster         string
	kind            schema.GroupKind
	namespace, name string
	// component and source tell apart the counts of one object. Both are empty for its main one.
	component, source string
}

// Identities sees through the ways in which one count can have several names: versions, a second
// API group, and the host cluster's ScaleTargets.
type Identities struct {
	// Aliases maps an API group of the host cluster to another that serves the same objects.
	Aliases map[string]string
	Targets listers.ScaleTargetLister
	// MappingOf returns a ScaleTarget's mapping, with what its profile adds.
	MappingOf func(*scalebridgev1.ScaleTarget) scalebridgev1.Mapping
}

// Of returns the Identity of ref. A ScaleTarget that is not known yet stands for itself, and is not resolved.
func (i Identities) Of(ref Ref) (_ Identity, resolved bool) {
	id := Identity{cluster: ref.Cluster, kind: ref.Kind.GroupKind(), namespace: ref.Namespace, name: ref.Name}
	if ref.Cluster != "" {
		return id, true
	}
	if id.kind == scaleTargetKind {
		target, known := i.ScaleTarget(ref)
		if !known {
			return id, false
		}
		behind := NewRef("", ref.Namespace, target.Spec.TargetRef)
		id.kind, id.name = behind.Kind.GroupKind(), behind.Name
		if id.source = i.sourceOf(target); id.source != "" {
			id.component = target.Spec.Component
		}
	}
	id.kind.Group = cmp.Or(i.Aliases[id.kind.Group], id.kind.Group)
	return id, true
}

// sourceOf returns the path or expression of a ScaleTarget's count, unless that is the main one.
func (i Identities) sourceOf(target *scalebridgev1.ScaleTarget) string {
	effective := i.MappingOf(target)
	if effective.ReplicasPath == ".spec.replicas" {
		return ""
	}
	return cmp.Or(effective.ReplicasPath, effective.ReplicasExpression)
}

// Object returns the Identity of the object that holds a count, and whether the count is only a part of that.
func (id Identity) Object() (_ Identity, isPart bool) {
	isPart, id.component, id.source = id.source != "", "", ""
	return id, isPart
}

// ScaleTarget returns the ScaleTarget of this cluster that ref names, if it names one.
func (i Identities) ScaleTarget(ref Ref) (*scalebridgev1.ScaleTarget, bool) {
	if ref.Cluster != "" || ref.Kind.GroupKind() != scaleTargetKind {
		return nil, false
	}
	target, err := i.Targets.ScaleTargets(ref.Namespace).Get(ref.Name)
	return target, err == nil
}
