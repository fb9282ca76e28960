package scalegroup

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// A group has an interest in the pods of each member, under a name that no object can have.
func interestOf(group cache.ObjectName, member string) cache.ObjectName {
	return cache.NewObjectName(group.Namespace, group.Name+"/"+member)
}

func (c *Controller) queueInterested(interest cache.ObjectName) {
	group, _, _ := strings.Cut(interest.Name, "/")
	c.loop.AddAfter(cache.NewObjectName(interest.Namespace, group), batchDelay)
}

// observeReadiness sets the ready replicas of the members that have just been read. It fails until the pods are cached.
func (c *Controller) observeReadiness(ctx context.Context, v *view, running *syncers) error {
	for i := range v.members {
		member := &v.members[i]
		switch {
		case member.gone:
			member.status.ReadyReplicas = new(int32(0))
		case !member.reachable():
		case member.ref.Cluster != "":
			if member.status.ReadyReplicas = member.Ready; member.Ready == nil {
				v.readinessNeeds(member, "the right to get the workload, and its status.readyReplicas")
			}
		default:
			if err := c.countReadyPods(ctx, v, member, running); err != nil {
				return err
			}
		}
	}
	return nil
}

// readinessNeeds says why a member's ready replicas are not known. That matters only to a group that sets counts.
func (v *view) readinessNeeds(member *workload, what string) {
	if member.status.ReadyReplicas = nil; v.group.Spec.Replicas != nil {
		member.status.Message = "its ready replicas are not known, so it is taken to run what it is asked for; that needs " + what
	}
}

func (c *Controller) countReadyPods(ctx context.Context, v *view, member *workload, running *syncers) error {
	const aSelector = "a selector that matches its pods"
	interest := interestOf(cache.MetaObjectToName(v.group), member.status.Name)
	selector, err := labels.Parse(member.Scale.Selector)
	if err != nil || selector.Empty() {
		v.readinessNeeds(member, aSelector)
		return nil //nolint:nilerr // The status says so.
	}
	c.interests.Set(interest, selector)
	running.interests.Insert(interest)
	selected, err := c.config.Pods.Select(ctx, interest.Namespace, selector)
	if err != nil {
		return err
	}
	// Once its pods have been seen, such a gap is only the cache lagging behind the workload's status.
	if len(selected) == 0 && member.Scale.Replicas > 0 && member.status.ReadyReplicas == nil {
		v.readinessNeeds(member, aSelector)
		return nil
	}
	var ready, podsPerReplica int32
	for _, pod := range selected {
		if pods.Ready(pod) {
			ready++
		}
	}
	if target, ok := c.config.Identities.ScaleTarget(member.ref); ok {
		podsPerReplica = target.Status.PodsPerReplica
	}
	member.status.ReadyReplicas = new(ready / cmp.Or(podsPerReplica, 1))
	return nil
}
