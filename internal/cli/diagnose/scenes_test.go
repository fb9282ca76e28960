package diagnose

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// A scene builds the facts of a Deployment, whose ReplicaSet "old" has run for two hours. What is said of
// pods applies to those that were added or picked last.
type scene struct {
	*Facts
	picked []*corev1.Pod
}

const unsampled = -1

func before(age time.Duration) metav1.Time { return metav1.NewTime(now.Add(-age)) }

func objectOf(manifest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), &object.Object); err != nil {
		panic(err)
	}
	return object
}

func controlledBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}

// newScene takes cpu or memory in percent, or the Pods metric sessions.
func newScene(replicas int32, metric string, value, target int64) *scene {
	s := &scene{Facts: steady(replicas, corev1.ResourceName(metric), value)}
	s.Cluster.APIs["custom.metrics.k8s.io"], s.Cluster.APIs["external.metrics.k8s.io"] = API{}, API{}
	s.Workload.SetUID("web")
	s.Pods, s.Owners, s.HPA.Spec.Metrics, s.Evidence.Readings, s.Scale.Status.Replicas = nil, map[types.UID]*unstructured.Unstructured{}, nil, nil, 0
	s.HPA.Status.CurrentReplicas = replicas
	return s.metric(metric, unsampled, target).add("old", int(replicas), value).aged(2 * time.Hour)
}

func (s *scene) metric(name string, value, target int64) *scene {
	spec, reading := autoscalingv2.MetricSpec{}, hpametrics.Reading{Pods: map[string]int64{}, Starts: map[string]time.Time{}}
	average := autoscalingv2.MetricTarget{AverageValue: resource.NewQuantity(target, resource.DecimalSI)}
	switch name {
	case "sessions":
		spec.Pods = &autoscalingv2.PodsMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: name}, Target: average}
	case "queue":
		spec.External, reading = &autoscalingv2.ExternalMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: name}, Target: average}, hpametrics.Reading{Value: value * 1000}
		if value == unsampled {
			reading.Err = errors.New("no values")
		}
	default:
		spec.Resource = &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceName(name), Target: autoscalingv2.MetricTarget{AverageUtilization: new(int32(target))}}
	}
	for _, pod := range s.Pods {
		if reading.Pods != nil {
			reading.Pods[pod.Name] = value * 1000
		}
	}
	s.HPA.Spec.Metrics, s.Evidence.Readings = append(s.HPA.Spec.Metrics, spec), append(s.Evidence.Readings, reading)
	return s
}

// queue makes a total the only metric.
func (s *scene) queue(value, target int64) *scene {
	s.HPA.Spec.Metrics, s.Evidence.Readings = nil, nil
	return s.metric("queue", value, target)
}

// add adds ready pods, ten minutes old, of one of the Deployment's ReplicaSets.
func (s *scene) add(set string, n int, value int64) *scene {
	s.picked, s.Owners[types.UID(set)] = nil, objectOf("kind: ReplicaSet")
	s.Owners[types.UID(set)].SetOwnerReferences(controlledBy("Deployment", "web"))
	for range n {
		pod := steady(1, corev1.ResourceCPU, 0).Pods[0]
		pod.Name, pod.Labels, pod.OwnerReferences = fmt.Sprint(set, "-", len(s.Pods)), map[string]string{"app": "web", "pod-template-hash": set}, controlledBy("ReplicaSet", set)
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("100")
		s.Pods, s.picked = append(s.Pods, pod), append(s.picked, pod)
		s.Scale.Status.Replicas++
	}
	return s.using(0, value).aged(10 * time.Minute)
}

func (s *scene) each(change func(*corev1.Pod)) *scene {
	for _, pod := range s.picked {
		change(pod)
	}
	return s
}

func (s *scene) with(change func(*Facts)) *scene { change(s.Facts); return s }

func (s *scene) last(n int) *scene { s.picked = s.Pods[len(s.Pods)-n:]; return s }

func (s *scene) using(metric int, value int64) *scene {
	return s.each(func(pod *corev1.Pod) {
		if s.Evidence.Readings[metric].Pods[pod.Name] = value * 1000; value == unsampled {
			delete(s.Evidence.Readings[metric].Pods, pod.Name)
		}
	})
}

