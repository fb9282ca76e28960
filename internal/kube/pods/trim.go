package pods

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/lru"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// recentWorkloads need not be large: a list is sorted by name, and a workload's pods start together.
const recentWorkloads = 1024

// A trimmer has the pods of a workload share one copy of their labels and containers.
type trimmer struct {
	labels, specs *lru.Cache
}

func newTrimmer() trimmer {
	return trimmer{labels: lru.New(recentWorkloads), specs: lru.New(recentWorkloads)}
}

// trim keeps what the server reads of a pod: its identity, labels, owners, node, requests, phase, readiness,
// deletion cost and the annotations that are meant for the server. The rest is most of a pod's size.
func (t trimmer) trim(obj any) (any, error) {
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return obj, nil
	}
	spec := &corev1.PodSpec{
		InitContainers: trimContainers(pod.Spec.InitContainers),
		Containers:     trimContainers(pod.Spec.Containers),
		Resources:      pod.Spec.Resources,
		Overhead:       pod.Spec.Overhead,
	}
	encoded, err := spec.Marshal()
	if err != nil {
		return nil, err
	}
	trimmed := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         pod.Namespace,
			Name:              pod.Name,
			UID:               pod.UID,
			ResourceVersion:   pod.ResourceVersion,
			CreationTimestamp: pod.CreationTimestamp,
			DeletionTimestamp: pod.DeletionTimestamp,
			Labels:            share(t.labels, labels.Set(pod.Labels).String(), pod.Labels),
			OwnerReferences:   pod.OwnerReferences,
		},
		Spec:   *share(t.specs, string(encoded), spec),
		Status: corev1.PodStatus{Phase: pod.Status.Phase, StartTime: pod.Status.StartTime},
	}
	trimmed.Spec.NodeName = pod.Spec.NodeName
	for key, value := range pod.Annotations {
		if key == corev1.PodDeletionCost || strings.HasPrefix(key, scalebridgev1.GroupName+"/") {
			metav1.SetMetaDataAnnotation(&trimmed.ObjectMeta, key, value)
		}
	}
	if ready := Condition(pod, corev1.PodReady); ready.Type != "" {
		trimmed.Status.Conditions = []corev1.PodCondition{{Type: ready.Type, Status: ready.Status, LastTransitionTime: ready.LastTransitionTime}}
	}
	return trimmed, nil
}

func trimContainers(containers []corev1.Container) []corev1.Container {
	if len(containers) == 0 {
		return nil
	}
	trimmed := make([]corev1.Container, len(containers))
	for i, container := range containers {
		trimmed[i] = corev1.Container{
			Name:          container.Name,
			RestartPolicy: container.RestartPolicy,
			Resources:     corev1.ResourceRequirements{Requests: container.Resources.Requests},
		}
	}
	return trimmed
}

// share returns the value that was last seen with key, if there is one.
func share[V any](recent *lru.Cache, key string, value V) V {
	if known, ok := recent.Get(key); ok {
		return known.(V)
	}
	recent.Add(key, value)
	return value
}
