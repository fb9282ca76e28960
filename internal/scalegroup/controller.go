// Package scalegroup keeps the members of each ScaleGroup at their shares, its mirror at their sum
// and its status in step with them.
//
// A sync looks only at caches and hands its writes to the members' syncers, so no worker ever
// waits for a member. Each answer from a member queues the group again.
package scalegroup

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	autoscalinginformers "k8s.io/client-go/informers/autoscaling/v2"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	client "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/scalebridge/v1"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
	listers "scalebridge.dev/scalebridge/pkg/generated/listers/scalebridge/v1"
)

const (
	workers = 4
	// batchDelay folds a burst of changes of pods into one sync.
	batchDelay = 200 * time.Millisecond
)

// Config is what the controller needs from the server.
type Config struct {
	Client      client.ScaleGroupsGetter
	Informers   informers.Interface
	HPAs        autoscalinginformers.TypedHorizontalPodAutoscalerInformer
	Autoscalers *autoscalers.Index
	Events      *events.Reporter
	Clusters    *members.Clusters
	Identities  members.Identities
	Pods        *pods.Cache
	Targets     Targets
}

// Controller reconciles ScaleGroups.
type Controller struct {
	config    Config
	groups    listers.ScaleGroupLister
	loop      *loop.Loop
	interests *pods.Interests

	mu      sync.Mutex
	syncers map[cache.ObjectName]*syncers
}

// New returns a Controller on informers that have not started yet.
func New(config Config) (*Controller, error) {
	c := &Controller{config: config, groups: config.Informers.ScaleGroups().Lister()}
	c.loop = loop.New("scalegroup", workers, c.sync)
	c.interests = config.Pods.NewInterests(c.queueInterested)
	if err := c.addHandlers(); err != nil {
		return nil, fmt.Errorf("watching for ScaleGroups: %w", err)
	}
	return c, nil
}

// Run works for one term of the Lease. The syncers end with ctx, and the next term starts anew
// from the stored statuses.
func (c *Controller) Run(ctx context.Context) {
	c.syncers = map[cache.ObjectName]*syncers{}
	c.queueAll(metav1.NamespaceAll)
	c.loop.Run(ctx)
}

func (c *Controller) sync(ctx context.Context, name cache.ObjectName) error {
	group, err := c.groups.ScaleGroups(name.Namespace).Get(name.Name)
	if err != nil {
		// A lister fails only for an object that is gone. The members keep their counts.
		c.stopSyncers(name)
		return nil //nolint:nilerr // Nothing is left to do.
	}
	running := c.ensureSyncers(ctx, group)
	view := newView(group, running.observe)
	if err := c.observeReadiness(ctx, &view, running); err != nil {
		return err
	}
	decision := decide(view, findConflict(view, c.groupsIn(group.Namespace), c.config.Identities))
	c.writeTogether(ctx, name, running.joint, decision.writes)
	running.setDesired(decision.writes)
	c.warnOfUnfitMetrics(group)
	if next := view.nextDeadline(); next > 0 {
		c.loop.AddAfter(name, next)
	}

	updated := group.DeepCopy()
	updated.Status.ObservedGeneration = group.Generation
	for i, member := range view.members {
		updated.Status.Members[i] = member.status
	}
	for _, condition := range decision.conditions {
		condition.ObservedGeneration = group.Generation
		meta.SetStatusCondition(&updated.Status.Conditions, condition)
	}
	if equality.Semantic.DeepEqual(updated.Status, group.Status) {
		return nil
	}
	// The registry derives the rest of the status from this.
	_, err = c.config.Client.ScaleGroups(group.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c *Controller) groupsIn(namespace string) []*scalebridgev1.ScaleGroup {
	// Listing a cache cannot fail.
	groups, _ := c.groups.ScaleGroups(namespace).List(labels.Everything())
	return groups
}