func (s *scene) aged(age time.Duration) *scene {
	return s.each(func(pod *corev1.Pod) {
		pod.CreationTimestamp, pod.Status.StartTime, pod.Status.Conditions[0].LastTransitionTime = before(age), new(before(age)), before(age)
	})
}

func (s *scene) firstSample() *scene {
	return s.aged(5 * time.Second).each(func(pod *corev1.Pod) { s.Evidence.Readings[0].Starts[pod.Name] = now.Add(-15 * time.Second) })
}

func (s *scene) unready() *scene {
	return s.each(func(pod *corev1.Pod) { pod.Status.Conditions[0].Status = corev1.ConditionFalse })
}

func (s *scene) crashing() *scene {
	return s.unready().using(0, unsampled).each(func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
	})
}

func (s *scene) pending(age time.Duration, scheduled corev1.ConditionStatus) *scene {
	return s.aged(age).unready().using(0, unsampled).each(func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodPending
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodScheduled, Status: scheduled, Message: "0/3 nodes are available"})
	})
}

func (s *scene) label(key, value string) *scene {
	return s.each(func(pod *corev1.Pod) { pod.Labels[key] = value })
}

// of gives the pods' ReplicaSet to another Deployment.
func (s *scene) of(deployment string) *scene {
	s.Owners[types.UID(deployment)] = objectOf("kind: Deployment")
	s.Owners[s.picked[0].OwnerReferences[0].UID].SetOwnerReferences(controlledBy("Deployment", deployment))
	return s
}

func (s *scene) count(replicas int32) *scene {
	s.Scale.Spec.Replicas, s.HPA.Status.CurrentReplicas = replicas, replicas
	return s
}

func (s *scene) observed(replicas int32) *scene { s.Scale.Status.Replicas = replicas; return s }

func (s *scene) within(low, high int32) *scene {
	s.HPA.Spec.MinReplicas, s.HPA.Spec.MaxReplicas = &low, high
	return s
}

// rescaled adds the Events of the HPA's writes, as the controller words them.
func (s *scene) rescaled(age time.Duration, reason string, sizes ...int32) *scene {
	for _, size := range sizes {
		s.Rescales = append(s.Rescales, &corev1.Event{Reason: "SuccessfulRescale", Message: fmt.Sprintf("New size: %d; reason: %s", size, reason), Count: 1, LastTimestamp: before(age)})
	}
	s.HPA.Status.LastScaleTime = new(before(age))
	return s
}

const (
	forMemory = "memory resource utilization (percentage of request) above target"
	forCPU    = "cpu resource utilization (percentage of request) above target"
	allBelow  = "All metrics below target"
)

// operated makes the workload an operator's, whose pods carry no label that is known.
func (s *scene) operated(spec string) *scene {
	s.Workload.Object = objectOf(`{apiVersion: example.com/v1, kind: Cache, metadata: {name: web, uid: web}, spec: ` + spec + "}").Object
	for _, pod := range s.Pods {
		delete(pod.Labels, "pod-template-hash")
	}
	return s
}

func (s *scene) fronted(mode scalebridge.RolloutGuardMode, history ...scalebridge.ScaleChange) *scene {
	s.Bridged, s.HPA.Spec.ScaleTargetRef.Kind = &Bridged{}, "ScaleTarget"
	s.Bridged.Rollout.Mode, s.Bridged.History = mode, history
	return s
}

func (s *scene) guarded() *scene { return s.fronted("Enabled") }

// grouped makes a member of each ReplicaSet.
func (s *scene) grouped(members map[string]int32) *scene {
	s.guarded().Bridged.Group, s.HPA.Spec.ScaleTargetRef.Kind = &scalebridgev1.ScaleGroup{}, "ScaleGroup"
	s.Bridged.Rollout.RevisionLabels = pods.DefaultRevisionLabels()
	for set, replicas := range members {
		s.Bridged.Group.Spec.Members = append(s.Bridged.Group.Spec.Members, scalebridgev1.GroupMember{Name: set})
		s.Bridged.Rollout.Members = append(s.Bridged.Rollout.Members, subject.Member{Selector: labels.Set{"pod-template-hash": set}.AsSelector(), Replicas: replicas})
	}
	return s
}

