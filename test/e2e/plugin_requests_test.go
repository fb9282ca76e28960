package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func (u pluginUser) wantTemplateRequest(want string) {
	u.t.Helper()
	if got := u.Kubectl("get", "deployment/web", "-o=jsonpath={.spec.template.spec.containers[0].resources.requests.cpu}"); got != want {
		u.t.Errorf("the template requests %q, want %q", got, want)
	}
}

func TestAdviceMendsAMissingRequestWhereverTheContainerComesFrom(t *testing.T) {
	t.Parallel()
	const paused, sidecar = "  paused: true\n", "      - {name: istio-proxy, image: proxy}\n"
	bare := strings.Replace(pluginWorkload("Deployment", "web", 1), pluginRequests, "{}", 1)
	core := strings.Replace(pluginWorkload("Deployment", "web", 1), pluginRequests, "{cpu: 1}", 1)
	// A paused Deployment keeps pods that differ from its template, as an injector's do.
	for name, tc := range map[string]struct{ first, then, cause string }{
		"the template": {bare, bare, "container app"},
		"an old pod":   {bare, core + paused, "already requests 1"},
		"an injector":  {core + sidecar, core + paused, "no container istio-proxy"},
		"a pod that has ended": {core, core + "---\n{apiVersion: v1, kind: Pod, metadata: {name: done, labels: {app: web}}, spec: {restartPolicy: Never, containers: [{name: app, image: web}]}}\n",
			"have ended"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newPluginUser(t)
			u.SetLoad(metrics.Load{MilliCPU: 500})
			u.Apply(tc.first)
			u.WaitForReadyPods("app=web", 1)
			u.Apply(tc.then + strings.Replace(pluginHPA("web", pluginDeploymentRef, pluginCPU), "maxReplicas: 12", "maxReplicas: 1", 1))
			finding := u.finds("web", "MissingRequests", tc.cause)
			if name == "the template" {
				finding = u.findsWithRemedy("web", "MissingRequests", "it uses 500m")
			}
			u.mends("web", finding)
			u.wantTemplateRequest("1")
		})
	}
}

func TestAdviceRaisesNoMaximumForMemoryThatIdlePodsUse(t *testing.T) {
	u := newPluginUser(t)
	u.SetLoad(metrics.Load{MemoryBytes: 130 << 20})
	u.Apply(pluginWorkload("Deployment", "web", 2) + strings.Replace(pluginHPA("web", pluginDeploymentRef, pluginMemory), "maxReplicas: 12", "maxReplicas: 2", 1))
	u.WaitForReadyPods("app=web", 2)
	finding := u.finds("web", "AtMaxReplicas", "may not fall")
	if len(finding.Commands) != 1 || !strings.HasPrefix(finding.Commands[0], "kubectl top pods") {
		t.Errorf("want only a look at the pods, got %q", finding.Commands)
	}
	pluginWantText(t, finding.Remedy, "raise the pods' request")
	u.follows("web", finding, "kubectl set resources deployment/web --requests=memory=160Mi -n "+u.Name)
}

func TestExplainFindsPodsThatRunAndAreNeverReady(t *testing.T) {
	u := newPluginUser(t)
	u.loadFor(3)
	u.Apply(strings.Replace(pluginWorkload("Deployment", "web", 1), "web:1", "web:never-ready", 1) + pluginHPA("web", pluginDeploymentRef, pluginMemory))
	u.Kubectl("wait", "deployment/web", "--for=jsonpath={.status.replicas}=1", "--timeout="+clustertest.Patience.String())
	u.Kubectl("wait", "pods", "-l", "app=web", "--for=jsonpath={.status.phase}=Running", "--timeout="+clustertest.Patience.String())
	u.patchPodStatus(u.Pods("app=web")[0].Name, fmt.Sprintf(`{"conditions":[{"type":"Ready","lastTransitionTime":%q}]}`, time.Now().Add(-30*time.Minute).UTC().Format(time.RFC3339)))
	pluginWantText(t, u.looks(u.finds("web", "PodsNotReady", "no pod of 1 is ready")), "Ready")
}

func TestAdviceMakesAnHPARightAboutAResizeThatIsInfeasible(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	name := u.Pods("app=web")[0].Name
	u.Cluster.Kubelet.SetRule(u.Name, func(pod *corev1.Pod) kubelet.Behavior {
		if pod.Name == name {
			return kubelet.Held
		}
		return kubelet.Ready
	})
	// The pod runs with half of what its spec says, so the load needs two pods, and the HPA keeps one.
	u.patchPodStatus(name, `{"conditions":[{"type":"PodResizePending","status":"True","reason":"Infeasible"}],
		"containerStatuses":[{"name":"app","ready":true,"image":"web:1","imageID":"","restartCount":0,"resources":{"requests":{"cpu":"50m"}}}]}`)
	if u.Pods("app=web")[0].Status.ContainerStatuses[0].Resources == nil {
		t.Skip("this release resizes no pod in place")
	}
	u.follows("web", u.finds("web", "ResizePending", "Infeasible", "has 50m of cpu"))
	u.WaitForReadyPods("app=web", 2)
	u.wantTemplateRequest("100m")
}
