package diagnose

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/scale/bounds"
)

func TestABoundIsRaisedOnlyWhereMorePodsWillHelp(t *testing.T) {
	const atMax, raise, doubt = "AtMaxReplicas", `"maxReplicas"`, "no count may be enough"
	named := func(name string) func(*Facts) {
		return func(f *Facts) { f.HPA.Spec.Metrics[0].Pods.Metric.Name = name }
	}
	byValue := func(f *Facts) {
		target := &f.HPA.Spec.Metrics[0].External.Target
		target.Value, target.AverageValue = target.AverageValue, nil
	}
	bounded := func(f *Facts) { f.Bridged.Limits = bounds.FromSpec(nil, new(int32(4))) }
	judgeScenes(t, map[string]verdict{
		"memory":                   {newScene(4, "memory", 120, 80).within(1, 4), atMax, doubt, raise},
		"on its way there":         {newScene(3, "memory", 160, 80).guarded().within(1, 4), atMax, doubt, raise},
		"behind a ScaleTarget":     {newScene(4, "memory", 120, 80).guarded().with(bounded), "ClampedByTarget", doubt, "edit"},
		"beside CPU that is calm":  {newScene(4, "memory", 120, 80).metric("cpu", 20, 50).within(1, 4), atMax, doubt, raise},
		"beside CPU that is not":   {newScene(4, "memory", 240, 80).metric("cpu", 75, 50).within(1, 4), atMax, `"maxReplicas":6`, ""},
		"a heap":                   {newScene(4, "sessions", 40, 20).with(named("jvm_heap_bytes")).within(1, 4), atMax, doubt, raise},
		"a latency":                {newScene(4, "sessions", 40, 20).with(named("requests_latency")).within(1, 4), atMax, doubt, raise},
		"a rate":                   {newScene(4, "sessions", 40, 20).with(named("http_requests_per_second")).within(1, 4), atMax, `"maxReplicas":8`, doubt},
		"a total":                  {newScene(4, "cpu", 0, 1).queue(80, 10).within(1, 4), atMax, `"maxReplicas":8`, doubt},
		"a Value":                  {newScene(4, "cpu", 0, 1).queue(20, 10).with(byValue).within(1, 4), atMax, doubt, raise},
		"CPU that is used at rest": {newScene(12, "cpu", 70, 50).rescaled(time.Minute, forCPU, 5, 7, 10, 12).within(1, 12), atMax, "did not fall", raise},
		"CPU that doubled":         {newScene(8, "cpu", 100, 50).rescaled(time.Minute, forCPU, 2, 4, 8).within(1, 8), atMax, `"maxReplicas":16`, doubt},
		"CPU that rose slowly":     {newScene(8, "cpu", 100, 50).rescaled(time.Minute, forCPU, 5, 6, 8).within(1, 8), atMax, `"maxReplicas":16`, doubt},
	})
}

func TestPodsThatRunAndDoNotServeAreFound(t *testing.T) {
	const code = "PodsNotReady"
	three := func(percent int64) *scene { return newScene(3, "cpu", percent, 50) }
	since := func(age time.Duration) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Status.Conditions[0].LastTransitionTime = before(age) }
	}
	loading := func(pod *corev1.Pod) { pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Started: new(false)}} }
	judgeScenes(t, map[string]verdict{
		"none for half an hour": {three(50).unready().each(since(30 * time.Minute)), code, "no pod of 3 is ready", ""},
		"and at the maximum":    {three(200).unready().each(since(30*time.Minute)).within(1, 3), code, "", "maxReplicas"},
		"under a total":         {three(50).unready().queue(30, 10), code, "no pod of 3", ""},
		"one":                   {three(50).last(1).unready().each(since(10 * time.Minute)), code, "1 of 3 pods", ""},
		"on a lost node":        {three(50).last(1).each(func(pod *corev1.Pod) { pod.Status.Conditions[0].Status = corev1.ConditionUnknown }), code, "old-2", ""},
		"one for a moment":      {scene: three(50).last(1).unready().each(since(3 * time.Minute))},
		"all for a moment":      {scene: three(50).unready().each(since(time.Minute))},
		"a slow start":          {scene: three(50).last(1).unready().aged(10 * time.Minute).each(loading)},
		"one that never ends":   {three(50).last(1).unready().aged(time.Hour).each(loading), code, "", ""},
	})
}
