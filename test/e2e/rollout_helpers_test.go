package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	appsclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
)

// Reasons of the Progressing condition.
const (
	rolloutComplete  = "NewReplicationControllerAvailable"
	rolloutFailed    = "ProgressDeadlineExceeded"
	rolloutCancelled = "RolloutCancelled"
	rolloutPaused    = "DeploymentConfigPaused"
)

// rolloutManifest is a config named web. Each of spec is one more line of its spec.
func rolloutManifest(image string, spec ...string) string {
	return fmt.Sprintf(`
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: %q, resources: {requests: {cpu: 200m}}}]
  %s
`, image, strings.Join(spec, "\n  "))
}

// rolloutSubject is the config named web in a test's namespace.
type rolloutSubject struct {
	*clustertest.Namespace
	t *testing.T
}

func newRolloutSubject(t *testing.T) rolloutSubject {
	t.Helper()
	return rolloutSubject{newNamespace(t), t}
}

// newRolledOutSubject starts from a complete revision 1 of the image web:1.
func newRolledOutSubject(t *testing.T, spec ...string) rolloutSubject {
	t.Helper()
	web := newRolloutSubject(t)
	web.Apply(rolloutManifest("web:1", spec...))
	web.waitFor(1, rolloutComplete)
	return web
}

func (s rolloutSubject) configs() appsclient.DeploymentConfigInterface {
	return s.Client.Scalebridge.AppsV1().DeploymentConfigs(s.Name)
}

func (s rolloutSubject) config() *appsv1.DeploymentConfig {
	s.t.Helper()
	config, err := s.configs().Get(s.t.Context(), "web", metav1.GetOptions{})
	clustertest.Must(s.t, err)
	return config
}

func (s rolloutSubject) tryPatch(format string, args ...any) error {
	_, err := s.configs().Patch(s.t.Context(), "web", types.StrategicMergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	return err
}

func (s rolloutSubject) patch(format string, args ...any) {
	s.t.Helper()
	clustertest.Must(s.t, s.tryPatch(format, args...))
}

func (s rolloutSubject) setImage(image string) {
	s.t.Helper()
	s.patch(`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":%q}]}}}}`, image)
}

func (s rolloutSubject) scale(replicas int32) {
	s.t.Helper()
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
	_, err := s.Client.Scales.Scales(s.Name).Update(s.t.Context(), appsv1.Resource("deploymentconfigs"), scale, metav1.UpdateOptions{})
	clustertest.Must(s.t, err)
}

// post sends a body to a subresource in OpenShift's group, and returns the answer as it came.
func (s rolloutSubject) post(subresource, kind string, body map[string]any) ([]byte, error) {
	s.t.Helper()
	whole := map[string]any{"apiVersion": "apps.openshift.io/v1", "kind": kind, "name": "web"}
	maps.Copy(whole, body)
	encoded, err := json.Marshal(whole)
	clustertest.Must(s.t, err)
	result := s.Client.Scalebridge.AppsV1().RESTClient().Post().
		AbsPath("apis/apps.openshift.io/v1/namespaces", s.Name, "deploymentconfigs/web", subresource).Body(encoded).Do(s.t.Context())
	answer, _ := result.Raw()
	return answer, result.Error()
}

func rolloutCondition(config *appsv1.DeploymentConfig, kind appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	for _, condition := range config.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return appsv1.DeploymentCondition{}
}

// waitFor waits until the status is current and gives the latest version that reason. It returns the message.
func (s rolloutSubject) waitFor(version int64, reason string) (message string) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error {
		config := s.config()
		condition := rolloutCondition(config, appsv1.DeploymentProgressing)
		if config.Status.ObservedGeneration != config.Generation || config.Status.LatestVersion != version || condition.Reason != reason {
			return fmt.Errorf("want version %d with %s at generation %d, have %+v; sizes %v", version, reason, config.Generation, config.Status, s.sizes())
		}
		message = condition.Message
		return nil
	})
	return message
}

func (s rolloutSubject) revisions() map[int64]corev1.ReplicationController {
	s.t.Helper()
	list, err := s.Client.Kube.CoreV1().ReplicationControllers(s.Name).List(s.t.Context(), metav1.ListOptions{LabelSelector: appsv1.ConfigNameLabel + "=web"})
	clustertest.Must(s.t, err)
	byNumber := map[int64]corev1.ReplicationController{}
	for _, rc := range list.Items {
		number, _ := revisions.Number(&rc)
		byNumber[number] = rc
	}
	return byNumber
}

// sizes returns the replicas of each revision there is, oldest first.
func (s rolloutSubject) sizes() []int {
	s.t.Helper()
	var sizes []int
	all := s.revisions()
	for _, number := range slices.Sorted(maps.Keys(all)) {
		sizes = append(sizes, int(*all[number].Spec.Replicas))
	}
	return sizes
}

func (s rolloutSubject) hasSizes(want ...int) error {
	if sizes := s.sizes(); !slices.Equal(sizes, want) {
		return fmt.Errorf("the revisions have %v replicas, want %v", sizes, want)
	}
	return nil
}

func (s rolloutSubject) waitForSizes(want ...int) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error { return s.hasSizes(want...) })
}

func (s rolloutSubject) podNames(selector string) []string {
	s.t.Helper()
	var names []string
	for _, pod := range s.Pods(selector) {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	return names
}

func (s rolloutSubject) waitForPod(name string) (pod *corev1.Pod) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() (err error) {
		pod, err = s.Client.Kube.CoreV1().Pods(s.Name).Get(s.t.Context(), name, metav1.GetOptions{})
		return err
	})
	return pod
}

// simulate gives behaviors to hook pods, by their names, and to replicas, by their revision's.
func (s rolloutSubject) simulate(byName map[string]kubelet.Behavior) {
	s.Cluster.Kubelet.SetRule(s.Name, func(pod *corev1.Pod) kubelet.Behavior {
		return cmp.Or(byName[pod.Name], byName[pod.Labels[appsv1.RevisionPodLabel]])
	})
}

func rolloutMentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
