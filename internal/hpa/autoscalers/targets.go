package autoscalers

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

// Targets returns what each HPA scales.
func (i *Index) Targets() (targets []Target) {
	for _, obj := range i.informer.GetStore().List() {
		targets = append(targets, i.TargetOf(obj.(*autoscalingv2.HorizontalPodAutoscaler)))
	}
	return targets
}
