package deploymentconfig

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

const (
	// anchorBackoff is how long a revision's owners are left as others made them. It outlasts the request
	// that deletes a config, and slows the dispute with a garbage collector that remembers a 404.
	anchorBackoff = time.Minute
	// deletionRace is how long before a config's end a revision can be anchored without its deletion seeing that.
	deletionRace = 10 * time.Second
)

// A deletion is the end of a config whose revisions were to go with it.
type deletion struct {
	config types.UID
	seen   time.Time
}

// owners returns both of a revision's. A cache could lack the namespace, or have an earlier one of its name.
func (p *pass) owners(ctx context.Context) ([]metav1.OwnerReference, error) {
	namespace, err := p.host.Namespaces().Get(ctx, p.config.Namespace, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the namespace, which is to own the replication controller too: %w", err)
	}
	return []metav1.OwnerReference{revisions.Owner(p.config), revisions.Anchor(namespace)}, nil
}

// anchor gives a revision both of its owners, on condition that no deletion has unanchored it meanwhile.
func (p *pass) anchor(ctx context.Context, r *revision) error {
	owners, err := p.owners(ctx)
	if err != nil {
		return err
	}
	_, err = p.patch(ctx, r, revisionPatch{Metadata: metadataPatch{
		ResourceVersion: r.ResourceVersion, OwnerReferences: owners, Annotations: map[string]*string{revisions.UnanchoredAnnotation: nil},
	}})
	if err == nil {
		p.noteAnchored(r.UID)
	}
	return err
}

func (c *Controller) noteAnchored(rc types.UID) { c.anchored.Set(rc, time.Now(), anchorBackoff) }

// mendOwners anchors the revisions that lack an owner: those from before anchors, those of a deletion
// that failed, and those that the garbage collector orphaned.
func (p *pass) mendOwners(ctx context.Context) error {
	for _, r := range p.owned {
		if hasBoth := revisions.IsAnchored(r) && metav1.IsControlledBy(r, p.config); hasBoth || r.DeletionTimestamp != nil {
			continue
		}
		if _, justAnchored := p.anchored.Get(r.UID); justAnchored || p.now.Sub(r.unanchored).Abs() < anchorBackoff {
			p.loop.AddAfter(r.config, anchorBackoff)
			continue
		}
		if err := p.anchor(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// configDeleted ignores a config that is only missing from a new list, as it is after a restore.
func (c *Controller) configDeleted(deleted cache.DeletedObject[*appsv1.DeploymentConfig]) {
	if config := deleted.OptionalObj; deleted.FinalStateUnknown == nil && cascaded(config) {
		name := cache.MetaObjectToName(config)
		c.deleted.Set(name, deletion{config.UID, time.Now()}, anchorBackoff)
		c.loop.Add(name)
	}
}

// cascaded reports whether a config's last state shows that its dependents were not orphaned.
func cascaded(last *appsv1.DeploymentConfig) bool {
	return last.DeletionTimestamp == nil || slices.Contains(last.Finalizers, metav1.FinalizerDeleteDependents)
}

// deleteLatecomers deletes the revisions that this controller anchored while their config was being
// deleted. The garbage collector would keep them for ever.
func (c *Controller) deleteLatecomers(ctx context.Context, name cache.ObjectName) error {
	entry, found := c.deleted.Get(name)
	if !found {
		return nil
	}
	d := entry.(deletion)
	for _, r := range c.labelledFor(name) {
		at, ours := c.anchored.Get(r.UID)
		if !ours || d.seen.Sub(at.(time.Time)) >= deletionRace {
			continue
		}
		unseen := revisions.IsAnchored(r) && revisions.IsOwned(r, d.config)
		// The garbage collector looks at each new revision. If it read this one with its anchor, and the
		// config once that had gone, it has taken off what was by then the last owner.
		disowned := len(r.OwnerReferences) == 0 && !r.unanchored.IsZero() && at.(time.Time).Before(d.seen)
		if !unseen && !disowned {
			continue
		}
		if err := c.deleteRevision(ctx, r, &r.ResourceVersion); err != nil {
			return err
		}
	}
	return nil
}
