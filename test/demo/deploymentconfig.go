package main

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var deploymentConfigScene = scene{
	name:  "deploymentconfig",
	title: "A stock HPA scales a DeploymentConfig on plain Kubernetes",
	play:  playDeploymentConfig,
}

func playDeploymentConfig(ctx context.Context, s *stage) error {
	if err := s.kubectl(ctx, "apply", "-f", "artifacts/examples/deploymentconfig.yaml"); err != nil {
		return err
	}
	s.say("Each pod requests 200m of CPU and the HPA aims at 50%%, so it wants a pod for every 100m of load.")
	web := workload{resource: schema.GroupResource{Group: "apps.openshift.io", Resource: "deploymentconfigs"}, name: "web", hpa: "web"}
	if err := s.follow(ctx, web, move{100, 1}, move{600, 6}, move{200, 2}); err != nil {
		return err
	}
	s.say("This is what the HPA reads and writes:")
	if err := s.kubectl(ctx, "get", "--raw", "/apis/apps.openshift.io/v1/namespaces/"+s.namespace+"/deploymentconfigs/web/scale"); err != nil {
		return err
	}
	return s.kubectl(ctx, "get", "dc,rc,pods")
}
