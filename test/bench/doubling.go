package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
)

// A turn is several doublings with no rest between, so that work which one puts off slows the next.
const turns, doublingsPerTurn = 3, 3

// A fleet is the autoscaled workloads of one kind, in a cluster of their own.
type fleet struct {
	subject
	guarded bool
	goal    goal

	testbed  *testbed
	replicas int64
	// seconds has the mean time of a doubling in each turn.
	seconds []float64
	cpu     cpuUsage
}

// manyHPAs times the real HPA controller over ScaleTargets and over Deployments.
// At a period of 1s it is never idle, so the time is its work and not its
// waiting. No workload controller runs: a count is reached when it is stored.
// The fleets take turns, so that a change in the machine's speed reaches all alike.
func (b *bench) manyHPAs(ctx context.Context) (err error) {
	fleets := []*fleet{{subject: deployment}, {subject: scaleTarget, goal: atMost(1.3, 1.1)}}
	if !b.targetsOnly {
		fleets = append(fleets, &fleet{subject: customResource}, &fleet{subject: deployment, guarded: true, goal: atMost(1.2, 1.05)})
	}
	for _, f := range fleets {
		if f.testbed, err = b.startTestbed(ctx, cluster.Options{Fsync: true, Controllers: []string{hpaController}}); err != nil {
			return err
		}
		defer f.testbed.Stop()
		if err := f.populate(ctx, b.hpas); err != nil {
			return err
		}
	}
	for turn := range turns {
		for n := range fleets {
			if err := fleets[(n+turn)%len(fleets)].takeTurn(ctx, b.hpas); err != nil {
				return err
			}
		}
	}

	t := table{{"WORKLOADS", "SECONDS TO DOUBLE, BY TURN", "RATIO (RANGE)", "SERVER CPU MS", "HOST CPU MS"}}
	for _, f := range fleets {
		title, ratios := fmt.Sprintf("%d of %s", b.hpas, f.title), slices.Clone(f.seconds)
		if f.guarded {
			title += ", guarded in place"
		}
		for turn, peer := range fleets[0].seconds {
			ratios[turn] /= peer
		}
		writes := float64(turns * doublingsPerTurn * b.hpas)
		t.add("%s\t%.1f\t%.2f (%.2f to %.2f)\t%.2f\t%.2f", title, f.seconds, median(ratios), slices.Min(ratios), slices.Max(ratios),
			milliseconds(f.cpu.server)/writes, milliseconds(f.cpu.host)/writes)
		if f.guarded || f.subject == scaleTarget {
			b.score(fmt.Sprintf("Time to double %s, as a ratio (%s)", title, b.store), median(ratios), f.goal)
		}
		err = errors.Join(err, b.profileDoubling(ctx, f))
	}
	t.print()
	return err
}

// populate leaves the HPAs active, and their controller frozen.
func (f *fleet) populate(ctx context.Context, objects int) error {
	e := f.testbed
	if f.guarded {
		label := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, scalebridgev1.GuardLabel, scalebridgev1.LabelEnabled)
		if _, err := e.Kube.CoreV1().Namespaces().Patch(ctx, namespace, types.MergePatchType, label, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	// The HPAs would take the machine from the creation of the rest.
	e.ControllerManager.Kill()
	defer e.ControllerManager.Freeze()
	// The HPA doubles a count at most, but takes any lesser one to 4.
	f.replicas = 2
	return e.autoscale(ctx, objects, f.subject)
}

func (f *fleet) takeTurn(ctx context.Context, objects int) error {
	e := f.testbed
	e.ControllerManager.Thaw()
	// It first finishes what it was frozen in.
	err := sleep(ctx, 2*time.Second)
	before, usageErr := e.cpuUsage()
	if err := errors.Join(err, usageErr); err != nil {
		return err
	}
	var total time.Duration
	for range doublingsPerTurn {
		f.replicas *= 2
		elapsed, err := e.timeUntil(ctx, f.subject, objects, f.replicas, func() error { e.setDemand(f.replicas); return nil })
		if err != nil {
			return err
		}
		progress("%s reached %d in %.1f s", f.title, f.replicas, elapsed.Seconds())
		total += elapsed
	}
	f.seconds = append(f.seconds, total.Seconds()/doublingsPerTurn)
	e.ControllerManager.Freeze()
	err = e.settle(ctx)
	after, usageErr := e.cpuUsage()
	used := after.since(before)
	f.cpu = cpuUsage{f.cpu.server + used.server, f.cpu.host + used.host}
	return errors.Join(err, usageErr)
}

// profileDoubling takes one more step, unmeasured.
func (b *bench) profileDoubling(ctx context.Context, f *fleet) error {
	if b.profileDir == "" {
		return nil
	}
	name := fmt.Sprintf("hpas-%s-%s", b.store, f.id)
	if f.guarded {
		name += "-guarded"
	}
	f.testbed.setDemand(2 * f.replicas)
	f.testbed.ControllerManager.Thaw()
	defer f.testbed.ControllerManager.Freeze()
	return f.testbed.saveCPUProfiles(ctx, 6, filepath.Join(b.profileDir, name))
}
