package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster"
)

// idle measures the default installation with nothing to do.
func (b *bench) idle(ctx context.Context) error {
	progress("starting a cluster")
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer c.Stop()
	const rest = 15 * time.Second
	if err := sleep(ctx, rest); err != nil {
		return err
	}
	m, err := memoryOf(c.Server.Process)
	if err != nil {
		return err
	}
	fmt.Printf("With embedded etcd, %s after the start: %.0f MiB resident, of which %.0f MiB are not mapped from files.\n", rest, m.resident, m.anonymous)
	b.score("Resident MiB when idle, with embedded etcd", m.resident, atMost(150, 80))
	return nil
}

// restarts is how often the start of each server is timed.
const restarts = 3

// A footprint is what the server costs at one size.
type footprint struct {
	testbed *testbed
	// each is the number of configs, and of targets.
	each     int
	startUps []time.Duration
	// grown is the memory of the server that saw the objects created, and
	// serving that of a new one, after the reads.
	grown, serving memory
}

func (f *footprint) objectsOf(s subject) contender { return contender{f.testbed, s, f.each} }

// growth compares two clusters, one ten times the size of the
// other. Both stay up, so that their measurements can be interleaved.
func (b *bench) growth(ctx context.Context) (err error) {
	if b.targetsOnly {
		return b.memoryWhenLarge(ctx)
	}
	small, large := &footprint{each: b.large / 20}, &footprint{each: b.large / 2}
	sizes, subjects := []*footprint{small, large}, []subject{constantServer, deploymentConfig, scaleTarget}
	for _, f := range sizes {
		f.testbed, err = b.startTestbed(ctx, cluster.Options{Controllers: []string{rcController}})
		if err != nil {
			return err
		}
		defer f.testbed.Stop()
		if f.grown, err = f.testbed.grow(ctx, f.each); err != nil {
			return err
		}
	}
	for range restarts {
		for _, f := range sizes {
			elapsed, err := f.testbed.restartServer(ctx)
			if err != nil {
				return err
			}
			f.startUps = append(f.startUps, elapsed)
		}
	}
	var contenders []contender
	for _, s := range subjects {
		contenders = append(contenders, small.objectsOf(s), large.objectsOf(s))
	}
	reads, err := b.interleave(ctx, read, contenders)
	if err != nil {
		return err
	}
	for _, f := range sizes {
		if f.serving, err = f.testbed.largestServer(); err != nil {
			return err
		}
	}

	t := table{{"OBJECTS (WITH TWO PODS EACH)", fmt.Sprint(small.each * 2), fmt.Sprint(large.each * 2), "RATIO"}}
	compare := func(what string, figure func(*footprint) float64) float64 {
		ratio := figure(large) / figure(small)
		t.add("%s\t%.1f\t%.1f\t%.2f", what, figure(small), figure(large), ratio)
		return ratio
	}
	for _, s := range subjects {
		compare("GETs per second, "+s.title, func(f *footprint) float64 { return median(reads[f.objectsOf(s)].rates()) })
		ratio := compare("p99 of GET in ms, "+s.title, func(f *footprint) float64 { return reads[f.objectsOf(s)].latency(0.99) })
		if s != constantServer {
			b.score("p99 of GET at ten times the objects, as a ratio, "+s.title, ratio, atMost(1.5, 1.1))
		}
	}
	compare("Seconds from start to ready", func(f *footprint) float64 { return median(f.startUps).Seconds() })
	compare("Resident MiB after creating them", func(f *footprint) float64 { return f.grown.resident })
	compare("Resident MiB after a restart and the GETs", func(f *footprint) float64 { return f.serving.resident })
	compare("Peak MiB since the restart", func(f *footprint) float64 { return f.serving.peak })
	t.print()
	b.scoreMemory(max(large.grown.resident, large.serving.resident))
	b.score(fmt.Sprintf("Seconds from start to ready with %d objects", 2*large.each), median(large.startUps).Seconds(), atMost(5, 2))
	return errors.Join(
		b.profileHeap(ctx, large.testbed, "growth"),
		b.profileCPU(ctx, large.testbed, "growth", load{deploymentConfig, read, large.each, b.clients}),
		b.profileCPU(ctx, large.testbed, "growth", load{scaleTarget, read, large.each, b.clients}),
	)
}

