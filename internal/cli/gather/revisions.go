package gather

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/knative/serving"
)

// Revisions returns the facts of the Knative Revisions that are wanted. It returns none without an error
// where it cannot list them: most clusters have no Knative, and many users may not read its kinds.
func (g *Gatherer) Revisions(ctx context.Context, wanted func(*unstructured.Unstructured) bool) ([]*diagnose.Revision, error) {
	type key struct{ namespace, name string }
	labelled := func(object metav1.Object, label string) key {
		return key{object.GetNamespace(), object.GetLabels()[label]}
	}
	var revisions []*diagnose.Revision
	configurations := map[key][]*unstructured.Unstructured{}
	_ = eachItem(ctx, g.dynamic.Resource(serving.Revisions).Namespace(g.Namespace).List, func(object *unstructured.Unstructured) {
		configuration := labelled(object, serving.ConfigurationLabel)
		if configurations[configuration] = append(configurations[configuration], object); wanted(object) {
			revisions = append(revisions, &diagnose.Revision{Object: object, Conditions: diagnose.ConditionsOf(object), Cluster: &g.cluster, Time: time.Now()})
		}
	})
	if len(revisions) == 0 {
		return nil, ctx.Err()
	}
	if config, err := g.kube.CoreV1().ConfigMaps(serving.ConfigNamespace).Get(ctx, serving.ConfigName, metav1.GetOptions{}); err == nil {
		g.cluster.Knative = config.Data
	}
	pods := map[key][]*corev1.Pod{}
	podsErr := eachItem(ctx, func(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
		options.LabelSelector = serving.RevisionLabel
		return g.kube.CoreV1().Pods(g.Namespace).List(ctx, options)
	}, func(pod *corev1.Pod) {
		revision := labelled(pod, serving.RevisionLabel)
		pods[revision] = append(pods[revision], trimmed(pod))
	})
	for _, r := range revisions {
		r.Siblings = configurations[labelled(r.Object, serving.ConfigurationLabel)]
		r.Pods, r.PodsErr = pods[key{r.Object.GetNamespace(), r.Object.GetName()}], podsErr
	}
	// Only a remedy needs the rest.
	if !slices.ContainsFunc(revisions, func(r *diagnose.Revision) bool { return len(r.Failing()) > 0 }) {
		return revisions, ctx.Err()
	}
	if err := g.discover(ctx); err != nil {
		return nil, err
	}
	g.cluster.Webhooks = g.readWebhooks(ctx)
	namespaces, _ := g.namespaces(ctx) // The remedy then has the label, which does no harm twice.
	for _, r := range revisions {
		r.Namespace = namespaces[r.Object.GetNamespace()]
	}
	return revisions, ctx.Err()
}
