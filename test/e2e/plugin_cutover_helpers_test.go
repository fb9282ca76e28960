package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const (
	cutoverOldPods = "app=web,deployment"
	cutoverNewPods = "app=web,pod-template-hash"
	// cutoverHPA rests at 4 pods that use 60% of their memory, and asks for more if it counts 6.
	cutoverHPA = `---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: web}
  minReplicas: 4
  maxReplicas: 12
  metrics: [` + pluginMemory + "]\n"
)

// cutoverUser has the config web at 4 ready pods.
type cutoverUser struct{ pluginUser }

func newCutoverUser(t *testing.T, more string) cutoverUser {
	t.Helper()
	u := cutoverUser{newPluginUser(t)}
	u.SetLoad(metrics.Load{MemoryBytes: 60 << 20})
	u.Apply(pluginWorkload("DeploymentConfig", "web", 4))
	u.rolledOut(1)
	u.Apply(more)
	return u
}

func (u cutoverUser) rolledOut(version int64) {
	u.t.Helper()
	web := rolloutSubject{u.Namespace, u.t}
	web.waitFor(version, rolloutComplete)
	u.field("dc/web", ".status.availableReplicas", fmt.Sprint(*web.config().Spec.Replicas))
	u.field(fmt.Sprint("rc/web-", version), `.metadata.annotations.openshift\.io/deployment\.phase`, "Complete")
}

// field waits until an object has a value.
func (u cutoverUser) field(object, path, want string) {
	u.t.Helper()
	clustertest.Eventually(u.t, func() error {
		if result := u.TryKubectl("", "get", object, "-o", "jsonpath={"+path+"}"); result.ExitCode != 0 || result.Stdout != want {
			return fmt.Errorf("want %q: %s", want, result)
		}
		return nil
	})
}

func (u cutoverUser) wantScaled(kind string) {
	u.t.Helper()
	if ref := u.hpa("web").Spec.ScaleTargetRef; ref.Kind != kind || ref.Name != "web" {
		u.t.Errorf("the HPA scales %+v, want %s web", ref, kind)
	}
}

// hpaStandsStill waits until the HPA's controller has learnt that it is held.
func (u cutoverUser) hpaStandsStill() {
	u.t.Helper()
	clustertest.Eventually(u.t, func() error {
		if conditions := fmt.Sprint(u.hpa("web").Status.Conditions); !strings.Contains(conditions, "held-by-cutover") {
			return fmt.Errorf("the HPA has %s", conditions)
		}
		return nil
	})
}

func (u cutoverUser) wantNoDeployment() {
	u.t.Helper()
	if found := u.Kubectl("get", "deployments", "-o", "name"); found != "" {
		u.t.Errorf("there is a %s", found)
	}
}

// refused returns the commands that a refusal gives.
func (u cutoverUser) refused(result clustertest.Result, words ...string) (commands []string) {
	u.t.Helper()
	if result.ExitCode != 2 || result.Stdout != "" {
		u.t.Fatal(result)
	}
	pluginWantText(u.t, result.Stderr, words...)
	for line := range strings.Lines(result.Stderr) {
		if command, is := strings.CutPrefix(line, "error:   "); is {
			commands = append(commands, command)
		}
	}
	return commands
}

// startOnly lets so many of the Deployment's pods turn ready, and gives the others a behavior.
func (u cutoverUser) startOnly(n int, others kubelet.Behavior) {
	var lock sync.Mutex
	started := map[string]bool{}
	u.Cluster.Kubelet.SetRule(u.Name, func(pod *corev1.Pod) kubelet.Behavior {
		lock.Lock()
		defer lock.Unlock()
		if pod.Labels["pod-template-hash"] == "" || started[pod.Name] {
			return kubelet.Ready
		}
		if len(started) < n {
			started[pod.Name] = true
			return kubelet.Ready
		}
		return others
	})
}

