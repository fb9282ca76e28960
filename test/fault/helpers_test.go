package fault

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const configAPI = "apps.scalebridge.dev/v1"

// config is a DeploymentConfig that replaces its pods one by one.
func config(name string, replicas int, image string) string {
	return fmt.Sprintf(`
apiVersion: %s
kind: DeploymentConfig
metadata: {name: %[2]s}
spec:
  replicas: %d
  strategy: {type: Rolling, rollingParams: {maxSurge: 1, maxUnavailable: 0}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      containers: [{name: app, image: %[4]q}]
`, configAPI, name, replicas, image)
}

// deploy applies a config and waits until its rollout is over.
func deploy(t *testing.T, ns *clustertest.Namespace, name string, replicas int, image string) {
	t.Helper()
	ns.Apply(config(name, replicas, image))
	waitForRollout(t, ns, name, replicas, image)
}

func waitForRollout(t *testing.T, ns *clustertest.Namespace, name string, replicas int, image string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		dc, err := ns.Client.Scalebridge.AppsV1().DeploymentConfigs(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pods := ns.Pods("app=" + name)
		old := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image != image })
		complete := false
		for _, condition := range dc.Status.Conditions {
			complete = complete || condition.Reason == "NewReplicationControllerAvailable"
		}
		if old || len(pods) != replicas || !complete || dc.Status.ObservedGeneration != dc.Generation {
			return fmt.Errorf("%s has %d pods (of another image: %t) and the status %+v", name, len(pods), old, dc.Status)
		}
		return nil
	})
}

// scaleRequest starts a request to a config's Scale.
func scaleRequest(client *cluster.Client, method, namespace, name string) *rest.Request {
	return client.Scalebridge.AppsV1().RESTClient().Verb(method).Namespace(namespace).Resource("deploymentconfigs").Name(name).SubResource("scale")
}

// scaleWrite is a PUT, which is unconditional if version is empty.
func scaleWrite(client *cluster.Client, namespace, name, version string, replicas int32) *rest.Request {
	const body = `{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":%q,"resourceVersion":%q},"spec":{"replicas":%d}}`
	return scaleRequest(client, "PUT", namespace, name).SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil, body, name, version, replicas))
}

func doScale(ctx context.Context, request *rest.Request) (scale autoscalingv1.Scale, err error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return scale, err
	}
	body, _ := result.Raw()
	return scale, json.Unmarshal(body, &scale)
}

func isServerError(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code >= 500
}

func podUIDs(ns *clustertest.Namespace) (uids []types.UID) {
	for _, pod := range ns.Pods("") {
		uids = append(uids, pod.UID)
	}
	slices.Sort(uids)
	return uids
}

// The kinds of owner whose absence the garbage collector can be given to notice.
var (
	missingConfig    = metav1.OwnerReference{APIVersion: configAPI, Kind: "DeploymentConfig"}
	missingConfigMap = metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap"}
)

// expectPodsToSurviveCollection restarts the controller manager, so that the garbage collector
// looks up every owner afresh. That it deletes a decoy, whose owner is missing, shows both that it
// has done so and what would have become of the pods.
func expectPodsToSurviveCollection(t *testing.T, ns *clustertest.Namespace, want []types.UID, owner metav1.OwnerReference) {
	t.Helper()
	ns.Cluster.ControllerManager.Kill()
	owner.Name, owner.UID = "missing", uuid.NewUUID()
	decoys := ns.Cluster.Kube.CoreV1().ConfigMaps(ns.Name)
	decoy := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(rand.Text()), OwnerReferences: []metav1.OwnerReference{owner}}}
	_, err := decoys.Create(t.Context(), decoy, metav1.CreateOptions{})
	clustertest.Must(t, err)
	clustertest.Must(t, ns.Cluster.ControllerManager.Start(t.Context()))
	clustertest.Eventually(t, func() error {
		if _, err := decoys.Get(t.Context(), decoy.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the garbage collector has not deleted the decoy"), err)
		}
		return nil
	})
	expectSamePods(t, ns, want)
}

func expectSamePods(t *testing.T, ns *clustertest.Namespace, want []types.UID) {
	t.Helper()
	clustertest.Consistently(t, 2*time.Second, func() error {
		if diff := cmp.Diff(want, podUIDs(ns)); diff != "" {
			return fmt.Errorf("the pods changed (-before +now):\n%s", diff)
		}
		return nil
	})
}

// expectExit waits for the server to fail, and checks its last words.
func expectExit(t *testing.T, server *cluster.Server, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
	defer cancel()
	err := server.Wait(ctx)
	if _, failed := errors.AsType[*exec.ExitError](err); !failed || !strings.Contains(server.LogTail(3), want) {
		t.Fatalf("want the server to fail with %q, but got %v and:\n%s", want, err, server.LogTail(10))
	}
}

// repeatedly runs each request in a loop of its own, until the function that it returns is called.
// That fails the test if any request has failed.
func repeatedly(t *testing.T, requests ...func(n int32) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var loops sync.WaitGroup
	counts, errs := make([]int32, len(requests)), make([]error, len(requests))
	for i, request := range requests {
		loops.Go(func() {
			for ; ctx.Err() == nil && errs[i] == nil; time.Sleep(10 * time.Millisecond) {
				counts[i]++
				errs[i] = request(counts[i])
			}
		})
	}
	t.Cleanup(loops.Wait)
	return func() {
		t.Helper()
		cancel()
		loops.Wait()
		clustertest.Must(t, errors.Join(errs...))
		t.Logf("requests of each client, none failed: %v", counts)
	}
}

// render returns the chart's manifest for the given arguments of helm template.
func render(t *testing.T, args ...string) string {
	t.Helper()
	clustertest.SkipIfShort(t)
	args = append([]string{"template", "scalebridge", clustertest.Path(t, "artifacts/chart"), "--namespace", cluster.ServerNamespace}, args...)
	manifest, err := exec.CommandContext(t.Context(), clustertest.Tool(t, "helm"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("helm: %v\n%s", err, manifest)
	}
	return string(manifest)
}
