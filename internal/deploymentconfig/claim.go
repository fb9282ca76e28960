package deploymentconfig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
)

// claim finds the config's revisions. If some have no controller it adopts them and reports true:
// nothing is sized until the cache shows them all.
func (p *pass) claim(ctx context.Context) (bool, error) {
	var orphans, foreign []*revision
	for _, r := range p.labelledFor(cache.MetaObjectToName(p.config)) {
		switch owner := metav1.GetControllerOfNoCopy(r); {
		case r.state.Number == 0:
		case revisions.IsOwned(r, p.config.UID):
			p.owned = append(p.owned, r)
		case owner == nil && r.DeletionTimestamp == nil:
			orphans = append(orphans, r)
		default:
			foreign = append(foreign, r)
		}
	}
	slices.SortFunc(p.owned, byNumber)
	if len(foreign) > 0 {
		// Most likely they belong to a deleted config of this name, and are about to go or to be orphaned.
		p.obstacle = &obstacle{reasonNameInUse, fmt.Sprintf(
			"replication controller %q has another owner or is being deleted; delete it, or remove its owner reference to have it adopted",
			slices.MaxFunc(foreign, byNumber).Name)}
	}
	if len(orphans) == 0 {
		return false, nil
	}
	return true, p.adopt(ctx, orphans)
}

func (c *Controller) labelledFor(config cache.ObjectName) []*revision {
	labelled, _ := c.revisions.ByTypedIndex(byConfig, config.String()) // The only error is an unknown index.
	return labelled
}

func byNumber(a, b *revision) int { return cmp.Compare(a.state.Number, b.state.Number) }

func (p *pass) adopt(ctx context.Context, orphans []*revision) error {
	// The cache may not yet show the very deletion that orphaned them.
	live, err := p.client.DeploymentConfigs(p.config.Namespace).Get(ctx, p.config.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil || live.UID != p.config.UID || live.DeletionTimestamp != nil {
		return err
	}
	for _, r := range orphans {
		if err := p.anchor(ctx, r); err != nil {
			return err
		}
		p.event(corev1.EventTypeNormal, "RevisionAdopted", "Adopted replication controller %q", r.Name)
	}
	return nil
}

// revisionPatch is a strategic merge patch of the few fields that the controller changes.
type revisionPatch struct {
	Metadata metadataPatch `json:"metadata"`
	Spec     specPatch     `json:"spec,omitzero"`
}

type metadataPatch struct {
	UID             types.UID               `json:"uid"`
	ResourceVersion string                  `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string      `json:"annotations,omitempty"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

type specPatch struct {
	Replicas        *int32 `json:"replicas,omitempty"`
	MinReadySeconds *int32 `json:"minReadySeconds,omitempty"`
}

// patch changes this very ReplicationController, not a later one of its name, and returns the result.
func (p *pass) patch(ctx context.Context, r *revision, patch revisionPatch) (*revision, error) {
	patch.Metadata.UID = r.UID
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	rc, err := p.host.ReplicationControllers(r.Namespace).Patch(ctx, r.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{})
	if err != nil {
		return nil, fmt.Errorf("changing replication controller %q: %w", r.Name, err)
	}
	p.wrote(p.config, rc)
	return newRevision(rc, r.template), nil
}
