package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
)

func (s rolloutSubject) waitForProgressing(reason, text string) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error {
		if condition := rolloutCondition(s.config(), appsv1.DeploymentProgressing); condition.Reason != reason || !strings.Contains(condition.Message, text) {
			return fmt.Errorf("want %s with %q, have %+v", reason, text, condition)
		}
		return nil
	})
}

func TestTheConditionSaysWhyAHookDoesNotRunOrHowItFailed(t *testing.T) {
	t.Parallel()
	const stuck, running = "HookPodNotRunning", "ReplicationControllerUpdated"
	hookIs := func(state string) string { return `{"containerStatuses":[{"name":"lifecycle",` + state + `}]}` }
	type step struct{ status, event, reason, text string }
	for name, steps := range map[string][]step{
		"scheduler": {
			{status: `{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"0/3 nodes are available"}]}`, reason: stuck, text: "Unschedulable: 0/3 nodes"},
			{status: `{"conditions":[{"type":"PodScheduled","status":"True"}]}`, reason: running},
		},
		"image and Secret": {
			{status: hookIs(`"state":{"waiting":{"reason":"ImagePullBackOff","message":"no web:1"}}`), reason: stuck, text: "ImagePullBackOff: no web:1"},
			{status: hookIs(`"state":{"waiting":{"reason":"CreateContainerConfigError","message":"no secret db"}}`), reason: stuck, text: "CreateContainerConfigError: no secret db"},
		},
		"volume": {{status: hookIs(`"state":{"waiting":{"reason":"ContainerCreating"}}`), event: "FailedMount", reason: stuck, text: "FailedMount: no secret db"}},
		"crash loop": {{
			status: hookIs(`"state":{"waiting":{"reason":"CrashLoopBackOff"}},"lastState":{"terminated":{"exitCode":3}}`),
			reason: stuck, text: "CrashLoopBackOff after exit code 3",
		}},
		"failure": {{
			status: `{"phase":"Failed","containerStatuses":[{"name":"lifecycle","state":{"terminated":{"exitCode":137,"reason":"OOMKilled"}}}]}`,
			reason: rolloutFailed, text: "the pre hook failed: exit code 137 (OOMKilled)",
		}},
		"eviction": {{status: `{"phase":"Failed","reason":"Evicted","message":"low on memory"}`, reason: rolloutFailed, text: "Evicted: low on memory"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			web := newRolloutSubject(t)
			web.simulate(map[string]kubelet.Behavior{"web-1-hook-pre": kubelet.Held})
			web.Apply(rolloutManifest("web:1", "strategy: {rollingParams: {pre: "+rolloutHook("Abort", "migrate")+"}}"))
			pod := web.waitForPod("web-1-hook-pre")
			for _, step := range steps {
				web.Kubectl("patch", "pod", pod.Name, "--subresource=status", "--type=merge", "-p", `{"status":`+step.status+`}`)
				if step.event != "" {
					web.Apply(fmt.Sprintf("{apiVersion: v1, kind: Event, metadata: {name: mount}, type: Warning, reason: %s, message: no secret db, involvedObject: {kind: Pod, namespace: %s, name: %s, uid: %s}}",
						step.event, web.Name, pod.Name, pod.UID))
				}
				web.waitForProgressing(step.reason, step.text)
			}
		})
	}
}

func TestAnIgnoredHookGivesItsExitCodeInAnEvent(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "strategy: {rollingParams: {pre: "+rolloutHook("Ignore", "false")+", post: "+rolloutHook("Ignore", "false")+"}}")
	clustertest.Eventually(t, func() error {
		events := web.Kubectl("get", "events", "--field-selector=reason=HookIgnored", "-o", "jsonpath={.items[*].message}")
		if !strings.Contains(events, `hook-pre": exit code 1`) || !strings.Contains(events, `hook-post": exit code 1`) {
			return fmt.Errorf("the Events say %q", events)
		}
		return nil
	})
}

// nodeWithLogs registers a node on loopback on which each pod's log is its name.
func (s rolloutSubject) nodeWithLogs() (name string) {
	s.t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The path is /containerLogs/NAMESPACE/POD/CONTAINER.
		fmt.Fprintln(w, strings.Split(r.URL.Path, "/")[3])
	}))
	s.t.Cleanup(server.Close)
	address := server.Listener.Addr().(*net.TCPAddr)
	_, err := s.Client.Kube.CoreV1().Nodes().Create(s.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
		},
	}, metav1.CreateOptions{})
	clustertest.Must(s.t, err)
	return s.Name
}

func TestAFollowedLogGoesOnPastAHook(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		mid  string
		want []string
	}{
		"to a replica":             {"migrate", []string{"web-1-hook-pre", "web-1-hook-mid", "web-1-"}},
		"to the rollout's failure": {"false", []string{"web-1-hook-pre", "web-1-hook-mid"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			web := newRolloutSubject(t)
			web.simulate(map[string]kubelet.Behavior{"web-1-hook-pre": kubelet.NeverReady})
			manifest := rolloutManifest("web:1", fmt.Sprintf("strategy: {type: Recreate, recreateParams: {pre: %s, mid: %s}}", rolloutHook("Abort", "migrate"), rolloutHook("Abort", test.mid)))
			web.Apply(strings.Replace(manifest, "containers:", "nodeName: "+web.nodeWithLogs()+"\n      terminationGracePeriodSeconds: 0\n      containers:", 1))

			web.waitForPod("web-1-hook-pre")
			ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
			defer cancel()
			stream, err := web.Client.Scalebridge.AppsV1().RESTClient().Get().
				AbsPath("apis/apps.openshift.io/v1/namespaces", web.Name, "deploymentconfigs/web/log").Param("follow", "true").Param("version", "1").Stream(ctx)
			clustertest.Must(t, err)
			defer stream.Close()
			web.simulate(nil)
			log, err := io.ReadAll(stream)
			clustertest.Must(t, err)
			if !slices.EqualFunc(strings.Fields(string(log)), test.want, strings.HasPrefix) {
				t.Errorf("the log is %q, want those of %q", log, test.want)
			}
		})
	}
}
