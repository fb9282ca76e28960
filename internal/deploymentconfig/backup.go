package deploymentconfig

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// noteRestoredBackup keeps an old backup from rolling a workload back. A config out of one knows
// fewer revisions than there are, and its template is no change that anybody made. The newest
// revision remembers that template until the config gets another.
func (p *pass) noteRestoredBackup(ctx context.Context) error {
	newest, known := p.newest(), p.config.Status.LatestVersion
	if newest == nil {
		return nil
	}
	behind := known > 0 && known < newest.state.Number
	if !behind && newest.outdated == "" {
		return nil
	}
	template := revisions.FingerprintOf(p.config.Spec.Template).String()
	if template == newest.outdated {
		return nil
	}
	editedSince := slices.ContainsFunc(p.owned, func(r *revision) bool { return r.state.Number == known && r.template.String() != template })
	var outdated *string
	if behind && !editedSince && template != newest.template.String() {
		// It may be only the cache that is behind.
		live, err := p.client.DeploymentConfigs(p.config.Namespace).Get(ctx, p.config.Name, metav1.GetOptions{})
		if err != nil || live.Status.LatestVersion != known {
			return err
		}
		outdated = &template
	} else if newest.outdated == "" {
		return nil
	}

	stored, err := p.patch(ctx, newest, revisionPatch{Metadata: metadataPatch{Annotations: map[string]*string{appsv1.OutdatedTemplateAnnotation: outdated}}})
	if err != nil {
		return err
	}
	p.owned[len(p.owned)-1] = stored
	if outdated != nil {
		p.event(corev1.EventTypeWarning, "ConfigOutdated",
			"The config is from revision %d, but %q exists and is left running; apply the current manifest, or roll out this template with `oc rollout latest`", known, newest.Name)
	}
	return nil
}