// A verdict has the codes of a scene's findings, words that they hold, and words that they must not.
type verdict struct {
	scene              *scene
	codes, says, never string
}

func judgeScenes(t *testing.T, verdicts map[string]verdict) {
	t.Helper()
	for name, want := range verdicts {
		report := Judge(want.scene.Facts)
		var codes []string
		for _, finding := range report.Findings() {
			codes = append(codes, finding.Code)
		}
		text := fmt.Sprint(report.Findings())
		if strings.Join(codes, " ") != want.codes || (report.Status == OK) != (want.codes == "") || !strings.Contains(text, want.says) || want.never != "" && strings.Contains(text, want.never) {
			t.Errorf("%s: want %q with %q and without %q, got %s: %s", name, want.codes, want.says, want.never, report.Status, text)
		}
	}
}

func TestWhatMisleadsAnHPAIsFoundUnlessItIsGuarded(t *testing.T) {
	const inflates, deflates = "RolloutInflates", "CountDeflates"
	scenes := func() map[string]verdict {
		burning := func(value int64) *scene {
			return newScene(3, "cpu", value, 50).last(1).aged(time.Minute).using(0, value+150).each(func(pod *corev1.Pod) { pod.Annotations = map[string]string{scalebridgev1.WarmupAnnotation: "90s"} })
		}
		slowToEnd := func(n int32) *scene {
			return newScene(n, "cpu", 0, 1).queue(120, 10).observed(n - 1).last(1).each(func(pod *corev1.Pod) { pod.DeletionTimestamp = new(before(time.Minute)) })
		}
		return map[string]verdict{
			"CPU with an idle cost":   {newScene(4, "cpu", 39, 50).add("new", 4, 39), inflates, "asks for 7", ""},
			"the same at its maximum": {newScene(14, "cpu", 33, 50).add("new", 14, 33).within(1, 14), inflates, "", "maxReplicas"},
			"the same between two samples": {
				newScene(7, "cpu", 35, 50).add("new", 7, 35).last(3).using(0, unsampled).rescaled(time.Minute, forCPU, 7), inflates, "will ask for 10", "",
			},
			"the same at rest":            {newScene(15, "cpu", 33, 50).add("new", 7, 33).rescaled(time.Minute, forCPU, 6, 7, 9, 12, 15), inflates, "6, 7, 9, 12, 15", ""},
			"a Pods metric":               {newScene(4, "sessions", 17, 20).add("new", 2, 17), inflates, "asks for 6", ""},
			"an unknown label and owner":  {newScene(3, "memory", 60, 85).add("new", 3, 60).operated("{}"), inflates, "asks for 5", ""},
			"an unknown label, one owner": {newScene(3, "memory", 60, 85).add("old", 3, 60).label("example.com/rev", "2").operated("{}"), inflates, "asks for 5", ""},
			"new pods burn CPU until they are ready": {
				newScene(4, "cpu", 45, 50).add("new", 2, 300).aged(time.Minute).unready().metric("memory", 70, 85).within(1, 5), inflates, "memory", "maxReplicas",
			},
			"new pods lack samples": {newScene(6, "memory", 70, 85).add("new", 3, unsampled), "RolloutWouldInflate", "slow or stalled", ""},
			"they do after each step": {
				newScene(8, "memory", 70, 85).add("new", 4, 70).last(3).using(0, unsampled).rescaled(time.Minute, forMemory), inflates, "will ask for 10", "",
			},
			"and at the maximum": {
				newScene(12, "memory", 70, 85).add("new", 3, unsampled).rescaled(time.Minute, forMemory, 8, 10, 12).within(1, 12), inflates, "", "maxReplicas",
			},
			"memory has come to rest":         {newScene(7, "memory", 66, 85).add("new", 2, 66).rescaled(time.Minute, forMemory, 5, 6, 7), inflates, "5, 6, 7", ""},
			"it was left at the maximum":      {newScene(12, "memory", 70, 85).within(1, 12), "RolloutWouldInflate", "from 10", ""},
			"a pod burns CPU in its warm-up":  {burning(45), inflates, "warming up", ""},
			"and the HPA has already obliged": {burning(22).add("old", 3, 22).aged(20*time.Second).count(6).rescaled(20*time.Second, forCPU, 6), inflates, "need 3", ""},
			"a new pod is Pending":            {newScene(6, "memory", 75, 85).add("new", 1, 0).pending(time.Second, "").count(7), deflates, "asks for 6", ""},
			"and the count has fallen": {
				newScene(1, "memory", 75, 85).add("new", 1, 0).pending(20*time.Second, "").count(2).within(2, 9).rescaled(time.Second, allBelow, 6, 4, 2), deflates, "down to 2", "",
			},
			"a pod is slow to terminate": {slowToEnd(12), deflates, "asks for 11", ""},
			"and the count flaps":        {slowToEnd(11).rescaled(time.Second, allBelow, 11), deflates, "down to 11", ""},
		}
	}
	judgeScenes(t, scenes())
	guarded := scenes()
	for name, v := range guarded {
		guarded[name] = verdict{scene: v.scene.guarded()}
	}
	judgeScenes(t, guarded)
}

