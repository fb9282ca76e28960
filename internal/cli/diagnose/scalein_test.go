package diagnose

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalein "scalebridge.dev/scalebridge/internal/scalein/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestADecreaseThatWaitsForBusyPodsIsFound(t *testing.T) {
	// Each has 4 busy pods, of which the HPA wants 2.
	busy := func(label string) *scene {
		return newScene(4, "cpu", 20, 50).with(func(f *Facts) {
			f.Namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{scalebridgev1.ScaleInLabel: label}}}
			f.Cluster.Webhooks.Labels = []string{scalebridgev1.ScaleInLabel}
			f.HPA.Status.DesiredReplicas = 2
			f.HPA.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.AbleToScale, Status: corev1.ConditionTrue, Reason: "SucceededRescale"}}
			for _, pod := range f.Pods {
				pod.Annotations, pod.OwnerReferences[0].APIVersion = map[string]string{scalebridgev1.BusyAnnotation: "true"}, "apps/v1"
			}
		})
	}
	told := func(waited time.Duration) func(*Facts) {
		return func(f *Facts) {
			f.Notices = []*corev1.Event{{Reason: scalein.EventWaiting, LastTimestamp: before(time.Minute), Message: scalein.Waiting(f.Pods, f.BusyEvidence, now.Add(-waited))}}
		}
	}
	judgeScenes(t, map[string]verdict{
		"with the server's Event": {scene: busy("enabled").with(told(time.Minute)), codes: "DecreaseWaiting", says: "since " + now.Add(-time.Minute).UTC().Format(time.RFC3339)},
		"without it":              {scene: busy("enabled"), codes: "DecreaseWaiting", says: "the decrease waits for the busy pods"},
		"after the timeout":       {scene: busy("enabled").with(told(2 * time.Hour))},
		"with enough free pods":   {scene: busy("enabled").last(2).each(func(pod *corev1.Pod) { pod.Annotations = nil })},
		"while the HPA is silent": {scene: busy("enabled").with(func(f *Facts) { f.HPA.Status.Conditions = nil })},
		"only observed":           {scene: busy("observe")},
		"not installed":           {scene: busy("enabled").with(func(f *Facts) { f.Cluster.Webhooks.Labels = nil }), codes: "WebhookNotInstalled", says: "scaleIn.enabled=true"},
	})
}
