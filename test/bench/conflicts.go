package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"scalebridge.dev/scalebridge/test/cluster"
)

const (
	churnPeriod = 50 * time.Millisecond
	thinkTime   = 25 * time.Millisecond
)

// A tally counts what happened to one object under churn.
type tally struct{ writes, conflicts, statusWrites int }

// conflicts counts the writes of a count that fail because the status changed.
func (b *bench) conflicts(ctx context.Context) error {
	e, err := b.startTestbed(ctx, cluster.Options{Controllers: noControllers})
	if err != nil {
		return err
	}
	defer e.Stop()
	duration := time.Duration(b.rounds) * b.slice
	t := table{{"/SCALE OF", "STATUS WRITES PER SECOND", "WRITES", "409", "SHARE"}}
	for _, s := range []subject{customResource, deployment, deploymentConfig, scaleTarget} {
		if err := e.populate(ctx, s, population{objects: 1, replicas: 1}); err != nil {
			return err
		}
		n, err := e.rescaleUnderChurn(ctx, s, duration)
		if err != nil {
			return err
		}
		percent := 100 * float64(n.conflicts) / float64(n.writes)
		t.add("%s\t%.1f\t%d\t%d\t%.0f%%", s.title, float64(n.statusWrites)/duration.Seconds(), n.writes, n.conflicts, percent)
		if s == deploymentConfig || s == scaleTarget {
			b.score("Percent of writes that end in 409, "+s.title, percent, atMost(0, 0))
		}
	}
	fmt.Printf("One client, with %s between its GET and its PUT.\n\n", thinkTime)
	t.print()
	return nil
}

func (e *testbed) rescaleUnderChurn(ctx context.Context, s subject, duration time.Duration) (n tally, err error) {
	group, ctx := errgroup.WithContext(ctx)
	end := time.Now().Add(duration)
	group.Go(func() error {
		for tick := time.Tick(churnPeriod); (<-tick).Before(end); n.statusWrites++ {
			if err := e.patchStatus(ctx, s, 0, map[string]any{"replicas": 2 + n.statusWrites}); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		for ; n.writes == 0 || time.Now().Before(end); n.writes++ {
			// Without a random pause the two loops fall into step.
			time.Sleep(rand.N(churnPeriod))
			if err := e.rescale(ctx, s, 0, thinkTime); errors.Is(err, errConflict) {
				n.conflicts++
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	err = group.Wait()
	return n, err
}