func TestALoadThatReallyChangesIsNotBlamedOnARollout(t *testing.T) {
	unchecked := scalebridge.ScaleChange{Time: now, From: 10, To: 13, Reason: scalebridge.ScaleReasonUnchecked}
	unlisted := func(f *Facts) {
		f.Namespace, f.Cluster.Webhooks, f.Notices = labelled().Namespace, labelled().Cluster.Webhooks, []*corev1.Event{{Reason: "UnlistedAutoscaler"}}
	}
	judgeScenes(t, map[string]verdict{
		"shared load":                    {scene: newScene(4, "cpu", 33, 50).add("new", 2, 33)},
		"old samples, and none of new":   {scene: newScene(4, "cpu", 44, 50).add("new", 2, unsampled)},
		"a pinned count":                 {scene: newScene(4, "memory", 70, 85).add("new", 2, 70).within(4, 4)},
		"load rises":                     {scene: newScene(4, "cpu", 90, 50).add("new", 2, 90)},
		"load rose":                      {scene: newScene(12, "cpu", 40, 50).add("new", 3, 40).rescaled(time.Minute, forCPU, 4, 8, 12)},
		"load rose, beside idle memory":  {scene: newScene(8, "cpu", 40, 50).add("new", 2, 40).metric("memory", 20, 85).rescaled(time.Minute, forCPU, 8)},
		"memory rose before the rollout": {scene: newScene(4, "memory", 30, 85).add("new", 1, 30).rescaled(time.Hour, forMemory, 4)},
		"load falls as a pod starts":     {scene: newScene(7, "cpu", 41, 50).last(1).pending(time.Second, "")},
		"memory fell as a pod starts":    {scene: newScene(3, "memory", 30, 85).last(1).pending(9*time.Second, "").within(3, 9).rescaled(time.Second, allBelow, 3)},
		"a second metric has no values":  {newScene(4, "memory", 64, 75).add("new", 2, 64).metric("queue", unsampled, 1), "MetricUnavailable RolloutInflates", "asks for 6", ""},
		"an unchecked write":             {newScene(4, "cpu", 50, 50).fronted("Enabled", unchecked), "GuardUnchecked", "10 to 13", ""},
		"a guard that knows no such HPA": {newScene(4, "memory", 70, 85).add("new", 2, 70).with(unlisted), "UnlistedAutoscaler", "", ""},

		"a hot canary":            {newScene(8, "cpu", 32, 70).add("new", 2, 109), "RevisionOverloaded", "109%", ""},
		"a guarded one":           {newScene(8, "cpu", 32, 70).add("new", 2, 109).guarded(), "RevisionOverloaded", "new-", ""},
		"a mean on target":        {newScene(4, "cpu", 32, 70).add("new", 4, 109), "RevisionOverloaded", "needs 7", ""},
		"a canary near target":    {scene: newScene(8, "cpu", 32, 70).add("new", 2, 75)},
		"its first sample":        {scene: newScene(8, "cpu", 32, 70).add("new", 2, 109).firstSample()},
		"one hot pod among alike": {scene: newScene(8, "cpu", 32, 70).last(1).using(0, 109)},
		"a hot member":            {scene: newScene(4, "cpu", 32, 70).add("new", 2, 109).count(6).grouped(map[string]int32{"old": 4, "new": 2})},

		"at the maximum":              {newScene(4, "cpu", 100, 50).within(1, 4), "AtMaxReplicas", "ask for 8", ""},
		"with new pods that are busy": {newScene(4, "cpu", 100, 50).within(1, 4).last(2).aged(20 * time.Second), "AtMaxReplicas", "ask for 8", ""},
		"in a rollout":                {newScene(4, "cpu", 100, 50).within(1, 4).add("new", 1, 100), "AtMaxReplicas", "ask for 10", ""},
		"first samples":               {scene: newScene(4, "cpu", 50, 50).within(1, 4).last(2).using(0, 300).firstSample()},
		"second samples":              {scene: newScene(4, "cpu", 50, 50).within(1, 4).last(2).using(0, 300).aged(20 * time.Second)},
		"nothing but first samples":   {scene: newScene(4, "cpu", 300, 50).within(1, 4).firstSample()},
	})
}

