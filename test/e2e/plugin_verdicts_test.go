package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// verdictPatience keeps an HPA from acting on a decrease, so that a scene lasts until it is looked at.
const verdictPatience = "{scaleDown: {stabilizationWindowSeconds: 3600}}"

// app runs the Deployment web with the guard's fixtures, whose pods request one core and 100Mi.
func (u pluginUser) app(replicas int) *guardApp {
	u.t.Helper()
	return newGuardDeployment(u.t, u.Namespace, replicas, "50%")
}

// guardMends waits for a finding that does not blame maxReplicas, and follows its first command.
func (u pluginUser) guardMends(code string, words ...string) {
	u.t.Helper()
	finding := u.finds("web", code, words...)
	if _, result := u.explain("web", false); strings.Contains(result.Stdout, "AtMaxReplicas") {
		u.t.Errorf("the load needs no higher bound: %s", result)
	}
	u.follows("web", finding, finding.Commands[0])
}

// holdNewPods leaves the pods that are created from now on Pending.
func (u pluginUser) holdNewPods() {
	u.Cluster.Kubelet.SetRule(u.Name, func(pod *corev1.Pod) kubelet.Behavior {
		if pod.Status.Phase == corev1.PodRunning {
			return kubelet.Ready
		}
		return kubelet.Held
	})
}

func (u pluginUser) patchPodStatus(name, status string) {
	u.t.Helper()
	u.Kubectl("patch", "pod", name, "--subresource=status", "-p", `{"status":`+status+"}")
}

func TestExplainFindsWhatInflatesAnUnguardedHPA(t *testing.T) {
	t.Parallel()
	const sessions = `{type: Pods, pods: {metric: {name: sessions}, target: {type: AverageValue, averageValue: "20"}}}`
	const absent = `{type: External, external: {metric: {name: absent}, target: {type: Value, value: "1"}}}`
	for name, tc := range map[string]struct {
		metrics []string
		load    metrics.Load
		cause   string
	}{
		"CPU with an idle cost":         {[]string{guardCPU}, metrics.Load{MilliCPUEach: 300, MilliCPU: 360}, "cpu is at"},
		"a Pods metric":                 {[]string{sessions}, metrics.Load{PodsEach: map[string]float64{"sessions": 17}}, "sessions is at 17"},
		"a second metric has no values": {[]string{guardMemoryAt(75), absent}, guardLoad(0, 64), "memory is at 64%"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newPluginUser(t)
			a := u.app(2)
			// The extra pods have a revision label that is not known.
			a.surge(100)
			a.autoscale(guardHPA{maxReplicas: 3, metrics: tc.metrics, behavior: verdictPatience}, tc.load).reaches(3, 3)
			u.guardMends("RolloutInflates", tc.cause)
		})
	}
	t.Run("new pods burn CPU until they are ready", func(t *testing.T) {
		u := newPluginUser(t)
		a := u.app(2).autoscale(guardHPA{maxReplicas: 3, behavior: verdictPatience}, guardLoad(2, 70), metrics.Load{Selector: map[string]string{"revised": "true"}, MilliCPUEach: 3000})
		a.stall().reaches(3, 3)
		u.guardMends("RolloutInflates", "memory is at 70%")
	})
}

// On a real node each step of a runaway brings pods that have no sample for a while. Here they have none until they are labelled.
func TestExplainFindsARunawayWhilePodsLackSamples(t *testing.T) {
	u := newPluginUser(t)
	a := u.app(6)
	measure := func(pods int) {
		u.WaitForReadyPods("app=web", pods)
		u.Kubectl("label", "pods", "--all", "--overwrite", "measured=true")
	}
	measure(6)
	a.autoscale(guardHPA{maxReplicas: 12, metrics: []string{guardMemory}, behavior: verdictPatience}, metrics.Load{Selector: map[string]string{"measured": "true"}, MemoryBytes: 70 << 20})
	a.follow("next", map[string]string{"app": "web", "part": "web", "pod-template-hash": "next"}, 50)
	u.finds("web", "RolloutWouldInflate", "slow or stalled", "once all 9 pods")
	measure(9)
	a.reaches(8, 8)
	u.guardMends("RolloutInflates", "12 pods run for 8 replicas")
}

