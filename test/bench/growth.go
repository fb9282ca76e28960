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

// A footprint is what the server costs at one size.
type footprint struct {
	startUp time.Duration
	// grown is the memory of the server that saw the objects created, and
	// serving that of a new one, after the reads.
	grown, serving memory
	reads          map[subject]series
}

// growth measures one cluster, on an external etcd, at a tenth of its size and
// then in full. The two cannot be interleaved, so the constant server shows how
// much the host itself changed in between.
func (b *bench) growth(ctx context.Context) error {
	e, err := startTestbed(ctx, cluster.Options{Controllers: []string{rcController}, Scalebridge: cluster.Installation{EtcdMembers: 1}})
	if err != nil {
		return err
	}
	defer e.Stop()
	each := b.large / 2
	small, err := b.growTo(ctx, e, 0, each/10)
	if err != nil {
		return err
	}
	large, err := b.growTo(ctx, e, each/10, each)
	if err != nil {
		return err
	}

	t := table{{"OBJECTS (WITH TWO PODS EACH)", fmt.Sprint(each / 10 * 2), fmt.Sprint(each * 2), "RATIO"}}
	compare := func(what string, figure func(footprint) float64) float64 {
		ratio := figure(large) / figure(small)
		t.add("%s\t%.1f\t%.1f\t%.2f", what, figure(small), figure(large), ratio)
		return ratio
	}
	for _, s := range []subject{constantServer, deploymentConfig, scaleTarget} {
		compare("GETs per second, "+s.title, func(f footprint) float64 { return median(f.reads[s].rates()) })
		ratio := compare("p99 of GET in ms, "+s.title, func(f footprint) float64 { return f.reads[s].latency(0.99) })
		if s != constantServer {
			b.score("p99 of GET at ten times the objects, as a ratio, "+s.title, ratio, atMost(1.5, 1.1))
		}
	}
	startUp := compare("Seconds from start to ready", func(f footprint) float64 { return f.startUp.Seconds() })
	compare("Resident MiB after creating them", func(f footprint) float64 { return f.grown.resident })
	resident := compare("Resident MiB after a restart and the GETs", func(f footprint) float64 { return f.serving.resident })
	compare("Peak MiB since the restart", func(f footprint) float64 { return f.serving.peak })
	t.print()
	b.score(fmt.Sprintf("Resident MiB with %d configs, %[1]d targets and %d pods", each, 4*each), max(large.grown.resident, large.serving.resident), atMost(600, 300))
	b.score("Start-up time at ten times the objects, as a ratio", startUp, atMost(10, 10))
	b.score("Memory at ten times the objects, as a ratio", resident, atMost(10, 10))
	return errors.Join(
		b.profileHeap(ctx, e, "growth"),
		b.profileCPU(ctx, e, "growth", load{deploymentConfig, read, each, b.clients}),
		b.profileCPU(ctx, e, "growth", load{scaleTarget, read, each, b.clients}),
	)
}

func (b *bench) growTo(ctx context.Context, e *testbed, from, to int) (f footprint, err error) {
	more := population{first: from, last: to, replicas: 2, running: true}
	if err := e.ControllerManager.Start(ctx); err != nil {
		return f, err
	}
	if err := e.populate(ctx, deploymentConfig, more); err != nil {
		return f, err
	}
	if err := e.waitForRollouts(ctx, to); err != nil {
		return f, err
	}
	// It would hold each pod of a target against every ReplicationController, which takes minutes.
	e.ControllerManager.Kill()
	if err := e.populate(ctx, scaleTarget, more); err != nil {
		return f, err
	}
	if err := e.settle(ctx); err != nil {
		return f, err
	}
	if f.grown, err = memoryOf(e.Server.Process); err != nil {
		return f, err
	}
	if f.startUp, err = e.restartServer(ctx); err != nil {
		return f, err
	}
	if f.reads, err = b.interleave(ctx, e, read, to, constantServer, deploymentConfig, scaleTarget); err != nil {
		return f, err
	}
	f.serving, err = memoryOf(e.Server.Process)
	return f, err
}

// waitForRollouts waits until every config has its pods. It watches the
// ReplicationControllers, since a list of configs would swell the server.
func (e *testbed) waitForRollouts(ctx context.Context, configs int) error {
	client, err := metadata.NewForConfig(e.Config)
	if err != nil {
		return err
	}
	workloads := client.Resource(pods.GroupVersion().WithResource("replicationcontrollers")).Namespace(namespace)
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