// The HPA is followed through a stalled rollout in which the pods of each step have no sample at first.
func TestNoInstantOfARunawayIsHealthy(t *testing.T) {
	random, instants := rand.New(rand.NewPCG(9, 10)), 0
	for range 30 {
		replicas, percent, surge := 2+random.Int32N(10), 50+random.Int64N(26), 1+random.Int32N(4)
		limit, sizes := 2*replicas, []int32{}
		for {
			pods := replicas + (replicas*surge+3)/4
			for late := 0; len(sizes) > 0 && late <= int(pods-replicas); late++ {
				s := newScene(replicas, "memory", percent, 85).add("new", int(pods-replicas), percent).last(late).using(0, unsampled)
				before := maps.Clone(s.Evidence.Readings[0].Pods)
				report := Judge(s.within(1, limit).rescaled(time.Second, forMemory, sizes...).Facts)
				if instants++; codesOf(report) != "RolloutInflates" || !maps.Equal(before, s.Evidence.Readings[0].Pods) {
					t.Fatalf("%d pods at %d%%, %d of them late, after %v: %+v", pods, percent, late, sizes, report)
				}
			}
			next := min((pods*int32(percent)+84)/85, limit)
			if next <= replicas {
				break
			}
			replicas, sizes = next, append(sizes, next)
		}
	}
	if instants == 0 {
		t.Error("nothing ran away")
	}
}

