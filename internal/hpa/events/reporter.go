// Package events tells people what the server did to an autoscaler's write, in both places where
// they would look: on the scaled object and on its HorizontalPodAutoscaler.
package events

import (
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
)

const (
	// Component is the source of all the server's Events.
	Component = "scalebridge"
	// RepeatAfter is how long a repeat is held back. An HPA repeats a refused wish at every poll. The
	// recorder would fold those into one Event, but would still write it each time.
	RepeatAfter = 5 * time.Minute
	remembered  = 16384
)

type notice struct {
	uid             types.UID
	reason, message string
}

// Reporter records Events, each Warning at most once in five minutes.
type Reporter struct {
	recorder    record.EventRecorder
	autoscalers *autoscalers.Index
	recent      *utilcache.LRUExpireCache
}

// NewReporter returns a Reporter that writes through recorder.
func NewReporter(recorder record.EventRecorder, autoscalers *autoscalers.Index) *Reporter {
	return &Reporter{recorder: recorder, autoscalers: autoscalers, recent: utilcache.NewLRUExpireCache(remembered)}
}

// Warn records an Event on an object and on each HPA that targets it. It does not block.
func (r *Reporter) Warn(kind schema.GroupVersionKind, object metav1.Object, reason, message string) {
	for _, about := range r.withHPAs(kind, object) {
		key := notice{about.UID, reason, message}
		if _, told := r.recent.Get(key); !told {
			r.recent.Add(key, nil, RepeatAfter)
			r.recorder.Event(about, corev1.EventTypeWarning, reason, message)
		}
	}
}

// Note is Warn for what a user has asked for. The Event is Normal, and is recorded each time.
func (r *Reporter) Note(kind schema.GroupVersionKind, object metav1.Object, reason, message string) {
	for _, about := range r.withHPAs(kind, object) {
		r.recorder.Event(about, corev1.EventTypeNormal, reason, message)
	}
}

// WarnAbout is Warn for a message that quotes a measurement. It counts as a repeat of any earlier
// one with the same summary, so that a metric that wavers does not leave an Event at every poll.
func (r *Reporter) WarnAbout(kind schema.GroupVersionKind, object metav1.Object, reason, summary, message string) {
	type topic notice
	key := topic{object.GetUID(), reason, summary}
	if _, told := r.recent.Get(key); told {
		return
	}
	r.recent.Add(key, nil, RepeatAfter)
	r.Warn(kind, object, reason, message)
}

func (r *Reporter) withHPAs(kind schema.GroupVersionKind, object metav1.Object) []*corev1.ObjectReference {
	all := []*corev1.ObjectReference{referenceTo(kind, object)}
	for _, hpa := range r.autoscalers.For(autoscalers.Target{GroupKind: kind.GroupKind(), ObjectName: cache.MetaObjectToName(object)}) {
		all = append(all, referenceTo(autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"), hpa))
	}
	return all
}

func referenceTo(kind schema.GroupVersionKind, object metav1.Object) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
	}
}
