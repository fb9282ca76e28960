package main

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
)

var scaleTargetScene = scene{
	name:  "scaletarget",
	title: "A stock HPA scales one entry of a list in a custom resource",
	play:  playScaleTarget,
}

func playScaleTarget(ctx context.Context, s *stage) error {
	s.say("A Pipeline keeps its counts in a list, and its CRD has no /scale. One profile describes the kind.")
	if err := s.kubectlEach(ctx,
		[]string{"apply", "-f", "artifacts/examples/pipeline-crd.yaml", "-f", "artifacts/examples/scaleprofile.yaml"},
		[]string{"wait", "--for=condition=Established", "crd/pipelines.example.com"},
		[]string{"apply", "-f", "artifacts/examples/scaletarget-pipeline.yaml", "-f", "artifacts/examples/scaletarget-pipeline-hpa.yaml"},
		[]string{"wait", "--for=condition=Ready", "scaletarget/video-encode"},
	); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pipelines, err := s.Dynamic.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "pipelines"}).
		Namespace(s.namespace).Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	go s.operatePipelines(ctx, pipelines)

	encode := workload{resource: scalebridgev1.Resource("scaletargets"), name: "video-encode", hpa: "video-encode"}
	if err := s.follow(ctx, encode, move{100, 1}, move{400, 4}); err != nil {
		return err
	}
	s.say("Only the stage \"encode\" has changed:")
	return s.kubectlEach(ctx, []string{"get", "pipeline/video", `-o=jsonpath={.spec.stages}{"\n"}`}, []string{"get", "scaletargets"})
}

func (s *stage) kubectlEach(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if err := s.kubectl(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// operatePipelines stands in for the kind's operator: it runs a Deployment for each stage.
func (s *stage) operatePipelines(ctx context.Context, pipelines watch.Interface) {
	defer pipelines.Stop()
	for event := range pipelines.ResultChan() {
		pipeline, ok := event.Object.(*unstructured.Unstructured)
		if !ok {
			continue
		}
		stages, _, _ := unstructured.NestedSlice(pipeline.Object, "spec", "stages")
		for _, entry := range stages {
			fields := entry.(map[string]any)
			workers, set := fields["workers"].(int64)
			if !set {
				workers = 1
			}
			// A failure shows in the scene, as pods that never come.
			_ = cluster.Poll(ctx, func(ctx context.Context) error {
				return s.Apply(ctx, s.namespace, fmt.Sprintf(stageDeployment, pipeline.GetName(), fields["name"], workers))
			})
		}
	}
}

const stageDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s-%[2]s}
spec:
  replicas: %[3]d
  selector: {matchLabels: &labels {example.com/pipeline: %[1]s, example.com/stage: %[2]s}}
  template:
    metadata: {labels: *labels}
    spec: {containers: [{name: worker, image: example.com/worker, resources: {requests: {cpu: 200m}}}]}`
