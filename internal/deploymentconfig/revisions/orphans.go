package revisions

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/rollout"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// OrphanedCount returns the count of the revisions that a new config would adopt, and 0 if there are none.
func OrphanedCount(ctx context.Context, host corev1client.ReplicationControllersGetter, config metav1.Object) (int32, error) {
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{appsv1.ConfigNameLabel: config.GetName()})
	if err != nil {
		return 0, err
	}
	// From the host's cache: its etcd would have to read the whole namespace for each new config.
	list, err := host.ReplicationControllers(config.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: selector.String(), ResourceVersion: "0"})
	if err != nil {
		return 0, err
	}
	var count int32
	for i := range list.Items {
		rc := &list.Items[i]
		if _, ok := Number(rc); !ok || metav1.GetControllerOfNoCopy(rc) != nil || rc.DeletionTimestamp != nil {
			continue
		}
		// In the middle of a rollout the sum includes the surge.
		var progress rollout.Progress
		if json.Unmarshal([]byte(rc.Annotations[appsv1.ProgressAnnotation]), &progress) == nil && progress.Replicas > 0 {
			return progress.Replicas, nil
		}
		count += *rc.Spec.Replicas
	}
	return count, nil
}
