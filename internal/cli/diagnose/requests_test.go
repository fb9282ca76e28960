package diagnose

import (
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// templated gives the Deployment a pod template with these containers, and more of its spec.
func (s *scene) templated(containers, more string) *scene {
	s.Workload.Object["spec"] = objectOf("{template: {spec: {containers: [" + containers + "]}}, " + more + "}").Object
	return s
}

func (s *scene) bare() *scene {
	return s.each(func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests = nil })
}

func (s *scene) beside(container string) *scene {
	return s.each(func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: container})
	})
}

func (s *scene) consuming(container string, name corev1.ResourceName, amount string) *scene {
	s.Usage = map[string]map[string]corev1.ResourceList{}
	return s.each(func(pod *corev1.Pod) {
		s.Usage[pod.Name] = map[string]corev1.ResourceList{container: {name: resource.MustParse(amount)}}
	})
}

func TestTheFixForAMissingRequestDependsOnWhereTheContainerComesFrom(t *testing.T) {
	const missing, set = "MissingRequests", "set resources"
	const core, none = "{name: app, resources: {requests: {cpu: 1}}}", "{name: app}"
	calm := func() *scene { return newScene(2, "cpu", 50, 50) }
	native := func(pod *corev1.Pod) {
		pod.Spec.InitContainers = []corev1.Container{{Name: "setup"}, {Name: "linkerd-proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
	}
	ofApp := func(f *Facts) {
		m := &f.HPA.Spec.Metrics[0]
		m.ContainerResource, m.Resource = &autoscalingv2.ContainerResourceMetricSource{Name: "cpu", Container: "app", Target: m.Resource.Target}, nil
	}
	judgeScenes(t, map[string]verdict{
		"an old pod":               {calm().last(1).bare().templated(core, ""), missing, `"averageValue":"500m"`, set},
		"behind a pause":           {calm().bare().templated(core, "paused: true"), missing, "paused rollout", set},
		"under OnDelete":           {calm().bare().templated(core, "updateStrategy: {type: OnDelete}"), missing, "somebody deletes", set},
		"a template with a limit":  {calm().bare().templated("{name: app, resources: {limits: {cpu: 2}}}", ""), missing, `"averageValue":"1"`, set},
		"one container's metric":   {calm().bare().templated(core, "").with(ofApp), missing, `"container":"app"`, set},
		"an evicted pod":           {calm().add("old", 1, unsampled).bare().each(func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }).templated(core, ""), missing, "delete pod/old-2", set},
		"one that terminates":      {calm().add("old", 1, 50).bare().each(func(pod *corev1.Pod) { pod.DeletionTimestamp = &now }).templated(core, ""), missing, "terminating", "delete pod"},
		"another workload's pod":   {calm().add("b", 1, 10).of("batch").bare().templated(core, ""), missing + " ForeignPods", "not to this workload", set},
		"sized by its use":         {calm().bare().consuming("app", "cpu", "730m").templated(none, ""), missing, "-c app --requests=cpu=1500m", "example"},
		"by its use of memory":     {newScene(2, "memory", 50, 80).bare().consuming("app", "memory", "1Gi").templated(none, ""), missing, "--requests=memory=1300Mi", "example"},
		"by what other pods have":  {calm().last(1).bare().consuming("app", "cpu", "1m").templated(none, ""), missing, "--requests=cpu=100 ", "example"},
		"by nothing":               {calm().bare().templated(none, ""), missing, "an example", ""},
		"two containers":           {calm().bare().beside("log").templated(none+",{name: log}", ""), missing, "&& kubectl set resources deployment/web -c log", ""},
		"only the second":          {calm().beside("log").templated(core+",{name: log}", ""), missing, "-c log", "-c app"},
		"an injected sidecar":      {calm().beside("istio-proxy").templated(core, ""), missing, "sidecar.istio.io/proxyCPU", set},
		"a native one":             {calm().each(native).templated(core, ""), missing, `"container":"app"`, "setup"},
		"beside a smaller one":     {calm().beside("mesh").templated("{name: log, resources: {requests: {cpu: 10m}}},"+core, ""), missing, `"container":"app"`, set},
		"beside a container, bare": {calm().bare().beside("mesh").templated(none, ""), missing, "-c app --requests=cpu=100m -n shop && kubectl patch hpa/web", "-c mesh"},
	})
}

func TestAnAdvisedRequestPutsThePresentUseOnTarget(t *testing.T) {
	random, advised := rand.New(rand.NewPCG(29, 1)), regexp.MustCompile(`--requests=\w+=(\S+)`)
	for range 300 {
		name, used := corev1.ResourceCPU, resource.NewMilliQuantity(20+random.Int64N(30_000), resource.DecimalSI)
		if random.IntN(2) == 0 {
			name, used = corev1.ResourceMemory, resource.NewQuantity(30<<20+random.Int64N(1<<36), resource.BinarySI)
		}
		target := 10 + random.Int64N(140)
		report := Judge(newScene(2, string(name), 1, target).bare().consuming("app", name, used.String()).templated("{name: app}", "").Facts)
		request := resource.MustParse(advised.FindStringSubmatch(report.Findings()[0].Commands[0])[1])
		if ratio := used.AsApproximateFloat64() / request.AsApproximateFloat64() * 100 / float64(target); ratio < 0.9 || ratio > 1.001 {
			t.Fatalf("a use of %s at a target of %d%% gets %s", used, target, &request)
		}
	}
}

func TestAResizeThatIsNotCarriedOutIsFound(t *testing.T) {
	resizing := func(kind corev1.PodConditionType, reason string, age time.Duration, has corev1.ResourceList) *scene {
		return newScene(2, "cpu", 50, 50).each(func(pod *corev1.Pod) {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: before(age)})
			if has != nil {
				pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Resources: &corev1.ResourceRequirements{Requests: has}}}
			}
		})
	}
	const pending, running, code = corev1.PodResizePending, corev1.PodResizeInProgress, "ResizePending"
	quarter, same := corev1.ResourceList{"cpu": resource.MustParse("25")}, corev1.ResourceList{"cpu": resource.MustParse("100"), "memory": resource.MustParse("1")}
	judgeScenes(t, map[string]verdict{
		"infeasible":          {resizing(pending, "Infeasible", 0, quarter), code, `"averageValue":"12500m"`, ""},
		"deferred":            {resizing(pending, "Deferred", 0, quarter), code, "has 25 of cpu, and the HPA divides its use by 100", ""},
		"failed":              {resizing(running, "Error", 0, quarter), code, "Error", ""},
		"stuck":               {resizing(running, "", time.Hour, quarter), code, "in progress", ""},
		"with no status":      {resizing(pending, "Infeasible", 0, nil), code, "may divide", "patch"},
		"at the maximum":      {resizing(pending, "Infeasible", 0, quarter).using(0, 200).within(1, 2), code, "", "maxReplicas"},
		"before 1.33":         {resizing("Other", "", 0, quarter).each(func(pod *corev1.Pod) { pod.Status.Resize = "Infeasible" }), code, "Infeasible", ""},
		"under way":           {scene: resizing(running, "", time.Second, quarter)},
		"of another resource": {scene: resizing(pending, "Infeasible", 0, same)},
		"beside a total":      {scene: resizing(pending, "Infeasible", 0, quarter).queue(20, 10)},
	})
}
