package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/test/cluster"
)

// soak creates and deletes 600 objects once a minute, each time under new names in a new namespace.
// A leak makes the heap climb for as long as that lasts; a cache that fills levels off.
func (b *bench) soak(ctx context.Context) error {
	e, err := b.startTestbed(ctx, cluster.Options{Controllers: noControllers})
	if err != nil {
		return err
	}
	defer e.Stop()
	t := table{{"MINUTE", "LIVE HEAP MIB", "GOROUTINES"}}
	var heaps []float64
	for start := time.Now(); ; {
		heap, goroutines, err := e.liveHeap(ctx)
		if err != nil {
			return err
		}
		t.add("%.0f\t%.1f\t%d", time.Since(start).Minutes(), heap, goroutines)
		progress("%.1f MiB, %d goroutines", heap, goroutines)
		if heaps = append(heaps, heap); time.Since(start) >= b.soakFor {
			break
		}
		next := time.Now().Add(time.Minute)
		if err := e.churn(ctx, fmt.Sprint("round-", len(heaps))); err != nil {
			return err
		}
		if err := sleep(ctx, time.Until(next)); err != nil {
			return err
		}
		if err := b.profileHeap(ctx, e, fmt.Sprintf("soak-%02d", len(heaps))); err != nil {
			return err
		}
	}
	t.print()
	third := max(len(heaps)/3, 1)
	b.score("MiB by which the heap grew from the second third to the last", median(heaps[len(heaps)-third:])-median(heaps[third-1:len(heaps)-third+1]), atMost(2, 2))
	return nil
}

// churn creates configs and targets, scales each once, and deletes them with what they stand for.
func (e *testbed) churn(ctx context.Context, namespace string) error {
	const each = 300
	e, err := e.in(ctx, namespace)
	if err != nil {
		return err
	}
	for _, s := range []subject{deploymentConfig, scaleTarget} {
		if err := e.populate(ctx, s, population{objects: each, replicas: 1, running: s == deploymentConfig}); err != nil {
			return err
		}
		if err := inParallel(ctx, each, func(ctx context.Context, i int) error { return e.getAndPut(ctx, s, i) }); err != nil {
			return err
		}
	}
	// No garbage collector runs, and by default a ReplicationController would wait for it.
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	for _, resource := range []schema.GroupVersionResource{configs, targets, gadgets, replicationControllers} {
		if err := e.Dynamic.Resource(resource).Namespace(namespace).DeleteCollection(ctx, options, metav1.ListOptions{}); err != nil {
			return err
		}
	}
	return nil
}

var heapInUse, goroutineTotal = regexp.MustCompile(`# HeapAlloc = (\d+)`), regexp.MustCompile(`total (\d+)`)

// liveHeap returns the MiB that a collection leaves.
func (e *testbed) liveHeap(ctx context.Context) (heap float64, goroutines int, err error) {
	figure := func(endpoint string, pattern *regexp.Regexp) (int, error) {
		text, err := e.profile(ctx, endpoint)
		if err != nil {
			return 0, err
		}
		found := pattern.FindSubmatch(text)
		if found == nil {
			return 0, fmt.Errorf("the profile %s has no %s", endpoint, pattern)
		}
		return strconv.Atoi(string(found[1]))
	}
	bytes, err := figure("heap?gc=1&debug=1", heapInUse)
	if err != nil {
		return 0, 0, err
	}
	goroutines, err = figure("goroutine?debug=1", goroutineTotal)
	return float64(bytes) / (1 << 20), goroutines, err
}
