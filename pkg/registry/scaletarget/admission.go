package scaletarget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/memo"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// admission chooses a ScaleTarget's profile and checks its author's rights. It hooks into the
// store, which is after every mutating webhook and where no flag can switch it off.
type admission struct {
	Config
}

func (a admission) beginCreate(ctx context.Context, obj runtime.Object, _ *metav1.CreateOptions) (registry.FinishFunc, error) {
	target := obj.(*scalebridge.ScaleTarget)
	if errs := (strategy{}).Validate(ctx, target); len(errs) > 0 {
		return nil, apierrors.NewInvalid(kind.GroupKind(), target.Name, errs)
	}
	if target.Spec.Profile == "" {
		if err := a.chooseProfile(ctx, target); err != nil {
			return nil, err
		}
	}
	if err := a.defaultScaleDown(ctx, target); err != nil {
		return nil, err
	}
	return stored.FinishNothing, a.checkAuthor(ctx, target)
}

func (a admission) beginUpdate(ctx context.Context, obj, oldObj runtime.Object, _ *metav1.UpdateOptions) (registry.FinishFunc, error) {
	target, old := obj.(*scalebridge.ScaleTarget), oldObj.(*scalebridge.ScaleTarget)
	// A manifest that left the choice to the server goes on leaving it out.
	target.Spec.Profile = cmp.Or(target.Spec.Profile, old.Spec.Profile)
	target.Status.Access = old.Status.Access
	if err := a.updateScaleDown(ctx, target, old); err != nil {
		return nil, err
	}

	if equality.Semantic.DeepEqual(target.Spec, old.Spec) {
		if access.MayRenew(ctx) {
			// Labels and finalizers stay open to authors who fail the check.
			_ = a.checkAuthor(ctx, target)
		}
		return stored.FinishNothing, nil
	}
	if errs := (strategy{}).ValidateUpdate(ctx, target, old); len(errs) > 0 {
		return nil, apierrors.NewInvalid(kind.GroupKind(), target.Name, errs)
	}
	return stored.FinishNothing, a.checkAuthor(ctx, target)
}

func (a admission) chooseProfile(ctx context.Context, target *scalebridge.ScaleTarget) error {
	all, err := a.Profiles.List(ctx, metav1.ListOptions{})
	if err != nil {
		return apierrors.NewServiceUnavailable(fmt.Sprintf("cannot list the ScaleProfiles: %v", err))
	}
	spec := &served(target).Spec
	found, _ := a.kindOf(ctx, spec.TargetRef) // checkAuthor tells of a failure.
	fitting := profiles.Needed(profiles.Fitting(all.Items, spec), spec, found.HasScale)
	if len(fitting) > 1 && spec.Component != "" && spec.Mapping == nil {
		if object := a.peek(ctx, target); object != nil {
			if having := profiles.Having(fitting, object, spec.Component); len(having) == 1 {
				fitting = having
			}
		}
	}
	var names []string
	for _, profile := range fitting {
		names = append(names, profile.Name)
	}
	if len(names) == 1 {
		target.Spec.Profile = names[0]
	} else if len(names) > 1 {
		warning.AddWarning(ctx, "", "spec.profile: none is used, because several fit; name one of: "+strings.Join(names, ", "))
	}
	return nil
}

func (a admission) kindOf(ctx context.Context, ref scalebridgev1.TargetReference) (kinds.Kind, error) {
	return memo.Do(ctx, ref, func() (kinds.Kind, error) { return a.Kinds.Refresh(ctx, targets.KindOf(ref)) })
}

// checkAuthor records the author's rights to the target, or changes nothing and says why.
func (a admission) checkAuthor(ctx context.Context, target *scalebridge.ScaleTarget) error {
	ref := scalebridgev1.TargetReference(target.Spec.TargetRef)
	base, profileExists, err := a.profileMapping(ctx, target)
	if err != nil {
		return err
	}
	compiled, errs := compileOver(base, target.Spec.Mapping)
	if len(errs) > 0 {
		return apierrors.NewInvalid(kind.GroupKind(), target.Name, errs)
	}

	found, err := a.kindOf(ctx, ref)
	installed, targetResource := err == nil, found.Resource.GroupResource()
	switch {
	case errors.Is(err, kinds.ErrNotInstalled):
		targetResource = schema.GroupResource{Group: targets.KindOf(ref).Group, Resource: access.AnyResource}
	case err != nil:
		return apierrors.NewServiceUnavailable(fmt.Sprintf("cannot look up the kind %s: %v", ref.Kind, err))
	case !found.Namespaced:
		return invalid(target, field.Invalid(field.NewPath("spec", "targetRef", "kind"), ref.Kind, "is cluster-scoped, but a target must be in the ScaleTarget's namespace"))
	}

	// A profile that is yet to come will most likely have a path, so the rights for one are recorded if they are held.
	readsObject := compiled.ReadsObject()
	grants, err := a.Access.Check(ctx, resource, target.Name, access.ToTarget(targetResource, ref.Name, readsObject || !profileExists))
	if apierrors.IsForbidden(err) && !readsObject && !profileExists {
		grants, err = a.Access.Check(ctx, resource, target.Name, access.ToScale(targetResource, ref.Name))
	}
	if err != nil {
		return err
	}
	target.Status.Access = grants

	if installed && !compiled.ReadOnly() {
		owner, _ := memo.Do(ctx, ref, func() (*metav1.OwnerReference, error) {
			return a.Targets.Owner(ctx, found.Resource, cache.NewObjectName(target.Namespace, ref.Name)), nil
		})
		if owner != nil {
			warning.AddWarning(ctx, "", fmt.Sprintf("%s %q is owned by %s %q, whose controller is likely to undo each change of its count; target that owner instead",
				ref.Kind, ref.Name, owner.Kind, owner.Name))
		}
	}
	return nil
}

// profileMapping reads past the informer, since a profile and its first ScaleTarget often come in one apply.
func (a admission) profileMapping(ctx context.Context, target *scalebridge.ScaleTarget) (base scalebridgev1.Mapping, exists bool, err error) {
	name := target.Spec.Profile
	if name == "" {
		return base, true, nil
	}
	profile, err := memo.Do(ctx, name, func() (*scalebridgev1.ScaleProfile, error) { return a.Profiles.Get(ctx, name, metav1.GetOptions{}) })
	if apierrors.IsNotFound(err) {
		warning.AddWarning(ctx, "", fmt.Sprintf("spec.profile: ScaleProfile %q does not exist, and until it does there is no Scale", name))
		return base, false, nil
	}
	if err != nil {
		return base, false, apierrors.NewServiceUnavailable(fmt.Sprintf("cannot read ScaleProfile %q: %v", name, err))
	}
	described := schema.GroupKind{Group: profile.Spec.Group, Kind: profile.Spec.Kind}
	if wanted := targets.KindOf(scalebridgev1.TargetReference(target.Spec.TargetRef)).GroupKind(); described != wanted {
		return base, false, invalid(target, field.Invalid(field.NewPath("spec", "profile"), name, fmt.Sprintf("describes %s, not %s", described, wanted)))
	}
	return mapping.OfProfile(&profile.Spec, target.Spec.Component), true, nil
}

func invalid(target *scalebridge.ScaleTarget, err *field.Error) error {
	return apierrors.NewInvalid(kind.GroupKind(), target.Name, field.ErrorList{err})
}
