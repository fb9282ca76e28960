package deploymentconfig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/rollout"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

func recreates(config *appsv1.DeploymentConfig) bool {
	return config.Spec.Strategy.Type == appsv1.DeploymentStrategyTypeRecreate
}

// rulesOf relies on defaulting, which gives the chosen strategy all its parameters.
func rulesOf(config *appsv1.DeploymentConfig) rollout.Config {
	spec, strategy := &config.Spec, &config.Spec.Strategy
	rules := rollout.Config{
		Replicas:     *spec.Replicas,
		Paused:       spec.Paused,
		Test:         spec.Test,
		Recreate:     recreates(config),
		HookDeadline: time.Duration(*strategy.ActiveDeadlineSeconds) * time.Second,
		Hooks:        map[rollout.Stage]appsv1.LifecycleHookFailurePolicy{},
		HistoryLimit: spec.RevisionHistoryLimit,
	}
	if params := strategy.RollingParams; rules.Recreate {
		rules.Timeout = time.Duration(*strategy.RecreateParams.TimeoutSeconds) * time.Second
	} else {
		rules.Timeout = time.Duration(*params.TimeoutSeconds) * time.Second
		rules.MaxSurge, rules.MaxUnavailable = *params.MaxSurge, *params.MaxUnavailable
	}
	for stage, hook := range revisions.Hooks(strategy) {
		if hook.ExecNewPod != nil {
			rules.Hooks[stage] = hook.FailurePolicy
		}
	}
	return rules
}

// state gathers what the next step depends on, except for the hook pods.
func (p *pass) state(ctx context.Context) (rollout.State, error) {
	state := rollout.State{Config: p.rules, Now: p.now}
	for _, r := range p.owned {
		seen := r.state
		if p.rules.Recreate {
			selected, err := p.pods.Select(ctx, r.Namespace, labels.SelectorFromValidatedSet(labels.Set{appsv1.RevisionPodLabel: r.Name}))
			if err != nil {
				return state, err
			}
			seen.Lingering = slices.ContainsFunc(selected, func(pod *corev1.Pod) bool {
				return metav1.IsControlledBy(pod, r) && !pods.Finished(pod)
			})
		}
		state.Revisions = append(state.Revisions, seen)
	}
	return state, nil
}

// create makes the latest revision with its first step taken, which saves a write and a wait.
func (p *pass) create(ctx context.Context) error {
	rc, err := revisions.New(p.config)
	if err != nil {
		return err
	}
	if rc.OwnerReferences, err = p.owners(ctx); err != nil {
		p.obstacle = &obstacle{reasonCreateError, err.Error()}
		return err
	}
	state, err := p.state(ctx)
	if err != nil {
		return err
	}
	state.Revisions = append(state.Revisions, newRevision(rc, nil).state)
	first := rollout.Next(state).Revisions[len(p.owned)]
	rc.Spec.Replicas = &first.Replicas
	for key, value := range annotationsOf(&first) {
		if value != "" {
			rc.Annotations[key] = value
		}
	}

	created, err := p.host.ReplicationControllers(rc.Namespace).Create(ctx, rc, metav1.CreateOptions{})
	if err != nil {
		err = fmt.Errorf("creating replication controller %q: %w", rc.Name, err)
		p.obstacle = &obstacle{reasonCreateError, err.Error()}
		return err
	}
	p.wrote(p.config, created)
	p.noteAnchored(created.UID)
	p.owned = append(p.owned, newRevision(created, revisions.FingerprintOf(p.config.Spec.Template)))
	p.event(corev1.EventTypeNormal, "DeploymentCreated", "Created new replication controller %q for version %d", rc.Name, first.Number)
	return nil
}

// roll carries out the next step.
func (p *pass) roll(ctx context.Context) error {
	newest := p.newest()
	if newest == nil {
		return nil
	}
	state, err := p.state(ctx)
	if err != nil {
		return err
	}
	if state.HookPods, err = p.readHooks(ctx); err != nil {
		return err
	}
	step := rollout.Next(state)
	if !step.Recheck.IsZero() {
		p.loop.AddAfter(cache.MetaObjectToName(p.config), step.Recheck.Sub(p.now))
	}

	for _, stage := range step.StopHooks {
		if err := p.deletePod(ctx, revisions.HookPodName(newest.Name, stage), nil); err != nil {
			return err
		}
	}
	// The newest goes first: its record of a pause describes the sizes from before this step.
	for i := range slices.Backward(p.owned) {
		if err := p.store(ctx, i, &step.Revisions[i]); err != nil {
			return err
		}
	}
	p.reportHooks(&state, &step.Revisions[len(p.owned)-1])
	return errors.Join(p.startHook(ctx, step.StartHook), p.stopAbandonedHooks(ctx), p.prune(ctx, step.Prune))
}

// store writes what the step has changed of one revision, and nothing else, so that it cannot undo
// a cancellation or a retry that the cache has not shown yet.
func (p *pass) store(ctx context.Context, i int, next *rollout.Revision) error {
	r := p.owned[i]
	var patch revisionPatch
	if next.Replicas != r.state.Replicas {
		patch.Spec.Replicas = &next.Replicas
	}
	if r == p.newest() && r.minReadySeconds != p.config.Spec.MinReadySeconds {
		patch.Spec.MinReadySeconds = &p.config.Spec.MinReadySeconds
	}
	before, changed := annotationsOf(&r.state), map[string]*string{}
	for key, value := range annotationsOf(next) {
		switch value {
		case before[key]:
		case "":
			changed[key] = nil
		default:
			changed[key] = &value
		}
	}
	if len(changed) == 0 && patch.Spec == (specPatch{}) {
		return nil
	}
	patch.Metadata.Annotations = changed
	stored, err := p.patch(ctx, r, patch)
	if err != nil {
		return err
	}
	p.owned[i] = stored

	switch {
	case next.Phase == r.state.Phase:
	case next.Phase == appsv1.RevisionComplete:
		p.event(corev1.EventTypeNormal, "RolloutComplete", "Replication controller %q is rolled out", r.Name)
	case next.Phase == appsv1.RevisionFailed && next.Cancelled:
		p.event(corev1.EventTypeNormal, reasonCancelled, "The rollout of %q was stopped: %s", r.Name, next.Reason)
	case next.Phase == appsv1.RevisionFailed:
		p.event(corev1.EventTypeWarning, "RolloutFailed", "The rollout of %q failed: %s", r.Name, next.Reason)
	}
	return nil
}

func (p *pass) prune(ctx context.Context, numbers []int64) error {
	for _, r := range p.owned {
		if !slices.Contains(numbers, r.state.Number) || r.DeletionTimestamp != nil {
			continue
		}
		if err := p.deleteRevision(ctx, r, nil); err != nil {
			return err
		}
	}
	return nil
}

// deleteRevision deletes this very ReplicationController, and only at a version if one is given.
func (c *Controller) deleteRevision(ctx context.Context, r *revision, version *string) error {
	err := c.host.ReplicationControllers(r.Namespace).Delete(ctx, r.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &r.UID, ResourceVersion: version},
		// A ReplicationController's default is to orphan its pods, and those of its hooks.
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting replication controller %q: %w", r.Name, err)
	}
	return nil
}
