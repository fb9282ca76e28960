package e2e

import (
	"fmt"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// configGroups are the two groups that serve DeploymentConfigs.
var configGroups = []string{"apps.scalebridge.dev", "apps.openshift.io"}

func TestMainJobHPAFollowsTheLoad(t *testing.T) {
	t.Parallel()
	for _, group := range configGroups {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			ns := newNamespace(t)
			example := clustertest.ReadFile(t, clustertest.Path(t, "artifacts/examples/deploymentconfig.yaml"))
			ns.Apply(strings.NewReplacer(configGroups[0], group, configGroups[1], group).Replace(example))

			// The example's HPA aims at 100m of CPU a pod.
			for _, want := range []int{1, 6, 2} {
				ns.SetLoad(metrics.Load{MilliCPU: int64(want) * 100})
				ns.WaitForReadyPods("deploymentconfig=web", want)
				clustertest.Eventually(t, func() error {
					hpa, err := shared.Kube.AutoscalingV2().HorizontalPodAutoscalers(ns.Name).Get(t.Context(), "web", metav1.GetOptions{})
					if err != nil {
						return err
					}
					return mainJobSettled(hpa.Status, int32(want))
				})
			}
		})
	}
}

func mainJobSettled(status autoscalingv2.HorizontalPodAutoscalerStatus, want int32) error {
	healthy := 0
	for _, c := range status.Conditions {
		if (c.Type == autoscalingv2.AbleToScale || c.Type == autoscalingv2.ScalingActive) && c.Status == corev1.ConditionTrue {
			healthy++
		}
	}
	if healthy != 2 || status.CurrentReplicas != want || status.DesiredReplicas != want {
		return fmt.Errorf("the HPA has not settled at %d: %+v", want, status)
	}
	return nil
}
