package main

import (
	"context"
	"fmt"
	"strings"

	"scalebridge.dev/scalebridge/test/cluster"
)

// strangers measures what the objects of other namespaces add to the server's memory: to its live
// heap as they are created, and to its resident size after a restart. Without one, that grows with
// the time since the last collection. The server has ScaleTargets of its own to serve.
func (b *bench) strangers(ctx context.Context) error {
	e, err := b.startTestbed(ctx, cluster.Options{Controllers: noControllers})
	if err != nil {
		return err
	}
	defer e.Stop()
	if err := e.populate(ctx, scaleTarget, population{objects: 10, replicas: 1, running: true}); err != nil {
		return err
	}
	const largeObjects, namespaces = 200, 10
	ballast := fmt.Sprintf(`{"ballast":%q}`, strings.Repeat("x", 100e6/largeObjects))
	others := make([]*testbed, namespaces)
	for i := range others {
		if others[i], err = e.in(ctx, fmt.Sprint("other-", i)); err != nil {
			return err
		}
	}

	before, err := e.restartedResident(ctx)
	if err != nil {
		return err
	}
	t := table{{"IN OTHER NAMESPACES", "LIVE HEAP MIB, BEFORE", "AFTER", "RESIDENT AFTER A RESTART, BEFORE", "AFTER"}}
	for _, stage := range []struct {
		title   string
		objects int
		example object
	}{
		{"100 MB of a targeted kind", largeObjects, object{resource: gadgets, kind: "Gadget", spec: ballast}},
		{fmt.Sprintf("%d pods", b.strangePods), b.strangePods, object{resource: pods, kind: "Pod", spec: `{"containers":[{"name":"app","image":"app:1"}]}`}},
	} {
		heapBefore, _, err := e.liveHeap(ctx)
		if err != nil {
			return err
		}
		progress("creating %s", stage.title)
		if err := inParallel(ctx, stage.objects, func(ctx context.Context, i int) error {
			obj := stage.example
			obj.name, obj.app = fmt.Sprint("stranger-", i), fmt.Sprint("stranger-", i/100)
			return others[i%namespaces].create(ctx, obj)
		}); err != nil {
			return err
		}
		heap, _, err := e.liveHeap(ctx)
		if err != nil {
			return err
		}
		after, err := e.restartedResident(ctx)
		if err != nil {
			return err
		}
		added := max(heap-heapBefore, after-before)
		t.add("%s\t%.1f\t%.1f\t%.0f\t%.0f", stage.title, heapBefore, heap, before, after)
		b.score("MiB that "+stage.title+" of other namespaces add", added, atMost(10, 0))
		before = after
	}
	t.print()
	return nil
}

// restartedResident is a median, since one start leaves up to 20 MiB more than the next.
func (e *testbed) restartedResident(ctx context.Context) (float64, error) {
	each := make([]float64, 7)
	for i := range each {
		if _, err := e.restartServer(ctx); err != nil {
			return 0, err
		}
		m, err := memoryOf(e.Server.Process)
		if err != nil {
			return 0, err
		}
		each[i] = m.resident
	}
	return median(each), nil
}
