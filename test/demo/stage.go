package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// A stage is the cluster and the namespace in which a scene plays.
type stage struct {
	*cluster.Cluster
	namespace string
}

// say prints a paragraph.
func (*stage) say(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

// kubectl shows a command, and runs it in the namespace from the root of the repository.
func (s *stage) kubectl(ctx context.Context, args ...string) (err error) {
	s.say("$ kubectl %s", strings.Join(args, " "))
	cmd := s.Kubectl(ctx, append([]string{"--namespace=" + s.namespace}, args...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if cmd.Dir, err = tools.Root(); err != nil {
		return err
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("kubectl %s: %w", args[0], err)
	}
	return nil
}

// A workload is an object with a Scale, and the HPA that drives it.
type workload struct {
	resource  schema.GroupResource
	name, hpa string
	// floor is that of a hold, under which the HPA goes on wanting fewer.
	floor int32
}

// A move is a total CPU load, and the count that the HPA must reach under it.
type move struct {
	milliCPU int64
	replicas int32
}

// A reading is one row of the live table.
type reading struct{ wish, replicas, pods, ready int32 }

// follow plays the moves on the workload's pods, and prints a row whenever
// something changes. It fails if the HPA does not reach a count.
func (s *stage) follow(ctx context.Context, w workload, moves ...move) error {
	const row = "%6s  %8s  %9v  %8v  %10v\n"
	fmt.Printf("\n"+row, "TIME", "CPU LOAD", "HPA WANTS", "REPLICAS", "READY PODS")
	start := time.Now()
	for _, m := range moves {
		var shown reading
		err := cluster.Poll(ctx, func(ctx context.Context) error {
			r, err := s.read(ctx, w, m.milliCPU)
			if err != nil {
				return err
			}
			if r != shown {
				shown = r
				fmt.Printf(row, fmt.Sprintf("%.1fs", time.Since(start).Seconds()), fmt.Sprintf("%dm", m.milliCPU), r.wish, r.replicas, r.ready)
			}
			if m.replicas == w.floor && r.wish < w.floor {
				r.wish = w.floor
			}
			if r != (reading{m.replicas, m.replicas, m.replicas, m.replicas}) {
				return fmt.Errorf("the HPA did not scale %s to %d: it wants %d, the count is %d, and %d of %d pods are ready",
					w.name, m.replicas, r.wish, r.replicas, r.ready, r.pods)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// read also puts the load on the pods that the Scale selects, since that is
// where it learns which they are.
func (s *stage) read(ctx context.Context, w workload, milliCPU int64) (reading, error) {
	scale, err := s.Scales.Scales(s.namespace).Get(ctx, w.resource, w.name, metav1.GetOptions{})
	if err != nil {
		return reading{}, err
	}
	selector, err := metav1.ParseToLabelSelector(scale.Status.Selector)
	if err != nil {
		return reading{}, err
	}
	s.Metrics.SetLoad(s.namespace, metrics.Load{Selector: selector.MatchLabels, MilliCPU: milliCPU})
	hpa, err := s.Kube.AutoscalingV2().HorizontalPodAutoscalers(s.namespace).Get(ctx, w.hpa, metav1.GetOptions{})
	if err != nil {
		return reading{}, err
	}
	pods, err := s.Kube.CoreV1().Pods(s.namespace).List(ctx, metav1.ListOptions{LabelSelector: scale.Status.Selector})
	if err != nil {
		return reading{}, err
	}
	return reading{hpa.Status.DesiredReplicas, scale.Spec.Replicas, int32(len(pods.Items)), countReady(pods.Items)}, nil
}

func countReady(pods []corev1.Pod) (ready int32) {
	for i := range pods {
		if kubelet.IsReady(&pods[i]) {
			ready++
		}
	}
	return ready
}
