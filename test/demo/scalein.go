package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/test/cluster"
)

var scaleInScene = scene{
	name:  "scale-in",
	title: "A decrease takes idle pods, and waits for busy ones",
	play:  playScaleIn,
}

func playScaleIn(ctx context.Context, s *stage) error {
	s.say("Queue workers run under a stock HPA, in a namespace with one label.")
	if err := s.kubectlEach(ctx,
		[]string{"label", "namespace", s.namespace, "scalebridge.dev/scale-in=enabled"},
		[]string{"apply", "-f", "artifacts/examples/busy-worker.yaml"},
	); err != nil {
		return err
	}
	workers := workload{resource: schema.GroupResource{Group: "apps", Resource: "deployments"}, name: "worker", hpa: "worker"}
	if err := s.follow(ctx, workers, move{600, 6}); err != nil {
		return err
	}

	pods, err := s.Kube.CoreV1().Pods(s.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	busy := []string{pods.Items[0].Name, pods.Items[1].Name, pods.Items[2].Name}
	s.say("The three newest pods, which a stock cluster tends to remove first, take long jobs. No container runs here, so we say it for them.")
	if err := s.kubectl(ctx, slices.Concat([]string{"annotate", "pod"}, busy, []string{"scalebridge.dev/busy=true"})...); err != nil {
		return err
	}
	s.say("The load falls, and the HPA wants 1 replica.")
	if err := s.leaves(ctx, workers, busy); err != nil {
		return err
	}
	s.say("Two jobs end.")
	if err := s.kubectl(ctx, "annotate", "pod", busy[1], busy[2], "scalebridge.dev/busy=false", "--overwrite"); err != nil {
		return err
	}
	if err := s.leaves(ctx, workers, busy[:1]); err != nil {
		return err
	}
	return s.kubectl(ctx, "get", "events", "--field-selector=source=scalebridge,involvedObject.kind=Deployment", "-o=custom-columns=REASON:.reason,MESSAGE:.message")
}

// leaves puts the load of one pod on a workload, and fails unless just those pods are left.
func (s *stage) leaves(ctx context.Context, w workload, want []string) error {
	var left []string
	err := cluster.Poll(ctx, func(ctx context.Context) error {
		if _, err := s.read(ctx, w, 90); err != nil {
			return err
		}
		pods, err := s.Kube.CoreV1().Pods(s.namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		left = nil
		for _, pod := range pods.Items {
			left = append(left, pod.Name)
		}
		if len(left) > len(want) {
			return fmt.Errorf("%d pods are left, want %d", len(left), len(want))
		}
		return nil
	})
	if err == nil && !slices.Equal(left, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("the pods %q are left, want %q", left, want)
	}
	s.say("Left: %s", strings.Join(left, ", "))
	return err
}
