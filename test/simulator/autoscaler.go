package simulator

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

// Autoscaler returns the scenario's HPA in its API form, with no name and no target.
func (s Scenario) Autoscaler() *autoscalingv2.HorizontalPodAutoscaler {
	spec := autoscalingv2.HorizontalPodAutoscalerSpec{MinReplicas: &s.HPA.Min, MaxReplicas: s.HPA.Max}
	for _, m := range s.Metrics {
		spec.Metrics = append(spec.Metrics, m.spec())
	}
	if b := s.HPA.Behavior; b != nil {
		spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: rulesOf(b.Up), ScaleDown: rulesOf(b.Down)}
	}
	return &autoscalingv2.HorizontalPodAutoscaler{Spec: spec}
}

func (m Metric) spec() autoscalingv2.MetricSpec {
	id, quantity := autoscalingv2.MetricIdentifier{Name: "load"}, resource.NewQuantity(m.Target, resource.DecimalSI)
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: quantity}
	switch m.Source {
	case CPU, Memory:
		return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name:   [...]corev1.ResourceName{CPU: corev1.ResourceCPU, Memory: corev1.ResourceMemory}[m.Source],
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(m.Target))},
		}}
	case Pods:
		return autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: &autoscalingv2.PodsMetricSource{Metric: id, Target: target}}
	case ExternalValue:
		target = autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: quantity}
	}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{Metric: id, Target: target}}
}

func rulesOf(r hpa.Rules) *autoscalingv2.HPAScalingRules {
	rules := &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(int32(r.Window))}
	if r.Least {
		rules.SelectPolicy = new(autoscalingv2.MinChangePolicySelect)
	}
	for _, p := range r.Policies {
		policy := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: int32(p.Value), PeriodSeconds: int32(p.Period)}
		if p.Percent {
			policy.Type = autoscalingv2.PercentScalingPolicy
		}
		rules.Policies = append(rules.Policies, policy)
	}
	return rules
}
