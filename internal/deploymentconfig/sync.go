package deploymentconfig

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/rollout"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// pass is one sync of one config.
type pass struct {
	*Controller
	// config is shared with the cache.
	config *appsv1.DeploymentConfig
	rules  rollout.Config
	// owned are the config's revisions in ascending order, with the writes of this pass.
	owned []*revision
	// obstacle is what keeps the rollout from starting or from going on, if anything does.
	obstacle *obstacle
	now      time.Time
}

type obstacle struct{ reason, message string }

func (c *Controller) sync(ctx context.Context, name cache.ObjectName) error {
	if c.behind(name) {
		c.loop.AddAfter(name, lookAgain)
		return nil
	}
	if err := c.deleteLatecomers(ctx, name); err != nil {
		return err
	}
	config, _ := c.configs.DeploymentConfigs(name.Namespace).Get(name.Name) // A lister's only error is NotFound.
	if config == nil || config.DeletionTimestamp != nil {
		// The garbage collector does the rest, in the way that the deletion asked for.
		return nil
	}
	p := &pass{Controller: c, config: config, rules: rulesOf(config), now: time.Now().UTC()}
	if adopted, err := p.claim(ctx); adopted || err != nil {
		return err
	}
	if p.rateLimited() {
		c.loop.AddAfter(name, lookAgain)
		return nil
	}

	if err := p.noteRestoredBackup(ctx); err != nil {
		return err
	}

	// Whatever becomes of a new revision, those that exist go on following the count.
	reviseErr := p.revise(ctx)
	if apierrors.IsConflict(reviseErr) {
		return errors.Join(reviseErr, p.roll(ctx))
	}
	err := errors.Join(reviseErr, p.roll(ctx))
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return errors.Join(err, p.report(ctx), p.mendOwners(ctx))
}

// revise makes a new revision, if a trigger fires or one was asked for.
func (p *pass) revise(ctx context.Context) error {
	if resolved, err := p.resolveImages(ctx); err != nil {
		return err
	} else if resolved != nil {
		p.config = resolved
	}
	if container, blank := revisions.BlankImage(p.config.Spec.Template); blank {
		p.obstacle = &obstacle{reasonImageMissing, fmt.Sprintf(
			"container %q has no image: set one, or start the server with --image-stream-registry so that its ImageChange trigger does", container)}
	}
	if p.config.Spec.Paused || p.obstacle != nil {
		return nil
	}
	if p.config.Status.LatestVersion <= p.newestNumber() {
		details := p.triggered()
		if details == nil {
			return nil
		}
		// The number is taken first, on condition that the config is as we saw it.
		numbered := p.config.DeepCopy()
		numbered.Status.LatestVersion, numbered.Status.Details = p.newestNumber()+1, details
		numbered.Status = p.status(numbered)
		stored, err := p.client.DeploymentConfigs(numbered.Namespace).UpdateStatus(ctx, numbered, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
		p.config = stored
	}
	return p.create(ctx)
}

// resolveImages is for the configs that were stored before the server had its registry. It returns
// nil if there is nothing to do.
func (p *pass) resolveImages(ctx context.Context) (*appsv1.DeploymentConfig, error) {
	if p.imageRegistry == "" {
		return nil, nil
	}
	resolved := p.config.DeepCopy()
	if !revisions.ResolveImages(&resolved.Spec, p.imageRegistry, false) {
		return nil, nil
	}
	return p.client.DeploymentConfigs(resolved.Namespace).Update(ctx, resolved, metav1.UpdateOptions{})
}

func (p *pass) triggered() *appsv1.DeploymentDetails {
	var latest *revisions.Fingerprint
	if newest := p.newest(); newest != nil {
		if newest.outdated != "" && newest.outdated == revisions.FingerprintOf(p.config.Spec.Template).String() {
			return nil
		}
		latest = newest.template
	}
	return revisions.Triggered(p.config.Spec.Triggers, p.config.Spec.Template, latest)
}

func (p *pass) newest() *revision {
	if len(p.owned) == 0 {
		return nil
	}
	return p.owned[len(p.owned)-1]
}

func (p *pass) newestNumber() int64 {
	if newest := p.newest(); newest != nil {
		return newest.state.Number
	}
	return 0
}

// event records an Event on the config. oc describe finds it by kind, name and UID.
func (p *pass) event(eventType, reason, format string, args ...any) {
	owner := revisions.Owner(p.config)
	p.recorder.Eventf(&corev1.ObjectReference{
		APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: p.config.Namespace, Name: owner.Name, UID: owner.UID,
	}, eventType, reason, format, args...)
}