func TestPodsThatDoNotComeAreFound(t *testing.T) {
	calm := func(replicas int32) *scene { return newScene(replicas, "cpu", 50, 50) }
	const failure = `{type: ReplicaFailure, status: "True", message: "exceeded quota: small"}`
	refused := func(f *Facts) { f.Workload.Object["status"] = objectOf("conditions: [" + failure + "]").Object }
	event := func(uid types.UID, age time.Duration) func(*Facts) {
		return func(f *Facts) {
			f.FailedCreates = []*corev1.Event{{InvolvedObject: corev1.ObjectReference{UID: uid}, Message: "denied by a policy", LastTimestamp: before(age)}}
		}
	}
	justRaised := func() *scene { return calm(2).count(5).rescaled(time.Second, forCPU, 5) }
	zero := func() *scene { return calm(0).queue(0, 10).within(0, 9) }
	podLevel := func(name corev1.ResourceName, containers ...corev1.Container) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Spec.Resources, pod.Spec.Containers = &corev1.ResourceRequirements{Requests: corev1.ResourceList{name: resource.MustParse("100")}}, containers
		}
	}
	app, bare := calm(1).Pods[0].Spec.Containers[0], corev1.Container{Name: "bare"}
	judgeScenes(t, map[string]verdict{
		"unschedulable":            {calm(5).last(3).pending(time.Second, "False"), "PodsUnschedulable", "0/3 nodes", ""},
		"and at the maximum":       {newScene(5, "cpu", 200, 50).within(1, 5).last(3).pending(time.Hour, "False"), "PodsUnschedulable", "", "maxReplicas"},
		"in a group":               {calm(2).add("new", 2, 0).pending(time.Second, "False").count(4).grouped(map[string]int32{"old": 2, "new": 2}), "PodsUnschedulable", "2 pods", ""},
		"no scheduler":             {calm(5).last(1).pending(time.Minute, ""), "PodsPending", "old-4", ""},
		"no volume":                {calm(5).last(1).pending(time.Hour, "True"), "PodsPending", "", ""},
		"just created":             {scene: calm(5).last(3).pending(time.Second, "")},
		"pulling its image":        {scene: calm(5).last(3).pending(time.Minute, "True")},
		"a quota":                  {justRaised().with(refused), "PodsNotCreated", "only 2 of 5 pods exist", ""},
		"a quota of none":          {calm(0).count(2).with(refused), "PodsNotCreated NoPods", "resourcequota", ""},
		"a quota on the surge":     {scene: calm(2).with(refused)},
		"a member's quota":         {justRaised().grouped(map[string]int32{"old": 5}).with(func(f *Facts) { f.Members = []*unstructured.Unstructured{calm(1).with(refused).Workload} }), "PodsNotCreated", "quota", ""},
		"the workload's Event":     {justRaised().with(event("web", 0)), "PodsNotCreated", "a policy", "resourcequota"},
		"its pods' owner's Event":  {justRaised().with(event("old", 0)), "PodsNotCreated", "a policy", ""},
		"an Event before its pods": {scene: justRaised().with(event("old", 3*time.Hour))},
		"another's Event":          {scene: justRaised().with(event("other", 0))},
		"no reason, for an hour":   {calm(2).count(5).rescaled(time.Hour, forCPU, 5), "PodsNotCreated", "creates no more", ""},
		"an ordered start":         {scene: calm(2).last(1).unready().aged(time.Minute).count(5)},

		"asleep":            {scene: zero()},
		"asleep, with CPU":  {scene: zero().metric("cpu", 0, 50)},
		"about to wake":     {scene: zero().queue(30, 10)},
		"asleep, and blind": {zero().queue(unsampled, 10), "MetricUnavailable", "", ""},
		"put to sleep by hand": {zero().with(func(f *Facts) {
			f.HPA.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScalingActive, Status: corev1.ConditionFalse, Reason: "ScalingDisabled"}}
		}), "TargetAtZero", "--replicas=1", ""},

		"a pod-level request":         {scene: calm(2).each(podLevel("cpu", bare))},
		"one of another resource":     {scene: calm(2).each(podLevel("memory", app, bare))},
		"and no container's for this": {calm(2).each(podLevel("memory", bare)), "MissingRequests", "", ""},
	})
}

