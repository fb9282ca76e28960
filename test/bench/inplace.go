package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// inPlace measures the install without the API: its memory when idle, and what each label costs a
// Deployment that is at rest.
func (b *bench) inPlace(ctx context.Context) error {
	c, err := startWithoutAPI(ctx)
	if err != nil {
		return err
	}
	defer c.Stop()
	if err := sleep(ctx, 15*time.Second); err != nil {
		return err
	}
	m, err := memoryOf(c.Server.Process)
	if err != nil {
		return err
	}
	fmt.Printf("Idle: %.0f MiB resident, of which %.0f MiB are not mapped from files.\n\n", m.resident, m.anonymous)
	b.score("Resident MiB when idle, without the API", m.resident, atMost(60, 60))

	var contenders []contender
	for _, labels := range [][]string{nil, {"guard"}, {"guard", "keep-count"}} {
		e, err := b.labelledTestbed(ctx, c, labels)
		if err != nil {
			return err
		}
		contenders = append(contenders, contender{e, deployment, b.objects})
	}
	results, err := b.interleave(ctx, raise, contenders)
	if err != nil {
		return err
	}
	t := table{{"NAMESPACE", "GET+PUT PER SECOND", "P50 MS", "RATIO TO UNLABELLED (RANGE)", "SERVER CPU MS", "HOST CPU MS"}}
	for i, each := range contenders {
		r, name := results[each], each.testbed.namespace
		ratios := r.ratios(results[contenders[0]])
		serverCPU, hostCPU := r.cpu()
		t.add("%s\t%.0f\t%.1f\t%.2f (%.2f to %.2f)\t%.2f\t%.2f", name, median(r.rates()), r.latency(0.5), median(ratios), slices.Min(ratios), slices.Max(ratios), serverCPU, hostCPU)
		if i > 0 {
			b.score("GET+PUT at rest, "+name+", as a ratio to unlabelled", median(ratios), atLeast(0.7, 0.7))
		}
	}
	t.print()
	last := contenders[len(contenders)-1].testbed
	if err := b.profileCPU(ctx, last, "inplace", load{deployment, raise, b.objects, b.clients}); err != nil {
		return err
	}
	return b.profileHeap(ctx, last, "inplace")
}

// startWithoutAPI runs one replica, so that no balancer takes CPU time.
func startWithoutAPI(ctx context.Context) (*cluster.Cluster, error) {
	manifest, err := renderChart(ctx, "api.enabled=false,replicas=1")
	if err != nil {
		return nil, err
	}
	progress("starting a cluster")
	// The audit log has the HPA's requests, and would make both sides slower alike.
	return cluster.Start(ctx, cluster.Options{
		Fsync: true, Controllers: noControllers, APIServerFlags: []string{"--audit-log-path="}, Scalebridge: cluster.Installation{Manifest: manifest},
	})
}

// labelledTestbed fills a namespace, named after its labels, with Deployments that have an HPA. Its clients are the HPA's user.
func (b *bench) labelledTestbed(ctx context.Context, c *cluster.Cluster, labels []string) (*testbed, error) {
	user, err := c.User(cluster.HPAUser)
	if err != nil {
		return nil, err
	}
	e := &testbed{Cluster: c, namespace: "unlabelled"}
	if e.scaler, err = rest.HTTPClientFor(user.Config); err != nil {
		return nil, err
	}
	meta := metav1.ObjectMeta{Labels: map[string]string{}}
	for _, label := range labels {
		e.namespace, meta.Labels["scalebridge.dev/"+label] = strings.Join(labels, "-and-"), "enabled"
	}
	meta.Name = e.namespace
	if _, err := c.Kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	return e, e.populate(ctx, deployment, population{objects: b.objects, replicas: 1, running: true, autoscaled: true})
}

// raise takes a workload from 1 to 2. No pod follows, so it is at rest again only once that is undone.
var raise = operation{name: "GET+PUT", do: (*testbed).getAndPut, undo: (*testbed).lower}

func (e *testbed) lower(ctx context.Context, s subject, i int) error {
	// A write that the guard had held would have stored nothing, and flattered the rate.
	const patch = `[{"op":"test","path":"/spec/replicas","value":2},{"op":"replace","path":"/spec/replicas","value":1}]`
	if err := e.Kube.Discovery().RESTClient().Patch(types.JSONPatchType).AbsPath(e.objectPath(s.scale, s.name(i)), "scale").Body([]byte(patch)).Do(ctx).Error(); err != nil {
		return fmt.Errorf("taking %s/%s from 2 back to 1: %w", e.namespace, s.name(i), err)
	}
	return nil
}

func renderChart(ctx context.Context, values string) (string, error) {
	helm, err := tools.Find(ctx, "helm")
	if err != nil {
		return "", err
	}
	root, err := tools.Root()
	if err != nil {
		return "", err
	}
	manifest, err := exec.CommandContext(ctx, helm, "template", "scalebridge", filepath.Join(root, "artifacts", "chart"), "--namespace", cluster.ServerNamespace, "--set", values).Output()
	if err != nil {
		return "", fmt.Errorf("helm template: %w", err)
	}
	return string(manifest), nil
}
