package pods

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Listed answers label queries over pods that were listed once, and are not watched.
type Listed struct{ index }

// NewListed returns an empty one.
func NewListed() *Listed { return &Listed{index{byLabel: map[label]map[string]*corev1.Pod{}}} }

// Add indexes a pod.
func (l *Listed) Add(pod *corev1.Pod) { l.replace(nil, pod) }

// Select returns the pods of a namespace that match selector, by name.
func (l *Listed) Select(namespace string, selector labels.Selector) []*corev1.Pod {
	return slices.SortedFunc(slices.Values(l.matching(namespace, selector)), func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
}
