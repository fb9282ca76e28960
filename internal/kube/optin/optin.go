// Package optin reads the labels by which a namespace opts in to a feature, and the annotations by which an object opts out again.
package optin

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Label is a label of namespaces. Its key is also that of the annotation which exempts an object.
type Label struct {
	Key string
	// Values are those that mean something.
	Values []string
}

// The labels.
var (
	Guard     = Label{scalebridgev1.GuardLabel, []string{scalebridgev1.LabelEnabled, scalebridgev1.LabelObserve}}
	KeepCount = Label{scalebridgev1.KeepCountLabel, []string{scalebridgev1.LabelEnabled, scalebridgev1.LabelObserve}}
	ScaleIn   = Label{scalebridgev1.ScaleInLabel, []string{scalebridgev1.LabelEnabled, scalebridgev1.LabelObserve}}
	Knative   = Label{scalebridgev1.KnativeLabel, []string{scalebridgev1.LabelRetire}}
)

// On returns the label's value on a namespace, which may be nil. It is empty unless it means something.
func (l Label) On(namespace *corev1.Namespace) string {
	if namespace == nil || !slices.Contains(l.Values, namespace.Labels[l.Key]) {
		return ""
	}
	return namespace.Labels[l.Key]
}

// Exempts reports whether an object opts out.
func (l Label) Exempts(object metav1.Object) bool {
	return object.GetAnnotations()[l.Key] == scalebridgev1.LabelDisabled
}

// ForScaled returns the value that holds for a workload with these HPAs. It is empty if there is none, or one opts out.
func (l Label) ForScaled(namespaces corelisters.NamespaceLister, hpas []*autoscalingv2.HorizontalPodAutoscaler) string {
	if len(hpas) == 0 || slices.ContainsFunc(hpas, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool { return l.Exempts(hpa) }) {
		return ""
	}
	namespace, _ := namespaces.Get(hpas[0].Namespace) // It is nil with an error.
	return l.On(namespace)
}

// Namespaces returns the names of those that have opted in.
func (l Label) Namespaces(namespaces corelisters.NamespaceLister) (names []string) {
	all, _ := namespaces.List(labels.Everything()) // A cache cannot fail.
	for _, namespace := range all {
		if l.On(namespace) != "" {
			names = append(names, namespace.Name)
		}
	}
	return names
}
