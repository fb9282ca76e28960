// Package scaletarget keeps the status of ScaleTargets current, records the changes of a count that
// were made behind the server's back, and undoes them where it is told to.
package scaletarget

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	autoscalinginformers "k8s.io/client-go/informers/autoscaling/v2"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
	listers "scalebridge.dev/scalebridge/pkg/generated/listers/scalebridge/v1"
)

const (
	workers = 4
	// batchDelay folds a burst of changes, of pods above all, into one write of the status.
	batchDelay = 200 * time.Millisecond
	// pollPeriod is for what no watch announces: a CRD or a right that arrives, and any change
	// while the target's kind cannot be watched.
	pollPeriod = 4 * time.Second
)

// Config is what the controller needs.
type Config struct {
	Status       targetstatus.Writer
	Backlog      *targetstatus.Backlog
	ScaleTargets informers.TypedScaleTargetInformer
	ScaleGroups  informers.TypedScaleGroupInformer
	HPAs         autoscalinginformers.TypedHorizontalPodAutoscalerInformer
	Autoscalers  *autoscalers.Index
	Targets      *targets.Client
	Pods         *pods.Cache
	Events       *events.Reporter
}

// Controller reconciles ScaleTargets.
type Controller struct {
	status      targetstatus.Writer
	backlog     *targetstatus.Backlog
	informer    informers.ScaleTargetIndexInformer
	lister      listers.ScaleTargetLister
	groups      listers.ScaleGroupLister
	autoscalers *autoscalers.Index
	targets     *targets.Client
	events      *events.Reporter
	loop        *loop.Loop
	interests   *pods.Interests
	// observations are by name, and have the first list once firstList has synced.
	observations sync.Map
	firstList    cache.ResourceEventHandlerRegistration
}

// New returns a controller that queues work from now on.
func New(config Config) (*Controller, error) {
	c := &Controller{
		status: config.Status, backlog: config.Backlog, informer: config.ScaleTargets.TypedInformer(), lister: config.ScaleTargets.Lister(), groups: config.ScaleGroups.Lister(),
		autoscalers: config.Autoscalers, targets: config.Targets, events: config.Events,
	}
	c.loop = loop.New("scaletarget", workers, c.sync)
	soon := func(name cache.ObjectName) { c.loop.AddAfter(name, batchDelay) }
	c.interests = config.Pods.NewInterests(soon)
	config.Targets.OnChange(soon)
	_, queueErr := c.informer.AddEventHandler(c.loop.Handler())
	firstList, err := c.informer.AddTypedEventHandler(informers.ScaleTargetDetailedHandlerFuncs{AddFunc: c.noteStartVersion})
	if err := errors.Join(queueErr, err, c.watchUsers(config)); err != nil {
		return nil, fmt.Errorf("watching for ScaleTargets: %w", err)
	}
	c.firstList = firstList
	return c, nil
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	if cache.WaitForCacheSync(ctx.Done(), c.firstList.HasSynced) {
		c.loop.Run(ctx)
	}
}

func (c *Controller) sync(ctx context.Context, name cache.ObjectName) error {
	target, err := c.lister.ScaleTargets(name.Namespace).Get(name.Name)
	if err != nil {
		c.interests.Set(name, nil)
		c.observations.Delete(name)
		return nil //nolint:nilerr // A lister fails only for an object that is gone.
	}
	// If the status has anything else to say, this replica's waiting records are stored with that.
	target, known := c.backlog.Show(target), c.observationsOf(name)
	// The history is never changed in place, and a shared one is compared at a glance.
	status := target.Status.DeepCopy()
	status.History = target.Status.History

	view, err := c.targets.Read(ctx, target)
	var external *scalebridgev1.ScaleChange
	if err == nil && isAbout(target, view) && !view.Unset && status.DesiredReplicas != nil && *status.DesiredReplicas != view.Replicas {
		var wait time.Duration
		if view, external, wait, err = c.investigate(ctx, target, view, known); wait > 0 {
			c.loop.AddAfter(name, wait)
			return nil
		}
	}
	known.divergedVersion, known.accepted = "", target.Spec.ExternalChanges != scalebridgev1.ExternalChangesRevert

	var advice string
	if err == nil {
		// A pod that changed before the interest was set would go unnoticed.
		c.interests.Set(name, view.Selector)
		view, err = view.Recount(ctx)
	}
	if err == nil {
		if !isAbout(target, view) {
			status.LastWrittenReplicas, external = nil, nil
		}
		c.recordExternal(status, target, external)
		if status.LastWrittenReplicas != nil && c.restored(known) {
			status.LastWrittenReplicas = &view.Written
		}
		describeCount(status, target.Generation, view)
		advice, err = view.CheckRights(ctx)
	} else {
		c.interests.Set(name, nil)
		status.Replicas, external, view = nil, nil, nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	describeReadiness(status, target.Generation, advice, err)
	if wait := c.describeLostHPA(status, target, known); wait > 0 {
		c.loop.AddAfter(name, wait)
	}
	contest := history.ContestAt(time.Now(), status.History)
	if describeContest(status, target, contest) {
		c.loop.AddAfter(name, pollPeriod)
	}
	if mayEndUnannounced := err != nil && targets.AsNotReady(err).NeedsRequeue(); mayEndUnannounced || advice != "" || c.targets.Unwatched(ctx, target) {
		c.loop.AddAfter(name, pollPeriod)
	}

	if !equality.Semantic.DeepEqual(status, &target.Status) {
		return c.updateStatus(ctx, target, status, external, view)
	}
	if err != nil {
		return nil
	}
	known.startVersion = ""
	if time.Now().Before(contest.NextRevert) {
		return nil
	}
	if status.LastWrittenReplicas == nil {
		return c.start(ctx, target, view)
	}
	return c.revert(ctx, target, view)
}

// updateStatus is conditional on the version that was read, which is what keeps a write through
// the scale subresource from being recorded a second time as an external one. view is nil if the
// target cannot be read.
func (c *Controller) updateStatus(ctx context.Context, target *scalebridgev1.ScaleTarget, status *scalebridgev1.ScaleTargetStatus,
	external *scalebridgev1.ScaleChange, view *targets.View,
) error {
	updated := *target
	updated.Status = *status
	if err := c.status.Replace(ctx, &updated); err != nil {
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	if external != nil && !view.ReadOnly {
		c.events.Warn(subject.ScaleTarget, target, eventExternalChange, externalMessage(target, external))
	}
	// Until the status was stored, the ownership may have been the only trace of a write.
	if view != nil && target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert && target.Status.ObservedGeneration != target.Generation {
		view.Disown(ctx)
	}
	return nil
}
