package optin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// EventUnknownValue is the reason of the Event about a label or an exemption that means nothing.
const EventUnknownValue = "UnknownValue"

// All are the labels.
var All = []Label{Guard, KeepCount, ScaleIn, Knative}

// MistakeOn says what is wrong with a namespace's label, or returns "". The value disabled does what it says.
func (l Label) MistakeOn(namespace metav1.Object) string {
	value, has := namespace.GetLabels()[l.Key]
	if !has || value == scalebridgev1.LabelDisabled || slices.Contains(l.Values, value) {
		return ""
	}
	return fmt.Sprintf("the namespace's label %s is %q, which means nothing, so it is off; its values are %s", l.Key, value, strings.Join(l.Values, " and "))
}

// MistakeIn says what is wrong with an object's exemption, or returns "".
func (l Label) MistakeIn(object metav1.Object) string {
	value, has := object.GetAnnotations()[l.Key]
	if !has || value == scalebridgev1.LabelDisabled {
		return ""
	}
	return fmt.Sprintf("the annotation %s is %.63q, which means nothing, so the namespace's label decides; only %s exempts", l.Key, value, scalebridgev1.LabelDisabled)
}

// Warn records an Event.
type Warn func(kind schema.GroupVersionKind, object metav1.Object, reason, message string)

// WarnOfMistakes reports the labels of a namespace, or the exemptions of any other object, that mean nothing.
func WarnOfMistakes(warn Warn, kind schema.GroupVersionKind, object metav1.Object) {
	for _, label := range All {
		mistake, about := label.MistakeIn(object), object
		if _, isNamespace := object.(*corev1.Namespace); isNamespace {
			// Its Event belongs where its users can read it.
			mistake, about = label.MistakeOn(object), &metav1.ObjectMeta{Namespace: object.GetName(), Name: object.GetName(), UID: object.GetUID()}
		}
		if mistake != "" {
			warn(kind, about, EventUnknownValue, mistake)
		}
	}
}

// MistakeReporter returns a controller that calls WarnOfMistakes for an informer's objects.
func MistakeReporter(warn Warn, kind schema.GroupVersionKind, informer cache.SharedInformer) func(context.Context) {
	check := func(obj any) { WarnOfMistakes(warn, kind, obj.(metav1.Object)) }
	return func(ctx context.Context) {
		// These fail only once an informer has stopped.
		if handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: check, UpdateFunc: func(_, obj any) { check(obj) }}); err == nil {
			<-ctx.Done()
			_ = informer.RemoveEventHandler(handler)
		}
	}
}