func TestASelectorThatMatchesTooMuchIsFound(t *testing.T) {
	calm := func(replicas int32) *scene { return newScene(replicas, "cpu", 50, 50) }
	owned := func(owners []metav1.OwnerReference) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.OwnerReferences = owners }
	}
	pairs := func(f *Facts) { f.Bridged.PodsPerReplica = 2 }
	const foreign, several = "ForeignPods", "SeveralPodsPerReplica"
	judgeScenes(t, map[string]verdict{
		"another Deployment":      {calm(2).add("b", 2, 10).of("canary").label("track", "canary"), foreign, "'app=web,track notin (canary)'", ""},
		"which is hot":            {calm(2).within(1, 2).add("b", 2, 300).of("batch"), foreign, "Deployment batch", "maxReplicas"},
		"which crashes":           {calm(2).add("b", 1, 0).of("batch").aged(3 * time.Hour).crashing(), foreign, "", "--replicas=0"},
		"only a version differs":  {calm(2).add("b", 1, 10).of("next").label("version", "2"), foreign, "--show-labels", "adopt"},
		"only ours have a label":  {calm(2).label("tier", "front").add("b", 1, 10).of("worker"), foreign, "app=web,tier=front", ""},
		"behind a ScaleTarget":    {calm(2).add("b", 1, 10).each(owned(nil)).label("role", "debug").guarded(), foreign, `\"app=web,role notin (debug)\"`, ""},
		"a Job that has finished": {calm(2).add("b", 1, unsampled).each(owned(controlledBy("Job", "backup"))).each(func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }), foreign, "Job backup", ""},
		"beside an operator's":    {calm(2).add("b", 1, 10).of("other").operated("{}"), foreign, "Deployment other", ""},
		"in no member":            {calm(2).add("b", 1, 10).grouped(map[string]int32{"old": 2}), foreign, "no member", ""},
		"a total needs no pods":   {scene: calm(2).add("b", 1, 10).of("other").observed(2).queue(20, 10)},
		"owners out of sight":     {scene: calm(2).add("b", 1, 50).of("other").with(func(f *Facts) { f.Owners = nil })},
		"owners in a cycle": {scene: calm(2).add("b", 1, 50).of("other").with(func(f *Facts) {
			f.Owners["other"].SetOwnerReferences(controlledBy("ReplicaSet", "b"))
		})},

		"three for each":          {calm(6).count(2).operated("{}"), several, `"podsPerReplica":"3"`, ""},
		"which ran away":          {newScene(8, "cpu", 25, 50).count(4).within(1, 4).operated("{}").guarded(), several, "2 times", "maxReplicas"},
		"a set for each replica":  {calm(2).add("b", 2, 50).add("c", 2, 50).count(3).operated("{}"), several, "", ""},
		"leaders and workers":     {calm(2).add("b", 2, 50).observed(2).operated("{}"), several, "", ""},
		"a head beside them":      {calm(5).count(4).operated("{}"), "ExtraPods", "5 pods for 4", ""},
		"mapped":                  {scene: calm(4).count(2).observed(2).operated("{}").guarded().with(pairs)},
		"mapped, and unguarded":   {calm(4).count(2).observed(2).operated("{}").fronted("Disabled").with(pairs), several, "rolloutGuard", ""},
		"an operator's rollout":   {scene: newScene(2, "cpu", 25, 50).add("b", 2, 25).operated("{}")},
		"just after a decrease":   {scene: newScene(4, "cpu", 25, 50).count(2).rescaled(time.Second, allBelow, 2).operated("{}")},
		"a Deployment's decrease": {scene: newScene(4, "cpu", 25, 50).count(2)},
	})
}

func TestNoAdviceTakesAPodThatServes(t *testing.T) {
	calm := func(replicas int32) *scene { return newScene(replicas, "cpu", 50, 50) }
	revision := func(generation int, routing, ready string) *unstructured.Unstructured {
		return objectOf(fmt.Sprintf(`{apiVersion: serving.knative.dev/v1, kind: Revision, status: {conditions: [{type: Ready, status: %q}]}, metadata: {name: web-%d,
  labels: {serving.knative.dev/configuration: web, serving.knative.dev/configurationGeneration: "%[2]d", serving.knative.dev/routingState: %s}}}`, ready, generation, routing))
	}
	knative := func(failing int, revisions ...*unstructured.Unstructured) *scene {
		s := calm(2).last(failing).crashing().queue(20, 10).within(2, 9)
		s.Workload.SetLabels(map[string]string{"serving.knative.dev/revision": "web-2"})
		s.KnativeRevisions = revisions
		return s
	}
	const superseded = "SupersededRevisionFails"
	judgeScenes(t, map[string]verdict{
		"it has the traffic":     {knative(1, revision(2, "active", "True"), revision(3, "reserve", "False")), "PodsFail", "", "delete"},
		"it has a part":          {knative(2, revision(2, "active", "True"), revision(3, "active", "True")), "PodsFail", "", "delete"},
		"it is out of sight":     {knative(2), "PodsFail", "", "delete"},
		"in reserve":             {knative(2, revision(2, "reserve", "False"), revision(3, "active", "True")), superseded, "scalebridge.dev/knative=retire", "delete"},
		"with a ready pod":       {knative(1, revision(2, "reserve", "True"), revision(3, "active", "True")), superseded, "", "delete"},
		"the next is broken too": {knative(2, revision(2, "reserve", "False"), revision(3, "active", "False")), superseded, "", "delete"},
		"the traffic is pinned":  {knative(2, revision(1, "active", "True"), revision(2, "reserve", "False")), superseded, "", "delete"},

		"a dead ReplicaSet":         {calm(1).crashing().add("new", 1, 50), superseded, "replicaset/old --replicas=0", ""},
		"one that serves":           {calm(3).last(1).crashing().add("new", 1, 50), "PodsFail", "", "--replicas=0"},
		"beside a broken successor": {calm(3).last(1).crashing().add("new", 1, 0).crashing(), "PodsFail", "2 pods", "--replicas=0"},
		"a rollback": {calm(1).add("new", 1, 0).crashing().with(func(f *Facts) {
			f.Owners["old"].SetAnnotations(map[string]string{"deployment.kubernetes.io/revision": "3"})
		}), superseded, "replicaset/new", ""},
		"between two crashes": {calm(3).last(1).crashing().each(func(pod *corev1.Pod) {
			pod.Status.ContainerStatuses[0] = corev1.ContainerStatus{RestartCount: 4, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}}
		}), "PodsFail", "", ""},
	})
}

