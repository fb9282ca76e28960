package gather

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// UnsafeTargets returns the ScaleTargets that allow a decrease which their profile denies. It returns what
// it can: a cluster may have no server, or one that is down, of which the reports on its HPAs tell.
func UnsafeTargets(ctx context.Context, config *rest.Config, namespace string) (unsafe []diagnose.UnsafeTarget) {
	g, err := newGatherer(config, Scope{Namespace: namespace})
	if err != nil {
		return nil
	}
	allowing := g.allowingTargets(ctx)
	if len(allowing) == 0 || g.discover(ctx) != nil {
		return nil
	}
	for _, target := range allowing {
		if g.deniesByDefault(ctx, target) {
			unsafe = append(unsafe, diagnose.UnsafeTarget{ScaleTarget: target, Groups: g.groupsOf(ctx, target)})
		}
	}
	return unsafe
}

func (g *gatherer) allowingTargets(ctx context.Context) (allowing []*scalebridgev1.ScaleTarget) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client := g.dynamic.Resource(scalebridgev1.SchemeGroupVersion.WithResource("scaletargets")).Namespace(g.Namespace)
	_ = eachItem(ctx, client.List, func(object *unstructured.Unstructured) {
		if target, ok := convert[scalebridgev1.ScaleTarget](object); ok && target.Spec.Profile != "" && target.Spec.ScaleDown == scalebridgev1.ScaleDownAllow {
			allowing = append(allowing, target)
		}
	})
	return allowing
}

// deniesByDefault reports whether a ScaleTarget's mapping denies a decrease, whatever its spec.scaleDown says.
func (g *gatherer) deniesByDefault(ctx context.Context, target *scalebridgev1.ScaleTarget) bool {
	policy := mapping.ScaleDownOf(g.mappingOf(&target.Spec))
	var workload *unstructured.Unstructured
	if policy.Varies() {
		workload = g.workloadOf(ctx, target)
	}
	return policy.For(workload, target.Spec.Component) == scalebridgev1.ScaleDownDeny
}

// groupsOf names the ScaleGroups that write a ScaleTarget's count.
func (g *gatherer) groupsOf(ctx context.Context, target *scalebridgev1.ScaleTarget) (names []string) {
	isTarget := func(member scalebridgev1.GroupMember) bool {
		return member.Cluster == "" && member.TargetRef.Kind == subject.ScaleTarget.Kind && member.TargetRef.Name == target.Name
	}
	for _, object := range g.allOf(ctx, subject.ScaleGroup.GroupKind()) {
		if object.GetNamespace() != target.Namespace {
			continue
		}
		if group, ok := convert[scalebridgev1.ScaleGroup](object); ok && group.Spec.Policy != scalebridgev1.GroupPolicyObserve && slices.ContainsFunc(group.Spec.Members, isTarget) {
			names = append(names, group.Name)
		}
	}
	return names
}
