package revisions

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// PodSelector matches the pods of all revisions of a config. It is the config's selector and its
// name, less the labels that a live pod lacks because its revision had another selector.
func PodSelector(ctx context.Context, namespace, name string, selector map[string]string, cache *pods.Cache) labels.Selector {
	own := labels.Set{appsv1.ConfigPodLabel: name}
	set := labels.Merge(selector, own)
	delete(set, appsv1.RevisionPodLabel)

	// A cache that has not synced gives no pods, and so the plain selector.
	labelled, _ := cache.Select(ctx, namespace, labels.SelectorFromValidatedSet(own))
	for _, pod := range labelled {
		// A Deployment that was converted from the config can have kept its label.
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicationController" && pods.Live(pod) {
			maps.DeleteFunc(set, func(key, value string) bool {
				found, has := pod.Labels[key]
				return !has || found != value
			})
		}
	}
	return labels.SelectorFromValidatedSet(set)
}
