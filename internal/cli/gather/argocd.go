package gather

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/cli/argocd"
	"scalebridge.dev/scalebridge/internal/cli/diagnose"
)

// readApplications finds the Argo CD Application of each workload. Most clusters have none, and many users may not read them.
func (g *Gatherer) readApplications(ctx context.Context, wanted []*diagnose.Facts) {
	kind := g.served(argocd.Kind.Group, argocd.Kind.Kind)
	if kind == nil {
		return
	}
	all, err := List[argocd.Application](ctx, g.dynamic.Resource(kind.Resource))
	if err != nil {
		for _, namespace := range slices.Compact([]string{"argocd", "openshift-gitops", cmp.Or(g.Namespace, "openshift-gitops")}) {
			some, _ := List[argocd.Application](ctx, g.dynamic.Resource(kind.Resource).Namespace(namespace))
			all = append(all, some...)
		}
	}
	settings := map[string]func() map[string]string{}
	for _, facts := range wanted {
		if facts.Workload == nil {
			continue
		}
		app := argocd.Of(all, facts.Deployed())
		if facts.Application = app; app == nil {
			continue
		}
		home := cmp.Or(app.Status.ControllerNamespace, app.Namespace)
		if settings[home] == nil {
			settings[home] = sync.OnceValue(func() map[string]string {
				config, err := g.kube.CoreV1().ConfigMaps(home).Get(ctx, argocd.ConfigMap, metav1.GetOptions{})
				if err != nil {
					return nil
				}
				return config.Data
			})
		}
		app.Settings = settings[home]()
	}
}
