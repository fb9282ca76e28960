package members

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestLocalMembersShareOneWatchAndCostNothingAtRest(t *testing.T) {
	t.Parallel()
	host := newAPIServer(t, apiState{replicas: 3, watchable: true})
	clusters := clustersOf(t, host, brisk)
	syncers := []*Syncer{clusters.StartSyncer(t.Context(), web, func() {})}
	for i := range 20 {
		missing := web
		missing.Name = fmt.Sprint("missing-", i)
		syncers = append(syncers, clusters.StartSyncer(t.Context(), missing, func() {}))
	}
	await(t, syncers[0], 3, "")

	var last apiState
	var since time.Time
	eventually(t, "no member is read for longer than the longest pause", func() bool {
		if now := host.state(); now.reads != last.reads || now.misses != last.misses {
			last, since = now, time.Now()
		}
		return last.misses >= 20 && time.Since(since) > 5*brisk.longestPause
	})
	host.edit(func(s *apiState) { s.replicas = 5 })
	host.changed.send()
	await(t, syncers[0], 5, "")
	if n := host.state().watches; n != 1 {
		t.Errorf("21 members of one kind and namespace took %d watches", n)
	}

	for _, syncer := range syncers {
		syncer.Stop()
	}
	eventually(t, "the watch has ended", func() bool {
		_, open := clusters.host.present.Load().conn.feeds.Lookup(web.Kind, web.Namespace)
		return !open
	})
}

func TestAMemberThatCannotBeReadOrWatchedIsAskedForLessAndLess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, reads := &poller{timing: defaultTiming, feed: &feed{}}, 0
		for start := time.Now(); time.Since(start) < 10*time.Minute; reads++ {
			p.wait(t.Context(), absent, nil)
		}
		if reads < 10 || reads > 15 {
			t.Errorf("%d reads in 10 minutes, want one a minute after the first few", reads)
		}
		start := time.Now()
		if p.wait(t.Context(), done, nil); time.Since(start) > 2*defaultTiming.poll {
			t.Errorf("after a read that succeeded, the next came %s later", time.Since(start))
		}
	})
}
