package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"scalebridge.dev/scalebridge/test/cluster"
)

// rates compares the throughput and latency of /scale. Both stores sync to disk,
// and the controller manager is stopped once all have their pods. Scalebridge's own controllers do
// run, since they cannot be switched off: they keep a config's ReplicationController in step.
func (b *bench) rates(ctx context.Context) error {
	e, err := b.startTestbed(ctx, cluster.Options{Fsync: true, Controllers: []string{rcController}})
	if err != nil {
		return err
	}
	defer e.Stop()
	subjects := []subject{customResource, deployment, constantServer, forwardingServer, deploymentConfig, scaleTarget}
	if b.targetsOnly {
		subjects = []subject{customResource, scaleTarget}
	}
	var contenders []contender
	for _, s := range subjects {
		contenders = append(contenders, contender{e, s, b.objects})
		if err := e.populate(ctx, s, population{objects: b.objects, replicas: 1, running: true}); err != nil {
			return err
		}
	}
	if slices.Contains(subjects, deploymentConfig) {
		if err := e.waitForRollouts(ctx, b.objects); err != nil {
			return err
		}
	}
	e.ControllerManager.Kill()
	goals := map[string]map[subject]goal{
		read.name:  {deploymentConfig: atLeast(0.9, 1.2), scaleTarget: atLeast(0.9, 1.2)},
		write.name: {deploymentConfig: atLeast(1.1, 1.5), scaleTarget: atLeast(0.6, 0.8)},
	}
	t := table{{"OPERATION", "/SCALE OF", "PER SECOND", "P50 MS", "P99 MS", "RATIO TO CRD (RANGE)", "SERVER CPU MS", "HOST CPU MS"}}
	for _, op := range []operation{read, write} {
		// The forwarding server reads as the constant one does.
		contenders := slices.DeleteFunc(slices.Clone(contenders), func(c contender) bool { return op.name == read.name && c.subject == forwardingServer })
		results, err := b.interleave(ctx, op, contenders)
		if err != nil {
			return err
		}
		for _, c := range contenders {
			s, r := c.subject, results[c]
			ratios := r.ratios(results[contender{e, customResource, b.objects}])
			serverCPU, hostCPU := r.cpu()
			t.add("%s\t%s\t%.0f\t%.1f\t%.1f\t%.2f (%.2f to %.2f)\t%.2f\t%.2f", op.name, s.title,
				median(r.rates()), r.latency(0.5), r.latency(0.99), median(ratios), slices.Min(ratios), slices.Max(ratios), serverCPU, hostCPU)
			if g, ours := goals[op.name][s]; ours {
				b.score(fmt.Sprintf("%s, %s, as a ratio to the CRD (%s)", op.name, s.title, b.store), median(ratios), g)
				if err := b.profileCPU(ctx, e, "rates", load{s, op, b.objects, b.clients}); err != nil {
					return err
				}
			}
		}
	}
	version, err := e.Kube.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	fmt.Printf("Kubernetes %s.%s; %d objects of each kind, %d clients; medians of %d rounds of %s.\n\n",
		version.Major, version.Minor, b.objects, b.clients, b.rounds, b.slice)
	t.print()
	return b.profileHeap(ctx, e, "rates")
}

// profileCPU applies a load once more, unmeasured, since profiling slows it.
func (b *bench) profileCPU(ctx context.Context, e *testbed, part string, l load) error {
	if b.profileDir == "" {
		return nil
	}
	const seconds = 5
	file := strings.ToLower(fmt.Sprintf("%s-%s-%s-%s", part, b.store, l.subject.id, strings.ReplaceAll(l.operation.name, "+", "-")))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return e.saveCPUProfiles(ctx, seconds, filepath.Join(b.profileDir, file)) })
	group.Go(func() error {
		_, err := e.measure(ctx, l, seconds*time.Second)
		return err
	})
	return group.Wait()
}

func (b *bench) profileHeap(ctx context.Context, e *testbed, part string) error {
	if b.profileDir == "" {
		return nil
	}
	return e.saveProfile(ctx, "heap?gc=1", filepath.Join(b.profileDir, part+"-"+string(b.store)+".heap.pprof"))
}
