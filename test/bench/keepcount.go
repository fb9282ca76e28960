package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// keepCount measures what the label costs the writes that it has no reason to change.
func (b *bench) keepCount(ctx context.Context) error {
	c, err := startWithoutAPI(ctx)
	if err != nil {
		return err
	}
	defer c.Stop()
	var contenders []contender
	for _, labels := range [][]string{nil, {"keep-count"}} {
		e, err := b.labelledTestbed(ctx, c, labels)
		if err != nil {
			return err
		}
		contenders = append(contenders, contender{e, deployment, b.objects})
	}

	t := table{{"WRITE", "NAMESPACE", "PER SECOND", "P50 MS", "RATIO TO UNLABELLED (RANGE)", "SERVER CPU MS", "HOST CPU MS"}}
	for _, each := range []struct {
		operation
		least float64
	}{{revise, 0.8}, {createUnscaled, 0.6}} {
		results, err := b.interleave(ctx, each.operation, contenders)
		if err != nil {
			return err
		}
		for i, side := range contenders {
			r := results[side]
			ratios := r.ratios(results[contenders[0]])
			serverCPU, hostCPU := r.cpu()
			t.add("%s\t%s\t%.0f\t%.1f\t%.2f (%.2f to %.2f)\t%.2f\t%.2f", each.name, side.testbed.namespace, median(r.rates()), r.latency(0.5),
				median(ratios), slices.Min(ratios), slices.Max(ratios), serverCPU, hostCPU)
			if i > 0 {
				b.score("Under keep-count, "+each.name+", as a ratio to unlabelled", median(ratios), atLeast(each.least, each.least))
			}
		}
	}
	t.print()
	return nil
}

var (
	revise         = operation{name: "a change of the template", do: (*testbed).revise}
	createUnscaled = operation{name: "a creation with no HPA", do: (*testbed).createUnscaled, undo: (*testbed).deleteUnscaled}
)

func (e *testbed) revise(ctx context.Context, s subject, i int) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"revision":"%d"}}}}}`, rand.Int64())
	return e.Kube.Discovery().RESTClient().Patch(types.MergePatchType).AbsPath(e.objectPath(s.workload, s.name(i))).Body(patch).Do(ctx).Error()
}

func (e *testbed) createUnscaled(ctx context.Context, s subject, i int) error {
	return e.create(ctx, s.objects("unscaled-"+s.name(i), population{replicas: 1})[0])
}

func (e *testbed) deleteUnscaled(ctx context.Context, s subject, i int) error {
	return e.Dynamic.Resource(s.workload).Namespace(e.namespace).Delete(ctx, "unscaled-"+s.name(i), metav1.DeleteOptions{})
}