// memoryWhenLarge is growth without the comparison.
func (b *bench) memoryWhenLarge(ctx context.Context) error {
	e, err := b.startTestbed(ctx, cluster.Options{Controllers: []string{rcController}})
	if err != nil {
		return err
	}
	defer e.Stop()
	m, err := e.grow(ctx, b.large/2)
	if err != nil {
		return err
	}
	fmt.Printf("After creating %d objects: %.0f MiB resident, of which %.0f MiB are not mapped from files.\n", b.large, m.resident, m.anonymous)
	b.scoreMemory(m.resident)
	return b.profileHeap(ctx, e, "growth")
}

func (b *bench) scoreMemory(resident float64) {
	b.score(fmt.Sprintf("Resident MiB with %d configs, %[1]d targets and %d pods (%s)", b.large/2, 2*b.large, b.store), resident, atMost(461, 300))
}

// grow creates configs and targets with two pods each, and returns what the server then holds.
func (e *testbed) grow(ctx context.Context, each int) (memory, error) {
	all := population{objects: each, replicas: 2, running: true}
	if err := e.populate(ctx, deploymentConfig, all); err != nil {
		return memory{}, err
	}
	if err := e.waitForRollouts(ctx, each); err != nil {
		return memory{}, err
	}
	// It would compare each pod of a target with every ReplicationController, which takes minutes.
	e.ControllerManager.Kill()
	if err := e.populate(ctx, scaleTarget, all); err != nil {
		return memory{}, err
	}
	if err := e.settle(ctx); err != nil {
		return memory{}, err
	}
	return e.largestServer()
}

// waitForRollouts waits until every config has its pods. It watches the
// ReplicationControllers, since a list of configs would swell the server.
func (e *testbed) waitForRollouts(ctx context.Context, configs int) error {
	client, err := metadata.NewForConfig(e.Config)
	if err != nil {
		return err
	}
	workloads := client.Resource(replicationControllers).Namespace(namespace)
	complete := sets.New[string]()
	progress("waiting for %d rollouts", configs)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return workloads.List(ctx, options)
		},
		WatchFuncWithContext: workloads.Watch,
	}
	_, err = watchtools.UntilWithSync(ctx, source, &metav1.PartialObjectMetadata{}, nil, func(event watch.Event) (bool, error) {
		if rc, ok := event.Object.(*metav1.PartialObjectMetadata); ok && rc.Annotations[appsv1.PhaseAnnotation] == "Complete" {
			complete.Insert(rc.Name)
		}
		return complete.Len() >= configs, nil
	})
	if err != nil {
		return fmt.Errorf("%d of %d rollouts are complete: %w", complete.Len(), configs, err)
	}
	return nil
}

// restartServer returns the time to readiness, once the new server's controllers
// have also been through every object.
func (e *testbed) restartServer(ctx context.Context) (time.Duration, error) {
	progress("restarting the server")
	if err := e.Server.Terminate(ctx); err != nil {
		return 0, fmt.Errorf("stopping the server: %w", err)
	}
	start := time.Now()
	if err := e.Server.Launch(); err != nil {
		return 0, err
	}
	// Start polls too seldom to serve as a clock.
	for e.Server.Running() && ctx.Err() == nil && e.Server.Ready(ctx) != nil {
		time.Sleep(20 * time.Millisecond)
	}
	elapsed := time.Since(start)
	if !e.Server.Running() {
		return 0, fmt.Errorf("the server exited:\n%s", e.Server.LogTail(10))
	}
	if err := e.Server.Start(ctx); err != nil {
		return 0, err
	}
	err := cluster.Poll(ctx, func(ctx context.Context) error {
		lease, err := e.Kube.CoordinationV1().Leases(cluster.ServerNamespace).Get(ctx, "scalebridge", metav1.GetOptions{})
		if err == nil && lease.Spec.RenewTime.Time.Before(start) {
			return errors.New("the new server has not taken the Lease")
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return elapsed, e.settle(ctx)
}
