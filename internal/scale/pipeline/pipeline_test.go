package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// atMost is a step that cuts a count, and may have a correction due.
type atMost struct {
	replicas  int32
	committed []int32
	due       *Correction
}

func (m *atMost) Decide(_ context.Context, _ Write, replicas int32) Decision {
	if replicas <= m.replicas {
		return Decision{Replicas: replicas}
	}
	return Decision{
		Replicas: m.replicas, Reason: scalebridge.ScaleReasonGuarded, Warnings: []string{fmt.Sprint(replicas, " to ", m.replicas)},
		Commit: func(_ context.Context, stored int32) { m.committed = append(m.committed, stored) },
	}
}

func (m *atMost) Settle(context.Context, autoscalers.Target) (*Correction, error) { return m.due, nil }

type rescaler func(to int32) (int32, bool, error)

func (r rescaler) Rescale(_ context.Context, _ *subject.Subject, to int32, _ string) (int32, bool, error) {
	return r(to)
}

func web() *subject.Subject {
	return &subject.Subject{Kind: subject.ScaleTarget, Object: &metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Replicas: 4}
}

func TestEachStepIsGivenTheCountSoFar(t *testing.T) {
	first, idle, last := &atMost{replicas: 9}, &atMost{replicas: 20}, &atMost{replicas: 7}
	decision := Pipeline{Steps: []Step{first, idle, last}}.Decide(t.Context(), Write{Subject: web(), Requested: 12})
	if decision.Replicas != 7 || decision.Reason != scalebridge.ScaleReasonGuarded || !slices.Equal(decision.Warnings, []string{"12 to 9", "9 to 7"}) {
		t.Errorf("got %+v", decision)
	}
	decision.Commit(t.Context(), 7)
	if got := slices.Concat(first.committed, idle.committed, last.committed); !slices.Equal(got, []int32{7, 7}) {
		t.Errorf("the commits are %v", got)
	}
}

func TestACorrectionPassesEveryStepButItsOwn(t *testing.T) {
	refusal := errors.New("forbidden")
	for name, c := range map[string]struct {
		limit     int32
		written   bool
		err       error
		done      string
		committed []int32
	}{
		"it is written":             {limit: 8, written: true, done: "8 <nil>", committed: []int32{8}},
		"the count has changed":     {limit: 8},
		"the write is refused":      {limit: 8, err: refusal, done: "8 forbidden"},
		"another step holds it all": {limit: 4, err: errors.New("a write of the same count"), committed: []int32{4}},
	} {
		var done string
		author, other := &atMost{replicas: 5}, &atMost{replicas: c.limit}
		author.due = &Correction{Subject: web(), To: 10, Done: func(stored int32, err error) { done = fmt.Sprint(stored, " ", err) }}
		r := &Reconciler{
			pipeline: Pipeline{Steps: []Step{other, author}},
			rescaler: rescaler(func(to int32) (int32, bool, error) { return to, c.written, c.err }),
		}
		if err := r.sync(t.Context(), web().Target().QueueKey()); err != nil || done != c.done || !slices.Equal(other.committed, c.committed) {
			t.Errorf("%s: got %v, done %q and the commits %v", name, err, done, other.committed)
		}
	}
}