func TestExplainFindsAPodThatIsSlowToTerminateTakingTheCountDown(t *testing.T) {
	u := newPluginUser(t)
	const queue = `{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "10"}}}`
	a := newGuardStatefulSet(t, u.Namespace, 12).fronted("rolloutGuard: Disabled", `mapping: {selector: '"app=web"'}`)
	a.autoscale(guardHPA{metrics: []string{queue}, behavior: verdictPatience}, metrics.Load{External: map[string]float64{"queue": 120}})
	u.healthy("web")
	a.patch(guardFrontOf("v1", "Pod"), "web-3", `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	defer a.patch(guardFrontOf("v1", "Pod"), "web-3", `{"metadata": {"finalizers": null}}`)
	u.Kubectl("delete", "pod", "web-3", "--wait=false")
	u.guardMends("CountDeflates", "asks for 11")
}

func TestExplainFindsAWriteThatWentUncheckedBehindAScaleTarget(t *testing.T) {
	u := newPluginUser(t)
	a := u.app(1).fronted()
	a.surge(100)
	a.rolloutIs(true)
	// No HPA points at it yet.
	a.askAs(a.hpaUser(), 2)
	a.autoscale(guardHPA{minReplicas: 2}, guardLoad(1, 10))
	u.looks(u.finds("web", "GuardUnchecked", "from 1 to 2"))
}

func TestExplainFindsACanaryThatTheMeanHides(t *testing.T) {
	u := newPluginUser(t)
	load := func(canary int64) []metrics.Load {
		return []metrics.Load{{MilliCPUEach: 320}, {Selector: map[string]string{"next": "true"}, MilliCPUEach: canary - 320}}
	}
	a := u.app(3)
	a.surge(33)
	u.WaitForReadyPods("app=web", 4)
	a.autoscale(guardHPA{minReplicas: 3, metrics: []string{strings.Replace(guardCPU, "50", "70", 1)}}, load(600)...)
	u.healthy("web")
	u.SetLoad(load(1090)...)
	pluginWantText(t, u.looks(u.finds("web", "RevisionOverloaded", "109%", "next-")), "1090m")
}

func TestExplainFindsPodsThatDoNotCome(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, kind string) pluginUser {
		u := newPluginUser(t)
		a := u.app(2)
		if kind == "ScaleGroup" {
			a.front = guardGroup
			a.apply(`{apiVersion: scalebridge.dev/v1, kind: ScaleGroup, metadata: {name: web}, spec: {replicas: 2, members: [{name: a, targetRef: ` + pluginDeploymentRef + "}]}}")
		}
		a.autoscale(guardHPA{minReplicas: 2, maxReplicas: 5, metrics: []string{guardCPU}}, guardLoad(2, 0))
		return u
	}
	for _, kind := range []string{"Deployment", "ScaleGroup"} {
		t.Run("no node for a "+kind, func(t *testing.T) {
			u := start(t, kind)
			u.holdNewPods()
			u.SetLoad(guardLoad(3, 0))
			var pending string
			clustertest.Eventually(t, func() error {
				if pending = u.Kubectl("get", "pods", "--field-selector=status.phase=Pending", "-o=jsonpath={..metadata.name}"); pending == "" {
					return fmt.Errorf("no pod of %s is Pending", u.Name)
				}
				return nil
			})
			// The test cluster has no scheduler to say so.
			u.patchPodStatus(pending, `{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"0/3 nodes are available"}]}`)
			finding := u.finds("web", "PodsUnschedulable", "1 pod", "0/3 nodes")
			u.looks(finding)
			u.cures("web", finding, func() { u.Cluster.Kubelet.SetRule(u.Name, nil) })
		})
		t.Run("a quota on a "+kind, func(t *testing.T) {
			u := start(t, kind)
			u.Kubectl("create", "quota", "small", "--hard=pods=2")
			u.Kubectl("wait", "--timeout=2m", "quota/small", "--for=jsonpath={.status.used.pods}=2")
			u.healthy("web")
			u.SetLoad(guardLoad(5, 0))
			pluginWantText(t, u.looks(u.finds("web", "PodsNotCreated", "only 2 of 5", "quota")), "small")
		})
	}
}

func TestExplainFindsAnotherWorkloadsPodsAndNarrowsTheSelector(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.SetLoad(metrics.Load{MilliCPUEach: 5})
	u.healthy("web")
	u.Kubectl("patch", "hpa/web", "-p", `{"spec":{"maxReplicas":1}}`)
	u.Apply(strings.ReplaceAll(pluginWorkload("Deployment", "canary", 1), "app: canary", "app: web, track: canary"))
	u.mends("web", u.finds("web", "ForeignPods", "Deployment canary"))
	u.Kubectl("run", "debug", "--image=web:1", "--labels=app=web,role=debug")
	u.mends("web", u.finds("web", "ForeignPods", "1 pod of no controller"))
}

func TestExplainFindsSeveralPodsPerReplicaAndAnOperatorsOwnAutoscaler(t *testing.T) {
	u := newPluginUser(t)
	apiVersion := u.installKind("{scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .spec.selector}}")
	u.SetLoad(metrics.Load{MilliCPUEach: 50})
	// The Deployment stands in for the pods that an operator would run.
	u.Apply(fmt.Sprintf("apiVersion: %s\nkind: Cache\nmetadata: {name: web}\nspec: {size: 2, selector: app=web, enableInTreeAutoscaling: true}\n", apiVersion) +
		pluginWorkload("Deployment", "web", 4) + pluginHPA("web", "{apiVersion: "+apiVersion+", kind: Cache, name: web}", pluginCPU))
	u.WaitForReadyPods("app=web", 4)
	u.follows("web", u.finds("web", "SeveralPodsPerReplica", "4 pods for 2 replicas"))
	u.mends("web", u.finds("web", "OtherAutoscaler", "spec.enableInTreeAutoscaling"))
}

func TestExplainFindsAnotherAutoscalerByItsWrites(t *testing.T) {
	u := newPluginUser(t)
	u.app(1).autoscale(guardHPA{metrics: []string{guardCPU}, behavior: verdictPatience}, metrics.Load{MilliCPUEach: 500})
	u.healthy("web")
	u.Kubectl("patch", "deployment/web", "--field-manager=web-autoscaler", "-p", `{"spec":{"replicas":2}}`)
	pluginWantText(t, u.looks(u.finds("web", "OtherAutoscaler", "web-autoscaler")), "manager: web-autoscaler")
}

func TestExplainRaisesNoBoundForAFirstCPUSample(t *testing.T) {
	u := newPluginUser(t)
	a := u.app(2)
	name := u.Pods("app=web")[0].Name
	readySince := func(from time.Duration) {
		u.patchPodStatus(name, fmt.Sprintf(`{"conditions":[{"type":"Ready","lastTransitionTime":%q}]}`, time.Now().Add(from).UTC().Format(time.RFC3339)))
	}
	// Every sample then begins before the pod was ready.
	readySince(time.Hour)
	u.Kubectl("label", "pod", name, "burns=true")
	a.autoscale(guardHPA{minReplicas: 2, maxReplicas: 2, metrics: []string{guardCPU}},
		metrics.Load{MilliCPUEach: 500}, metrics.Load{Selector: map[string]string{"burns": "true"}, MilliCPUEach: 1000})
	u.healthy("web")
	readySince(-time.Hour)
	u.finds("web", "AtMaxReplicas")
}

func TestExplainReadsPodLevelRequestsAsTheHPADoes(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{
		"of the metric's resource": "resources: {requests: {cpu: 100m}}\n      containers:\n      - {name: app, image: 'web:1'}",
		"of another":               "resources: {requests: {memory: 1Gi}}\n      containers:\n      - {name: app, image: 'web:1', resources: {requests: {cpu: 100m}}}\n      - {name: bare, image: 'web:1'}",
	} {
		t.Run(name, func(t *testing.T) {
			u := newPluginUser(t)
			head, _, _ := strings.Cut(pluginWorkload("Deployment", "web", 1), "containers:")
			if !strings.Contains(u.TryKubectl(head+spec, "apply", "-f", "-", "-o=jsonpath={.spec.template.spec.resources}").Stdout, "requests") {
				t.Skip("this release has no pod-level requests")
			}
			u.loadFor(1)
			u.Apply(pluginHPA("web", pluginDeploymentRef, pluginCPU))
			u.healthy("web")
			pluginWantText(t, u.must("explain", "web").Stdout, "cpu is at 50%")
		})
	}
}

// These need a cluster of their own: for a feature gate, for Knative's kind, or for Events, which the shared one drops when it is busy.
func TestExplainJudgesByEventsKnativeAndZero(t *testing.T) {
	t.Parallel()
	gate := []string{"--feature-gates=HPAScaleToZero=true"}
	c := clustertest.Start(t, cluster.Options{APIServerFlags: gate, ControllerManagerFlags: gate})
	run := func(name string, test func(*testing.T, pluginUser)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, pluginUser{clustertest.NewNamespace(t, c), t})
		})
	}
	run("a runaway that has come to rest", func(_ *testing.T, u pluginUser) {
		a := u.app(2).autoscale(guardHPA{metrics: []string{guardMemory}, behavior: verdictPatience}, guardLoad(0, 60))
		a.apply(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: next}, spec: {selector: {matchLabels: {next: "true"}}, template: ` + guardTemplate(`{app: web, part: web, next: "true"}`) + "}}")
		a.reaches(3, 3)
		u.guardMends("RolloutInflates", "has gone up to 3")
	})
	run("a warm-up that is over", func(_ *testing.T, u pluginUser) {
		a := u.app(1).autoscale(guardHPA{maxReplicas: 2, metrics: []string{guardCPU}, behavior: verdictPatience}, guardLoad(1, 0))
		// A pod as old as the increase could be one of its own.
		a.stays(1, 4)
		u.Kubectl("annotate", "pods", "--all", "scalebridge.dev/warmup=1h")
		u.SetLoad(guardLoad(4, 0))
		a.reaches(2, 2)
		u.SetLoad(guardLoad(1, 0))
		u.guardMends("RolloutInflates", "went up to 2 during a warm-up")
	})
	run("a Pending pod", func(_ *testing.T, u pluginUser) {
		a := u.app(2)
		u.holdNewPods()
		u.Kubectl("scale", "deployment/web", "--replicas=3")
		a.autoscale(guardHPA{metrics: []string{guardMemory}, behavior: verdictPatience}, guardLoad(0, 75))
		u.guardMends("CountDeflates", "asks for 2")
		u.looks(u.finds("web", "PodsPending", "1 pod"))
	})
	run("a quota on a StatefulSet", func(t *testing.T, u pluginUser) {
		a := newGuardStatefulSet(t, u.Namespace, 2)
		u.Kubectl("create", "quota", "small", "--hard=pods=2")
		u.Kubectl("wait", "--timeout=2m", "quota/small", "--for=jsonpath={.status.used.pods}=2")
		a.autoscale(guardHPA{metrics: []string{guardCPU}}, guardLoad(5, 0))
		u.looks(u.finds("web", "PodsNotCreated", "only 2 of 5", "quota"))
	})
	run("an HPA at zero", func(_ *testing.T, u pluginUser) {
		const jobs = `{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: "10"}}}`
		u.SetLoad(metrics.Load{External: map[string]float64{"jobs": 0}})
		u.Apply(pluginWorkload("Deployment", "web", 1) + strings.Replace(pluginHPA("web", pluginDeploymentRef, jobs+","+pluginCPU), "minReplicas: 1", "minReplicas: 0", 1))
		u.Kubectl("wait", "--timeout=2m", "deployment/web", "--for=jsonpath={.spec.replicas}=0")
		u.WaitForReadyPods("app=web", 0)
		u.healthy("web")
	})
	run("Knative", func(t *testing.T, u pluginUser) {
		u.Apply(targetCRD("serving.knative.dev", "Revision", "revisions",
			`{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`))
		labels := func(n int) string {
			return fmt.Sprintf(`serving.knative.dev/configuration: web, serving.knative.dev/configurationGeneration: "%d"`, n)
		}
		route := func(n int, state, ready string) {
			u.Apply(fmt.Sprintf("apiVersion: serving.knative.dev/v1\nkind: Revision\nmetadata: {name: web-%d, labels: {%s, serving.knative.dev/routingState: %s}}\nstatus: {conditions: [{type: Ready, status: %q}]}",
				n, labels(n), state, ready))
		}
		route(1, "active", "True")
		route(2, "reserve", "False")
		u.loadFor(2)
		for n, name := range map[int]string{1: "web-1", 2: "web-2"} {
			// As in Knative, a revision owns its Deployment, which repeats its labels but for the routing state.
			owner := fmt.Sprintf("ownerReferences: [{apiVersion: serving.knative.dev/v1, kind: Revision, name: %s, uid: %s}]", name, u.Kubectl("get", "revision", name, "-o=jsonpath={.metadata.uid}"))
			u.Apply(strings.Replace(pluginWorkload("Deployment", name, 3-n), "{name: "+name+"}", fmt.Sprintf("{name: %s, labels: {%s, serving.knative.dev/revision: %[1]s}, %[3]s}", name, labels(n), owner), 1))
		}
		pods := u.WaitForReadyPods("app=web-1", 2)
		u.Apply(strings.Replace(pluginHPA("web", "{apiVersion: apps/v1, kind: Deployment, name: web-1}", pluginCPU), "minReplicas: 1, maxReplicas: 12", "minReplicas: 2, maxReplicas: 2", 1))
		u.Kubectl("annotate", "pod", pods[0].Name, kubelet.Annotation+"=crash-loop")
		u.looks(u.finds("web", "PodsFail"))

		route(2, "active", "True")
		route(1, "reserve", "True")
		u.looks(u.finds("web", "SupersededRevisionFails", "web-1", "1 pod"))
		u.Kubectl("annotate", "pod", pods[1].Name, kubelet.Annotation+"=crash-loop")
		u.WaitForReadyPods("app=web-2", 1)
		pluginWantText(t, fmt.Sprint(u.finds("web", "SupersededRevisionFails", "web-1", "2 pods").Commands), "scalebridge.dev/knative=retire")
	})
}
