package gather

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// selectorOf returns nil for an HPA that has no usable selector.
func selectorOf(facts *diagnose.Facts) labels.Selector {
	if facts.Scale == nil {
		return nil
	}
	selector, err := labels.Parse(facts.Scale.Status.Selector)
	if err != nil || selector.Empty() {
		return nil
	}
	return selector
}

func (g *Gatherer) readPods(ctx context.Context, all []*diagnose.Facts) {
	index := pods.NewListed()
	list := sync.OnceValue(func() error {
		return eachItem(ctx, g.kube.CoreV1().Pods(g.Namespace).List, func(pod *corev1.Pod) { index.Add(trimmed(pod)) })
	})
	claims := map[types.UID][]string{}
	for _, facts := range all {
		selector := selectorOf(facts)
		if selector == nil {
			continue
		}
		if facts.PodsErr = list(); facts.PodsErr == nil {
			facts.Pods = index.Select(facts.HPA.Namespace, selector)
		}
		for _, uid := range claimsOf(facts) {
			claims[uid] = append(claims[uid], facts.HPA.Name)
		}
	}
	for _, facts := range all {
		for _, uid := range claimsOf(facts) {
			facts.Rivals = append(facts.Rivals, claims[uid]...)
		}
		slices.Sort(facts.Rivals)
		facts.Rivals = slices.DeleteFunc(slices.Compact(facts.Rivals), func(name string) bool { return name == facts.HPA.Name })
	}
}

// claimsOf returns the objects that an HPA should have to itself.
func claimsOf(facts *diagnose.Facts) []types.UID {
	var uids []types.UID
	if facts.Target != nil {
		uids = append(uids, facts.Target.GetUID())
	}
	for _, pod := range facts.Pods {
		uids = append(uids, pod.UID)
	}
	return uids
}

// trimmed keeps a large cluster's pods small.
func trimmed(pod *corev1.Pod) *corev1.Pod {
	small := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Status: pod.Status}
	small.ManagedFields = nil
	small.Spec.Resources, small.Spec.Overhead, small.Spec.NodeName = pod.Spec.Resources, pod.Spec.Overhead, pod.Spec.NodeName
	trim := func(containers []corev1.Container) (kept []corev1.Container) {
		for _, c := range containers {
			kept = append(kept, corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy})
		}
		return kept
	}
	small.Spec.Containers, small.Spec.InitContainers = trim(pod.Spec.Containers), trim(pod.Spec.InitContainers)
	return small
}
