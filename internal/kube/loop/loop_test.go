package loop

import (
	"context"
	"testing"

	"k8s.io/client-go/tools/cache"
)

func TestWorkSurvivesAFailureAndTheEndOfATerm(t *testing.T) {
	calls := make(chan cache.ObjectName)
	var endTerm context.CancelFunc
	l := New(t.Name(), 2, func(ctx context.Context, name cache.ObjectName) error {
		endTerm()
		calls <- name
		return ctx.Err()
	})
	want := cache.NewObjectName("shop", "web")
	l.Add(want)
	for term := range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		endTerm = cancel
		stopped := make(chan struct{})
		go func() {
			l.Run(ctx)
			close(stopped)
		}()
		if got := <-calls; got != want {
			t.Fatalf("term %d synced %v, want %v", term, got, want)
		}
		<-stopped
	}
}