// start runs a cutover in the background. The function sends it a signal, if any, and waits for its end.
func (u cutoverUser) start(args ...string) func(os.Signal) clustertest.Result {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(u.t.Context(), filepath.Join(pluginDir(u.t), "kubectl-scalebridge"),
		append([]string{"cutover", "dc/web", "-n", u.Name, "--kubeconfig", u.Client.Kubeconfig}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	clustertest.Must(u.t, cmd.Start())
	return func(signal os.Signal) clustertest.Result {
		if signal != nil {
			clustertest.Must(u.t, cmd.Process.Signal(signal))
		}
		_ = cmd.Wait() // The result has the exit code.
		return clustertest.Result{Command: cmd.String(), Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
	}
}

// watchPods follows every change of the pods. The function returns the fewest that were ready, and the most there were.
func (u cutoverUser) watchPods() func() (fewestReady, most int) {
	u.t.Helper()
	client, options := u.Client.Kube.CoreV1().Pods(u.Name), metav1.ListOptions{LabelSelector: "app=web"}
	list := func() (map[string]bool, string) {
		list, err := client.List(u.t.Context(), options)
		clustertest.Must(u.t, err)
		ready := map[string]bool{}
		for _, pod := range list.Items {
			ready[pod.Name] = kubelet.IsReady(&pod)
		}
		return ready, list.ResourceVersion
	}
	ready, version := list()
	watcher, err := watchtools.NewRetryWatcherWithContext(u.t.Context(), version, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			from.LabelSelector = options.LabelSelector
			return client.Watch(ctx, from)
		},
	})
	clustertest.Must(u.t, err)
	var lock sync.Mutex
	fewest, most := len(ready), len(ready)
	go func() {
		for event := range watcher.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				continue
			}
			lock.Lock()
			if ready[pod.Name] = kubelet.IsReady(pod); event.Type == watch.Deleted {
				delete(ready, pod.Name)
			}
			count := 0
			for _, is := range ready {
				if is {
					count++
				}
			}
			fewest, most = min(fewest, count), max(most, len(ready))
			lock.Unlock()
		}
	}()
	return func() (fewestReady, mostPods int) {
		clustertest.Eventually(u.t, func() error {
			now, _ := list()
			lock.Lock()
			defer lock.Unlock()
			if fewestReady, mostPods = fewest, most; !maps.Equal(now, ready) {
				return fmt.Errorf("the watch has %v, and the cluster %v", ready, now)
			}
			return nil
		})
		return fewestReady, mostPods
	}
}

// likeOpenShift serves the cluster without Scalebridge's own groups, and with a config's Scale in
// extensions/v1beta1 alone. It shows a group of the test's own as KEDA's.
func (u cutoverUser) likeOpenShift(kedaGroup string) (address string) {
	u.t.Helper()
	host, err := url.Parse(u.Client.Config.Host)
	clustertest.Must(u.t, err)
	proxy := httputil.NewSingleHostReverseProxy(host)
	proxy.Transport, err = rest.TransportFor(u.Client.Config)
	clustertest.Must(u.t, err)
	isScale := func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/deploymentconfigs/web/scale") }
	proxy.ModifyResponse = func(response *http.Response) error {
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		if scale, err := scaleclient.Parse(body); err == nil && isScale(response.Request) {
			body, _ = json.Marshal(extensionsv1beta1.Scale{
				TypeMeta: metav1.TypeMeta{APIVersion: "extensions/v1beta1", Kind: "Scale"}, ObjectMeta: scale.ObjectMeta,
				Spec:   extensionsv1beta1.ScaleSpec{Replicas: scale.Spec.Replicas},
				Status: extensionsv1beta1.ScaleStatus{Replicas: scale.Status.Replicas, Selector: map[string]string{"deploymentconfig": "web"}},
			})
		}
		response.Header.Del("Content-Length")
		response.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(kedaGroup), []byte("keda.sh"))))
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "scalebridge.dev/") {
			http.NotFound(w, r)
			return
		}
		if isScale(r) && r.Method != http.MethodGet {
			var scale extensionsv1beta1.Scale
			if err := json.NewDecoder(r.Body).Decode(&scale); err != nil || scale.APIVersion != "extensions/v1beta1" {
				http.Error(w, "the body is no extensions/v1beta1 Scale", http.StatusBadRequest)
				return
			}
			body := fmt.Sprintf(`{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":"web"},"spec":{"replicas":%d}}`, scale.Spec.Replicas)
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		}
		r.Header.Del("Accept-Encoding")
		r.URL.Path = strings.Replace(r.URL.Path, "keda.sh", kedaGroup, 1)
		proxy.ServeHTTP(w, r)
	}))
	u.t.Cleanup(server.Close)
	return server.URL
}
