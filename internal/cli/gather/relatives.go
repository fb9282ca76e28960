package gather

import (
	"context"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// longestChain ends a cycle of owner references.
const longestChain = 8

// readRelatives adds what it can, once the targets are read.
func (g *Gatherer) readRelatives(ctx context.Context, all []*diagnose.Facts) {
	neighbours := map[string][]*diagnose.Facts{}
	for _, facts := range all {
		neighbours[facts.HPA.Namespace] = append(neighbours[facts.HPA.Namespace], facts)
	}
	targets := sync.OnceValue(func() map[[2]string][]*scalebridgev1.ScaleTarget {
		byWorkload := map[[2]string][]*scalebridgev1.ScaleTarget{}
		for _, object := range g.allOf(ctx, subject.ScaleTarget.GroupKind()) {
			if target, ok := convert[scalebridgev1.ScaleTarget](object); ok && target.Spec.Component == "" {
				key := [2]string{target.Namespace, target.Spec.TargetRef.Name}
				byWorkload[key] = append(byWorkload[key], target)
			}
		}
		return byWorkload
	})
	rights := sync.OnceValues(func() (*rbacv1.ClusterRole, error) {
		return g.kube.RbacV1().ClusterRoles().Get(ctx, installName+":targets", metav1.GetOptions{})
	})
	g.each("reading controllers", all, func(facts *diagnose.Facts) {
		if facts.Neighbours = neighbours[facts.HPA.Namespace]; facts.Workload == nil {
			return
		}
		if facts.Controllers = g.controllersOf(ctx, facts.Workload); len(facts.Controllers) > 0 {
			facts.HPAControllers = g.controllersOf(ctx, facts.HPA)
			top := &facts.Controllers[len(facts.Controllers)-1]
			g.readScale(ctx, top)
			if role, err := rights(); err == nil && top.Kind != nil {
				resource := top.Kind.Resource
				granted, _ := rbacvalidation.Covers(role.Rules, []rbacv1.PolicyRule{{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: []string{"get"}}})
				facts.OwnerUngranted = !granted
			}
		}
		if facts.Workload != facts.Target {
			return
		}
		for _, target := range targets()[[2]string{facts.HPA.Namespace, facts.Target.GetName()}] {
			preferred := facts.Bypassed == nil || target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert
			if diagnose.Names(target.Spec.TargetRef, facts.Target) && preferred {
				facts.Bypassed = target
			}
		}
	})
}

// allOf returns the objects of a kind that a cluster may lack, or a user may not list.
func (g *Gatherer) allOf(ctx context.Context, name schema.GroupKind) (all []*unstructured.Unstructured) {
	kind := g.served(name.Group, name.Kind)
	if kind == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, aggregatedTimeout)
	defer cancel()
	for _, objects := range g.collectionOf(ctx, *kind).byNamespace {
		all = append(all, objects...)
	}
	return all
}

// controllersOf follows controller references, up to the first owner that cannot be read.
func (g *Gatherer) controllersOf(ctx context.Context, object metav1.Object) (owners []diagnose.Relative) {
	for ref := metav1.GetControllerOf(object); ref != nil && len(owners) < longestChain; {
		owner := diagnose.Relative{Ref: *ref, Kind: g.served(schema.FromAPIVersionAndKind(ref.APIVersion, "").Group, ref.Kind)}
		if ref = nil; owner.Kind != nil {
			if found, err := g.object(ctx, owner.Kind, object.GetNamespace(), owner.Ref.Name); err == nil && found.GetUID() == owner.Ref.UID {
				owner.Object, ref = found, metav1.GetControllerOf(found)
			}
		}
		owners = append(owners, owner)
	}
	return owners
}

// readScale leaves the Scale nil if there is none, or it does not answer.
func (g *Gatherer) readScale(ctx context.Context, r *diagnose.Relative) {
	if r.Object == nil || r.Kind.ScaleVersion == "" {
		return
	}
	if r.Scale = g.collectionOf(ctx, *r.Kind).scaleOf()(r.Object); r.Scale != nil {
		return
	}
	if scale, err := g.getScale(ctx, r.Kind, r.Object.GetNamespace(), r.Ref.Name); err == nil {
		r.Scale = scale
	}
}
