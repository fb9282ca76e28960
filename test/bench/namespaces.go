package main

import (
	"context"
	"fmt"

	"scalebridge.dev/scalebridge/test/cluster"
)

// namespaces measures the price of watching namespace by namespace, with one ScaleTarget and its pod in each.
func (b *bench) namespaces(ctx context.Context) error {
	e, err := b.startTestbed(ctx, cluster.Options{Controllers: noControllers})
	if err != nil {
		return err
	}
	defer e.Stop()
	t := table{{"NAMESPACES IN USE", "RESIDENT MIB", "SECONDS FROM START TO READY"}}
	created := 0
	for _, count := range []int{1, b.large / 10} {
		if err := inParallel(ctx, count-created, func(ctx context.Context, i int) error {
			in, err := e.in(ctx, fmt.Sprint("tenant-", created+i))
			if err != nil {
				return err
			}
			for _, obj := range scaleTarget.objects(scaleTarget.name(0), population{replicas: 1, running: true}) {
				if err := in.create(ctx, obj); err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
		created = count
		elapsed, err := e.restartServer(ctx)
		if err != nil {
			return err
		}
		m, err := memoryOf(e.Server.Process)
		if err != nil {
			return err
		}
		t.add("%d\t%.0f\t%.1f", count, m.resident, elapsed.Seconds())
	}
	t.print()
	return b.profileHeap(ctx, e, "namespaces")
}
