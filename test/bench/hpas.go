package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const (
	hpaController  = "horizontal-pod-autoscaler-controller"
	rcController   = "replicationcontroller-controller"
	stockHPAPeriod = 15 * time.Second
)

// polls reads the host's audit log while stock HPAs poll settled workloads.
func (b *bench) polls(ctx context.Context) error {
	e, err := b.startTestbed(ctx, cluster.Options{HPAPeriod: stockHPAPeriod, Controllers: []string{hpaController, rcController}})
	if err != nil {
		return err
	}
	defer e.Stop()
	if err := e.autoscale(ctx, b.hpas/2, deploymentConfig, scaleTarget); err != nil {
		return err
	}
	duration := time.Duration(b.periods) * stockHPAPeriod
	progress("watching for %s", duration)
	audit := e.Audit()
	if err := sleep(ctx, duration); err != nil {
		return err
	}
	ofServer, serverErr := audit.Requests(cluster.ServerUser)
	ofHPA, hpaErr := audit.Requests(cluster.HPAUser)
	if err := errors.Join(serverErr, hpaErr); err != nil {
		return err
	}
	polls := len(slices.DeleteFunc(ofHPA, func(r cluster.Request) bool {
		return r.Subresource != "scale" || r.Verb != "get" || r.Code != http.StatusOK
	}))
	if polls == 0 {
		return errors.New("no HPA polled")
	}
	counts := map[string]int{}
	for _, r := range ofServer {
		counts[r.Verb+" "+cmp.Or(r.Resource, r.URI)]++
	}
	fmt.Printf("%d HPAs, half on DeploymentConfigs and half on mapped ScaleTargets, polled %d times in %s.\n\n", b.hpas/2*2, polls, duration)
	t := table{{"THE SERVER'S REQUESTS", "COUNT", "PER POLL"}}
	for _, request := range slices.Sorted(maps.Keys(counts)) {
		t.add("%s\t%d\t%.4f", request, counts[request], float64(counts[request])/float64(polls))
	}
	t.print()
	b.score("Requests to the host per HPA poll, the Lease's included", float64(len(ofServer))/float64(polls), atMost(0.1, 0.01))
	return nil
}

// timeUntil returns the time from the start of cause until each workload has had a count.
func (e *testbed) timeUntil(ctx context.Context, s subject, objects int, want int64, cause func() error) (time.Duration, error) {
	workloads := e.Dynamic.Resource(s.workload).Namespace(namespace)
	list, err := workloads.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, err
	}
	start, reached := time.Now(), sets.New[string]()
	if err := cause(); err != nil {
		return 0, err
	}
	_, err = watchtools.Until(ctx, list.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: workloads.Watch}, func(event watch.Event) (bool, error) {
		if obj, ok := event.Object.(*unstructured.Unstructured); ok {
			if count, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas"); count == want {
				reached.Insert(obj.GetName())
			}
		}
		return reached.Len() == objects, nil
	})
	if err != nil {
		return 0, fmt.Errorf("%d of %d reached %d: %w", reached.Len(), objects, want, err)
	}
	return time.Since(start), nil
}

// autoscale creates workloads of one pod, and waits until an HPA is active on each.
func (e *testbed) autoscale(ctx context.Context, each int, subjects ...subject) error {
	e.setDemand(1)
	for _, s := range subjects {
		if err := e.populate(ctx, s, population{objects: each, replicas: 1, running: true, autoscaled: true}); err != nil {
			return err
		}
	}
	if err := e.ControllerManager.Start(ctx); err != nil {
		return err
	}
	if slices.Contains(subjects, deploymentConfig) {
		if err := e.waitForRollouts(ctx, each); err != nil {
			return err
		}
	}
	return wait.PollUntilContextCancel(ctx, 3*time.Second, true, func(ctx context.Context) (bool, error) {
		list, err := e.Kube.AutoscalingV2().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		pending := slices.DeleteFunc(list.Items, func(hpa autoscalingv2.HorizontalPodAutoscaler) bool { return hpa.Status.DesiredReplicas == 1 })
		progress("%d HPAs are not active yet", len(pending))
		return len(pending) == 0, nil
	})
}

func (e *testbed) setDemand(replicas int64) {
	e.Metrics.SetLoad(namespace, metrics.Load{External: map[string]float64{demandMetric: float64(replicas)}})
}
