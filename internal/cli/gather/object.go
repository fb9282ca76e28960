package gather

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Object reads an object in the scope's namespace, and all that its count may be set through.
// It fails only if it cannot read discovery.
func (g *Gatherer) Object(ctx context.Context, kind schema.GroupKind, name string) (*diagnose.Object, error) {
	if err := g.discover(ctx); err != nil {
		return nil, err
	}
	o := &diagnose.Object{Relative: diagnose.Relative{Ref: metav1.OwnerReference{Kind: kind.Kind, Name: name}}}
	served := g.served(kind.Group, kind.Kind)
	if served == nil {
		o.Err = fmt.Errorf("%s is cluster-scoped or not served at present, so no HPA can scale it", kind)
		return o, nil
	}
	object, err := g.dynamic.Resource(served.Resource).Namespace(g.Namespace).Get(ctx, name, metav1.GetOptions{})
	if o.Err = err; err == nil {
		o.Relative = g.relativeOf(object)
		g.readFronts(ctx, o)
		g.readScale(ctx, &o.Relative)
		g.readScale(ctx, o.Outermost())
	}
	return o, ctx.Err()
}

func (g *Gatherer) relativeOf(object *unstructured.Unstructured) diagnose.Relative {
	kind := object.GroupVersionKind()
	return diagnose.Relative{Ref: *metav1.NewControllerRef(object, kind), Kind: g.served(kind.Group, kind.Kind), Object: object}
}

func (g *Gatherer) readFronts(ctx context.Context, o *diagnose.Object) {
	// Whatever renders one of these is no way to its count.
	if group := o.Kind.Resource.Group; group != scalebridgev1.GroupName && group != keda.Group {
		o.Fronts = g.controllersOf(ctx, o.Object)
	}
	leadsThere := func(ref scalebridgev1.TargetReference) bool {
		return diagnose.Names(ref, o.Object) || slices.ContainsFunc(o.Fronts, func(r diagnose.Relative) bool { return r.Object != nil && diagnose.Names(ref, r.Object) })
	}
	podLabels, _, _ := unstructured.NestedStringMap(o.Object.Object, "spec", "template", "metadata", "labels")
	for _, object := range g.allOf(ctx, subject.ScaleTarget.GroupKind()) {
		target, ok := convert[scalebridgev1.ScaleTarget](object)
		if !ok || !leadsThere(target.Spec.TargetRef) {
			continue
		}
		// Of an owner's components, only one is this workload.
		selector, err := labels.Parse(target.Status.Selector)
		if target.Spec.Component == "" || podLabels == nil || err != nil || selector.Matches(labels.Set(podLabels)) || diagnose.Names(target.Spec.TargetRef, o.Object) {
			o.Fronts = append(o.Fronts, g.relativeOf(object))
		}
	}
	for _, object := range g.allOf(ctx, subject.ScaleGroup.GroupKind()) {
		if writesTo(object, leadsThere) {
			o.Fronts = append(o.Fronts, g.relativeOf(object))
		}
	}
	for _, object := range g.allOf(ctx, keda.WithKind("ScaledObject").GroupKind()) {
		scaler, ok := convert[diagnose.ScaledObject](object)
		if ok && scaler.UID == o.Ref.UID {
			o.Scaler = scaler
		}
		ref := scaler.Spec.ScaleTargetRef
		if ok && leadsThere(scalebridgev1.TargetReference{APIVersion: cmp.Or(ref.APIVersion, "apps/v1"), Kind: cmp.Or(ref.Kind, "Deployment"), Name: ref.Name}) {
			o.Fronts = append(o.Fronts, g.relativeOf(object))
		}
	}
}
