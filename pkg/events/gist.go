package events

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// WarnAbout is Warn for a message that quotes a measurement. It counts as a repeat of any earlier
// one with the same gist, so that a metric that wavers does not leave an Event at every poll.
func (r *Reporter) WarnAbout(kind schema.GroupVersionKind, object metav1.Object, reason, gist, message string) {
	type topic notice
	key := topic{object.GetUID(), reason, gist}
	if _, told := r.recent.Get(key); told {
		return
	}
	r.recent.Add(key, nil, repeatAfter)
	r.Warn(kind, object, reason, message)
}
