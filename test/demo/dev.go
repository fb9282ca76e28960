package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// A developer sets the load of a namespace with these annotations on it.
const (
	cpuAnnotation    = "load/cpu"
	memoryAnnotation = "load/memory"
)

const devGuide = `
The cluster is up. In another terminal:

  export KUBECONFIG=%s
  export PATH=%s:$PATH

Then take the tour in docs/first-10-minutes.md, or try this:

  kubectl create namespace try
  kubectl apply -n try -f artifacts/examples/deploymentconfig.yaml
  kubectl annotate --overwrite namespace try %s=600m
  kubectl get -n try dc --watch

Pods are simulated. Those of a namespace share its %[3]s, and each uses its %s.
The server's log is %s.
Press Ctrl-C to stop.
`

// serveDeveloper feeds the load model until the context ends.
func serveDeveloper(ctx context.Context, c *cluster.Cluster) {
	fmt.Printf(devGuide, c.Kubeconfig, filepath.Dir(c.APIServer.Path), cpuAnnotation, memoryAnnotation, c.Server.LogFile)
	complained := map[string]bool{}
	quantity := func(annotations map[string]string, key string) *resource.Quantity {
		text, set := annotations[key]
		q, err := resource.ParseQuantity(text)
		if set && err != nil && !complained[text] {
			complained[text] = true
			fmt.Printf("%s=%q counts as 0: write a quantity, such as 600m or 64Mi\n", key, text)
		}
		return &q
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		namespaces, err := c.Kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		if err != nil {
			return // The loads stay as they are until the next round.
		}
		for _, ns := range namespaces.Items {
			c.Metrics.SetLoad(ns.Name, metrics.Load{
				MilliCPU:    quantity(ns.Annotations, cpuAnnotation).MilliValue(),
				MemoryBytes: quantity(ns.Annotations, memoryAnnotation).Value(),
			})
		}
	}, time.Second)
}
