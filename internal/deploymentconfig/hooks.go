package deploymentconfig

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/rollout"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// readHooks finds the pods of the hooks that are not known to be done.
func (p *pass) readHooks(ctx context.Context) (map[rollout.Stage]rollout.HookPod, error) {
	newest, found := p.newest(), map[rollout.Stage]rollout.HookPod{}
	for stage := range p.rules.Hooks {
		if newest.state.Phase == appsv1.RevisionComplete || slices.Contains(newest.state.Progress.HooksDone, stage) {
			continue
		}
		pod, err := p.hookPod(ctx, newest, stage)
		if err != nil {
			return nil, fmt.Errorf("reading the %s hook's pod: %w", stage, err)
		}
		if pod != nil && revisions.BelongsTo(pod, newest) {
			found[stage] = rollout.HookPod{
				Succeeded: pod.Status.Phase == corev1.PodSucceeded,
				Failed:    pod.Status.Phase == corev1.PodFailed,
				Created:   pod.CreationTimestamp.Time,
				Trouble:   p.hookTrouble(ctx, pod),
			}
		}
	}
	return found, nil
}

// hookPod returns nil if there is none. During a rollout it asks the host, since a hook whose pod
// the cache lacks would be taken for lost.
func (p *pass) hookPod(ctx context.Context, r *revision, stage rollout.Stage) (*corev1.Pod, error) {
	name := revisions.HookPodName(r.Name, stage)
	if r.state.Finished() {
		hooks, err := p.cachedHookPods(ctx, r)
		if i := slices.IndexFunc(hooks, func(pod *corev1.Pod) bool { return pod.Name == name }); i >= 0 {
			return hooks[i], nil
		}
		return nil, err
	}
	pod, err := p.host.Pods(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return pod, err
}

func (p *pass) cachedHookPods(ctx context.Context, r *revision) ([]*corev1.Pod, error) {
	return p.pods.Select(ctx, r.Namespace, labels.SelectorFromValidatedSet(labels.Set{appsv1.HookForLabel: r.Name}))
}

func (p *pass) startHook(ctx context.Context, stage rollout.Stage) error {
	if stage == "" {
		return nil
	}
	pod, err := p.createHookPod(ctx, stage)
	if err != nil {
		err = fmt.Errorf("starting the %s hook: %w", stage, err)
		p.obstacle = &obstacle{reasonHookError, err.Error()}
		return err
	}
	p.event(corev1.EventTypeNormal, "HookStarted", "Running the %s hook in pod %q", stage, pod.Name)
	return nil
}

func (p *pass) createHookPod(ctx context.Context, stage rollout.Stage) (*corev1.Pod, error) {
	// The cache has no templates.
	rc, err := p.host.ReplicationControllers(p.config.Namespace).Get(ctx, p.newest().Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pod, err := revisions.NewHookPod(rc, &p.config.Spec.Strategy, stage)
	if err != nil {
		return nil, err
	}
	return p.host.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
}

// stopAbandonedHooks ends the hooks of failed revisions. Pods that have ended stay, for their logs.
func (p *pass) stopAbandonedHooks(ctx context.Context) error {
	for _, r := range p.owned {
		if r.state.Phase != appsv1.RevisionFailed {
			continue
		}
		hooks, err := p.cachedHookPods(ctx, r)
		if err != nil {
			return err
		}
		for _, pod := range hooks {
			if !pods.Live(pod) || !revisions.BelongsTo(pod, r) {
				continue
			}
			// On condition that it is as the cache shows it: it may be the very pod that has just failed.
			if err := p.deletePod(ctx, pod.Name, &metav1.Preconditions{ResourceVersion: &pod.ResourceVersion}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) deletePod(ctx context.Context, name string, preconditions *metav1.Preconditions) error {
	err := p.host.Pods(p.config.Namespace).Delete(ctx, name, metav1.DeleteOptions{Preconditions: preconditions})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting hook pod %q: %w", name, err)
	}
	return nil
}