func TestAnOperatorsOwnAutoscalerIsFound(t *testing.T) {
	cache := func(spec string) *scene { return newScene(2, "cpu", 50, 50).operated(spec) }
	part := func(spec, component string) *scene {
		return cache(spec).guarded().with(func(f *Facts) { f.Bridged.Component = component })
	}
	wrote := func(user string, age time.Duration, counts ...int32) *scene {
		s := cache("{}").guarded()
		for _, to := range counts {
			s.Bridged.History = append(s.Bridged.History, scalebridge.ScaleChange{Time: before(age), User: user, To: to, Reason: scalebridge.ScaleReasonExternal})
		}
		return s
	}
	managed := func(manager string) func(*Facts) {
		return func(f *Facts) {
			f.Workload.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: manager, Time: &now, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:replicas":{}}}`)}})
		}
	}
	const other = "OtherAutoscaler"
	judgeScenes(t, map[string]verdict{
		"Ray's":               {part("{enableInTreeAutoscaling: true}", "gpu"), other, `"path":"/spec/enableInTreeAutoscaling","value":false`, ""},
		"Ray's, off":          {scene: part("{enableInTreeAutoscaling: false, autoscalerOptions: {upscalingMode: Default}}", "gpu")},
		"a section":           {cache("{autoscaler: {maxReplicas: 5}}"), other, `"op":"remove","path":"/spec/autoscaler"`, ""},
		"a section, off":      {scene: cache("{autoscaling: {enabled: false, maxReplicas: 5}}")},
		"the component's":     {part("{server: {autoscale: {enabled: true}}}", "server"), other, "/spec/server/autoscale/enabled", ""},
		"one in a list":       {part("{pools: [{name: a}, {name: b, hpa: {maxReplicas: 3}}]}", "b"), other, "/spec/pools/1/hpa", ""},
		"another component's": {scene: part("{server: {autoscale: {enabled: true}}, repo: {}}", "repo")},
		"this very HPA":       {scene: cache("{autoscaler: {maxReplicas: 5}}").with(func(f *Facts) { f.HPA.OwnerReferences = controlledBy("Cache", "web") })},
		"by its name":         {wrote("cache-autoscaler", 0, 3), other, "cache-autoscaler", ""},
		"by its choices":      {wrote("python-requests", 0, 3, 5), other, "python-requests", ""},
		"by its field":        {cache("{}").with(managed("pod-scaler")), other, "pod-scaler", ""},
		"KEDA's field":        {scene: cache("{}").with(managed("keda-scaler"))},
		"one write":           {wrote("python-requests", 0, 3), "CountIsReset", "python-requests", ""},
		"a person's":          {scene: wrote("kubectl-patch", 0, 3, 5)},
		"hours ago":           {scene: wrote("cache-autoscaler", 2*time.Hour, 3, 5)},
		"before its cure":     {scene: wrote("cache-autoscaler", time.Minute, 3, 5).with(managed("kubectl-patch"))},
	})
}
