package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const statusPeriod = time.Second / 8

// stalledWorkload has twice the pods of its count, so that the guard examines every write.
const stalledWorkload = `
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s, labels: {%[2]s}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %[1]s}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "web:1", resources: {requests: {cpu: "1"}}}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: canary, namespace: %[1]s}
spec:
  replicas: 3
  selector: {matchLabels: {app: web, canary: "true"}}
  template:
    metadata: {labels: {app: web, canary: "true"}}
    spec: {containers: [{name: app, image: "web:2", resources: {requests: {cpu: "1"}}}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: %[1]s}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 12}
`

// webhook counts the writes that an HPA would lose to a busy status, with the guard and without,
// and times the whole PUT, of which the webhook is a part. The writes are dry runs,
// which meet the same admission and the same conflicts, and leave both sides alike.
func (b *bench) webhook(ctx context.Context) error {
	progress("starting a cluster")
	c, err := cluster.Start(ctx, cluster.Options{Controllers: []string{"deployment-controller", "replicaset-controller"}})
	if err != nil {
		return err
	}
	defer c.Stop()
	hpa, err := c.User(cluster.HPAUser)
	if err != nil {
		return err
	}
	namespaces := []string{"twin", "guarded"}
	for i, label := range []string{"", "scalebridge.dev/guard: enabled"} {
		if err := c.Apply(ctx, "", fmt.Sprintf(stalledWorkload, namespaces[i], label)); err != nil {
			return err
		}
		c.Metrics.SetLoad(namespaces[i], metrics.Load{MilliCPUEach: 600})
	}
	if err := sleep(ctx, 5*time.Second); err != nil {
		return err
	}

	t := table{{"METRICS API", "ATTEMPTS", "WRITES EACH", "LOST, TWIN", "LOST, GUARDED"}}
	took := make([][]time.Duration, len(namespaces))
	for _, api := range []struct {
		name  string
		fault metrics.Fault
	}{{"hangs", metrics.Fault{Delay: time.Hour}}, {"down", metrics.Fault{Down: true}}, {"takes 0.5 s", metrics.Fault{Delay: time.Second / 2}}} {
		c.Metrics.SetFault("guarded", api.fault)
		// The HPA tries once up to Kubernetes 1.33, and five times from 1.34.
		for _, attempts := range []int{1, 5} {
			writes, lost, err := writeUnderChurn(ctx, c, hpa, namespaces, took, attempts, time.Duration(b.rounds)*b.slice)
			if err != nil {
				return err
			}
			t.add("%s\t%d\t%d\t%.1f%%\t%.1f%%", api.name, attempts, writes, 100*float64(lost[0])/float64(writes), 100*float64(lost[1])/float64(writes))
		}
	}
	t.print()
	p99 := func(i int) float64 {
		slices.Sort(took[i])
		return took[i][len(took[i])*99/100].Seconds() * 1000
	}
	fmt.Printf("\nThe 99th percentile of a PUT is %.1f ms for the twin, and %.1f ms through the webhook.\n", p99(0), p99(1))
	b.score("P99 ms of a PUT through the guard's webhook", p99(1), atMost(20, 20))
	return nil
}

// writeUnderChurn adds the time of each PUT to took, by namespace.
func writeUnderChurn(ctx context.Context, c *cluster.Cluster, hpa *cluster.Client, namespaces []string, took [][]time.Duration,
	attempts int, duration time.Duration,
) (writes int, lost []int, err error) {
	group, ctx := errgroup.WithContext(ctx)
	end, lost := time.Now().Add(duration), make([]int, len(namespaces))
	for _, namespace := range namespaces {
		group.Go(func() error {
			for tick := time.Tick(statusPeriod); (<-tick).Before(end); {
				patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Churning", "status": "True", "message": %q}]}}`, time.Now())
				if _, err := c.Kube.AppsV1().Deployments(namespace).Patch(ctx, "web", types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		for ; time.Now().Before(end); writes++ {
			for i, namespace := range namespaces {
				// Without a random pause the loops fall into step.
				time.Sleep(rand.N(statusPeriod / 2))
				deployments := hpa.Kube.AppsV1().Deployments(namespace)
				err := retry.RetryOnConflict(wait.Backoff{Steps: attempts, Duration: 10 * time.Millisecond, Jitter: 0.1}, func() error {
					scale, err := deployments.GetScale(ctx, "web", metav1.GetOptions{})
					if err == nil {
						scale.Spec = autoscalingv1.ScaleSpec{Replicas: 6}
						sent := time.Now()
						_, err = deployments.UpdateScale(ctx, "web", scale, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
						took[i] = append(took[i], time.Since(sent))
					}
					return err
				})
				if apierrors.IsConflict(err) {
					lost[i]++
				} else if err != nil {
					return err
				}
			}
		}
		return nil
	})
	err = group.Wait()
	return writes, lost, err
}
