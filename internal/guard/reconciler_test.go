package guard

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestAReviewOutlivesARecordThatWasJustDeleted(t *testing.T) {
	g, _ := justStarted(t, scalebridgev1.RolloutGuardEnabled)
	s, refusal := midRollout(""), error(apierrors.NewNotFound(corev1.Resource("configmaps"), "record"))
	var saved status
	r := newReconciler(g.Status, Kind{load: func(context.Context, cache.ObjectName, []Review) (*subject.Subject, saveFunc, error) {
		return s, func(_ context.Context, next status) error {
			if refusal == nil {
				saved = next
			}
			return refusal
		}, nil
	}}, nil)
	name := s.Target().ObjectName
	r.publish(name, Review{Phase: rules.Rolling, Decision: rules.Decision{Outcome: rules.Held, Replicas: 1, Excess: 3}})
	if err := r.sync(t.Context(), name); err == nil {
		t.Error("a review that was not saved is not tried again")
	}
	refusal = nil
	if err := r.sync(t.Context(), name); err != nil || saved.window == nil || saved.window.HeldReplicas != 4 {
		t.Errorf("saved %+v (%v), want a debt of 4", saved.window, err)
	}
}
