package scalegroup

import (
	"fmt"
	"slices"

	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// warnOfUnfitMetrics tells the owner of an HPA that would size all clusters by the pods of this one.
func (c *Controller) warnOfUnfitMetrics(group *scalebridgev1.ScaleGroup) {
	if !slices.ContainsFunc(group.Spec.Members, func(m scalebridgev1.GroupMember) bool { return m.Cluster != "" }) {
		return
	}
	for _, hpa := range c.config.Autoscalers.For(autoscalers.Target{GroupKind: groupKind.GroupKind(), ObjectName: cache.MetaObjectToName(group)}) {
		if slices.ContainsFunc(hpa.Spec.Metrics, pods.CountedFor) {
			c.config.Events.Warn(groupKind, group, "MetricNeedsLocalPods", fmt.Sprintf(
				"HorizontalPodAutoscaler %q counts only this cluster's pods, but the group has remote members; use Object or External metrics with an AverageValue target", hpa.Name))
		}
	}
}
