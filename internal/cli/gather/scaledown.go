package gather

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// UnsafeTargets returns the ScaleTargets that allow a decrease which their profile denies. It returns what
// it can: a cluster may have no server, or one that is down, of which the reports on its HPAs tell.
func (g *Gatherer) UnsafeTargets(ctx context.Context) (unsafe []diagnose.UnsafeTarget) {
	targets, _ := listOwn[scalebridgev1.ScaleTarget](ctx, g, "scaletargets", g.Namespace)
	for _, target := range targets {
		if target.Spec.Profile == "" || target.Spec.ScaleDown != scalebridgev1.ScaleDownAllow {
			continue
		}
		if g.discover(ctx) != nil {
			return nil
		}
		if g.deniesByDefault(ctx, &target) {
			unsafe = append(unsafe, diagnose.UnsafeTarget{ScaleTarget: &target, Groups: g.groupsOf(ctx, &target)})
		}
	}
	return unsafe
}

// deniesByDefault reports whether a ScaleTarget's mapping denies a decrease, whatever its spec.scaleDown says.
func (g *Gatherer) deniesByDefault(ctx context.Context, target *scalebridgev1.ScaleTarget) bool {
	policy := mapping.ScaleDownOf(g.mappingOf(&target.Spec))
	var workload *unstructured.Unstructured
	if policy.Varies() {
		workload = g.referent(ctx, target.Namespace, target.Spec.TargetRef)
	}
	return policy.For(workload, target.Spec.Component) == scalebridgev1.ScaleDownDeny
}

// groupsOf names the ScaleGroups that write a ScaleTarget's count.
func (g *Gatherer) groupsOf(ctx context.Context, target *scalebridgev1.ScaleTarget) (names []string) {
	isTarget := func(ref scalebridgev1.TargetReference) bool {
		return ref.Kind == subject.ScaleTarget.Kind && ref.Name == target.Name
	}
	for _, object := range g.allOf(ctx, subject.ScaleGroup.GroupKind()) {
		if object.GetNamespace() == target.Namespace && writesTo(object, isTarget) {
			names = append(names, object.GetName())
		}
	}
	return names
}

// writesTo reports whether a ScaleGroup sets the count of a wanted member in this cluster.
func writesTo(object *unstructured.Unstructured, wanted func(scalebridgev1.TargetReference) bool) bool {
	group, ok := convert[scalebridgev1.ScaleGroup](object)
	return ok && group.Spec.Policy != scalebridgev1.GroupPolicyObserve && slices.ContainsFunc(diagnose.LocalMembers(group), wanted)
}
