package main

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var holdScene = scene{
	name:  "hold",
	title: "A floor under a stock HPA, with no edit to it",
	play:  playHold,
}

const heldWorkload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: example.com/web, resources: {requests: {cpu: 200m}}}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 16
  behavior: {scaleDown: {stabilizationWindowSeconds: 2}}
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]`

func playHold(ctx context.Context, s *stage) error {
	if err := s.Apply(ctx, s.namespace, heldWorkload); err != nil {
		return err
	}
	web := workload{resource: schema.GroupResource{Group: "apps", Resource: "deployments"}, name: "web", hpa: "web"}
	s.say("The load needs 2 replicas, but a sale is about to begin. A ScaleHold says: at least 12.")
	if err := s.follow(ctx, web, move{200, 2}); err != nil {
		return err
	}
	if err := s.kubectlEach(ctx,
		[]string{"apply", "-f", "artifacts/examples/scalehold.yaml"},
		[]string{"wait", "--for=condition=Active", "scalehold/sale"},
		[]string{"get", "scaleholds"},
	); err != nil {
		return err
	}
	s.say("Load takes the count higher, and when it goes the count falls only to the floor.")
	web.floor = 12
	if err := s.follow(ctx, web, move{200, 12}, move{1600, 16}, move{200, 12}); err != nil {
		return err
	}
	if err := s.kubectl(ctx, "delete", "scalehold/sale"); err != nil {
		return err
	}
	return s.follow(ctx, web, move{200, 2})
}
