package scalegroup

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/warning"

	"scalebridge.dev/scalebridge/internal/kube/memo"
	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge/validation"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// firstReadTimeout is how long the author of a spec waits for its new members. The controller
// reads the ones that are slower.
const firstReadTimeout = 3 * time.Second

// hooks do the part of writing a whole group that asks other servers and can fail, which a strategy
// cannot. They leave the group with the status that it is to be stored with.
type hooks struct {
	Config
	// createCount and updateCount are the scale package's hooks, which settle spec.replicas.
	createCount registry.BeginCreateFunc
	updateCount registry.BeginUpdateFunc
}

func (h *hooks) beginCreate(ctx context.Context, obj runtime.Object, options *metav1.CreateOptions) (registry.FinishFunc, error) {
	group := obj.(*scalebridge.ScaleGroup)
	group.Generation, group.Status = 1, scalebridge.ScaleGroupStatus{}
	dropUnusedTotal(ctx, group)
	finish, err := h.createCount(ctx, group, options)
	if err != nil {
		return nil, err
	}
	group.Status.CreatedAfter = group.Status.CountChangedAfter
	if err := h.admitSpec(ctx, group, &scalebridge.ScaleGroup{}); err != nil {
		return nil, err
	}
	summarize(group)
	return finish, nil
}

func (h *hooks) beginUpdate(ctx context.Context, obj, oldObj runtime.Object, options *metav1.UpdateOptions) (registry.FinishFunc, error) {
	group, old := obj.(*scalebridge.ScaleGroup), oldObj.(*scalebridge.ScaleGroup)
	group.Status = *old.Status.DeepCopy()
	dropUnusedTotal(ctx, group)
	finish := registry.FinishFunc(stored.FinishNothing)
	if group.Spec.Policy != scalebridge.GroupPolicyObserve {
		var err error
		if finish, err = h.updateCount(ctx, group, old, options); err != nil {
			return nil, err
		}
	}
	if equality.Semantic.DeepEqual(group.Spec, old.Spec) {
		h.renewAccess(ctx, group)
		return finish, nil
	}
	return finish, h.admitSpec(ctx, group, old)
}

// dropUnusedTotal keeps a total out of a group that only observes. It would go out of date there,
// and be imposed on the members the day the policy changes.
func dropUnusedTotal(ctx context.Context, group *scalebridge.ScaleGroup) {
	if spec := &group.Spec; spec.Policy == scalebridge.GroupPolicyObserve && spec.Replicas != nil && *spec.Replicas >= 0 {
		warning.AddWarning(ctx, "", "spec.replicas is not stored: with spec.policy Observe, the total is the sum of the members' own counts")
		spec.Replicas = nil
	}
}

// admitSpec checks a new spec and its author, and only then reads the members on their behalf.
func (h *hooks) admitSpec(ctx context.Context, group, old *scalebridge.ScaleGroup) error {
	if errs := validation.ValidateScaleGroup(group); len(errs) > 0 {
		return apierrors.NewInvalid(storedKind.Kind.GroupKind(), group.Name, errs)
	}
	needs, err := h.needs(ctx, group)
	if err != nil {
		return err
	}
	if group.Status.Access, err = h.Access.Check(ctx, resource, group.Name, needs...); err != nil {
		return err
	}
	if errs := validation.ValidateDistinctWorkloads(&group.Spec, func(cluster string, ref scalebridge.TargetReference) members.Identity {
		id, _ := h.Identities.Of(members.NewRef(cluster, group.Namespace, ref))
		return id
	}); len(errs) > 0 {
		return apierrors.NewInvalid(storedKind.Kind.GroupKind(), group.Name, errs)
	}
	group.Status.Members = h.memberStatuses(ctx, group, old)
	return nil
}

// memberStatuses returns one entry for each member of the spec, in its order. What is known goes
// with the workload, not with the member's name. New workloads are read now, so that the Scale
// has its counts and its selector from creation on, and an autoscaler sees no gap after an edit.
func (h *hooks) memberStatuses(ctx context.Context, group, old *scalebridge.ScaleGroup) []scalebridge.GroupMemberStatus {
	refOf := func(member scalebridge.GroupMember) members.Ref {
		return members.NewRef(member.Cluster, group.Namespace, member.TargetRef)
	}
	known := map[members.Ref]scalebridge.GroupMemberStatus{}
	for i, status := range old.Status.Members {
		known[refOf(old.Spec.Members[i]).Unversioned()] = status
	}

	ctx, cancel := context.WithTimeout(ctx, firstReadTimeout)
	defer cancel()
	statuses := make([]scalebridge.GroupMemberStatus, len(group.Spec.Members))
	var reads sync.WaitGroup
	for i, member := range group.Spec.Members {
		ref := refOf(member)
		if status, ok := known[ref.Unversioned()]; ok {
			status.Name = member.Name
			statuses[i] = status
			continue
		}
		reads.Go(func() {
			scale, err := memo.Do(ctx, ref, func() (members.Scale, error) { return h.Clusters.Read(ctx, ref) })
			status := scalebridgev1.GroupMemberStatus{Name: member.Name}
			if err == nil {
				status = members.Observation{Scale: &scale}.Update(status, ref)
			} else {
				status = members.Observation{ReadErr: err}.Update(status, ref)
			}
			statuses[i] = scalebridge.GroupMemberStatus(status)
		})
	}
	reads.Wait()
	return statuses
}
