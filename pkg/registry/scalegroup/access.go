package scalegroup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/memo"
	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// needs lists the rights that the author of a group must hold.
func (h *hooks) needs(ctx context.Context, group *scalebridge.ScaleGroup) ([]scalebridge.AccessGrant, error) {
	var needs []scalebridge.AccessGrant
	add := func(ref members.Ref, path *field.Path) error {
		if ref.Cluster != "" {
			// What may be done there is for that cluster to say, through the kubeconfig's rights.
			needs = append(needs, scalebridge.AccessGrant{Group: scalebridge.GroupName, Resource: "clusters", Name: ref.Cluster, Verbs: []string{"use"}})
			return nil
		}
		kind, err := memo.Do(ctx, ref.Kind, func() (kinds.Kind, error) { return h.Clusters.LocalKind(ctx, ref.Kind) })
		switch {
		case errors.Is(err, kinds.ErrNotInstalled):
			needs = append(needs, access.ToScale(schema.GroupResource{Group: ref.Kind.Group, Resource: access.AnyResource}, ref.Name))
		case err != nil:
			return apierrors.NewServiceUnavailable(fmt.Sprintf("%s: cannot look up the kind %s: %v", path, ref.Kind.GroupKind(), err))
		case !kind.Namespaced:
			return apierrors.NewInvalid(storedKind.Kind.GroupKind(), group.Name, field.ErrorList{
				field.Invalid(path.Child("kind"), ref.Kind.Kind, "is cluster-scoped; a group scales only workloads of its own namespace"),
			})
		default:
			needs = append(needs, access.ToScale(kind.Resource.GroupResource(), ref.Name))
		}
		return nil
	}

	spec := field.NewPath("spec")
	for i, member := range group.Spec.Members {
		if err := add(members.NewRef(member.Cluster, group.Namespace, member.TargetRef), spec.Child("members").Index(i).Child("targetRef")); err != nil {
			return nil, err
		}
	}
	if mirror := group.Spec.MirrorTo; mirror != nil {
		if err := add(members.NewRef(mirror.Cluster, group.Namespace, *mirror), spec.Child("mirrorTo")); err != nil {
			return nil, err
		}
	}
	return needs, nil
}

// renewAccess records the rights of whoever updates a group that has come to need more, if they
// hold them. If not, their update still goes through, since it leaves the spec alone.
func (h *hooks) renewAccess(ctx context.Context, group *scalebridge.ScaleGroup) {
	if !access.MayRenew(ctx) || !meta.IsStatusConditionTrue(group.Status.Conditions, scalebridgev1.ConditionDegraded) {
		return
	}
	needs, err := h.needs(ctx, group)
	if err != nil || !slices.ContainsFunc(needs, func(need scalebridge.AccessGrant) bool { return !access.Covers(group.Status.Access, need) }) {
		return
	}
	if grants, err := h.Access.Check(ctx, resource, group.Name, needs...); err == nil {
		group.Status.Access = grants
	}
}
