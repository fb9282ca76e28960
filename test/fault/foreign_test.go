package fault

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func TestInAClusterOfSomeoneElsesMaking(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{Scalebridge: cluster.Installation{Flags: []string{"--autoscaler-users=another"}}})
	t.Run("AnHPAThatWritesAsAnUnlistedUserIsReported", func(t *testing.T) {
		t.Parallel()
		anUnlistedHPAIsReported(t, clustertest.NewNamespace(t, c))
	})
	t.Run("ADeadConversionWebhookEndsInAnErrorAndTakesNoWrite", func(t *testing.T) {
		t.Parallel()
		aDeadConversionWebhookEndsInAnError(t, clustertest.NewNamespace(t, c))
	})
}

func anUnlistedHPAIsReported(t *testing.T, ns *clustertest.Namespace) {
	const hpa = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s}
spec:
  scaleTargetRef: {apiVersion: apps.scalebridge.dev/v1, kind: DeploymentConfig, name: %[1]s}
  maxReplicas: 10
  metrics: [{type: External, external: {metric: {name: %[1]s}, target: {type: AverageValue, averageValue: 10}}}]`
	reports := func(name string) string {
		return ns.Kubectl("get", "events", "--field-selector=reason=UnlistedAutoscaler,involvedObject.name="+name, "-o=jsonpath={.items[*].message}")
	}
	for _, name := range []string{"free", "bounded"} {
		deploy(t, ns, name, 1, "app:1")
		ns.Apply(fmt.Sprintf(hpa, name))
	}
	ns.Kubectl("patch", "deploymentconfigs.apps.scalebridge.dev/bounded", "-p", `{"spec": {"maxReplicas": 1}}`)
	for _, count := range []int{2, 1, 2, 1} {
		ns.Kubectl("scale", "dc/free", fmt.Sprint("--replicas=", count))
	}
	for _, count := range []int{2, 3, 4} {
		ns.SetLoad(metrics.Load{External: map[string]float64{"free": 10 * float64(count), "bounded": 30}})
		ns.WaitForReadyPods("app=free", count)
	}
	for _, name := range []string{"free", "bounded"} {
		clustertest.Eventually(t, func() error {
			if got := reports(name); !strings.Contains(got, "to another,system:serviceaccount:kube-system:horizontal-pod-autoscaler") {
				return fmt.Errorf("the Events on %s say %q", name, got)
			}
			return nil
		})
	}
	if got := reports("free"); strings.Contains(got, "admin") {
		t.Errorf("a person was taken for an autoscaler: %s", got)
	}
}

// The host's watch of the converted version learns of the outage only when a conversion fails, which
// a webhook that hangs can put off for the 30 seconds that the host gives it.
func aDeadConversionWebhookEndsInAnError(t *testing.T, ns *clustertest.Namespace) {
	var dead atomic.Bool
	port, err := ns.Cluster.ServeTLS("converter", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review apiextensionsv1.ConversionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || dead.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		for _, object := range review.Request.Objects {
			var fields map[string]any
			_ = json.Unmarshal(object.Raw, &fields)
			fields["apiVersion"] = review.Request.DesiredAPIVersion
			object.Raw, _ = json.Marshal(fields)
			review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, object)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	clustertest.Must(t, err)
	const schema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	ns.Apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, %[1]s}, {name: v1beta1, served: true, storage: false, %[1]s}]
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:%d", caBundle: %s}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: widgets, labels: {scalebridge.dev/aggregate-to-targets: "true"}}
rules: [{apiGroups: [example.com], resources: [widgets], verbs: [get, list, watch, patch]}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
spec: {size: 2}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: w}
spec:
  targetRef: {apiVersion: example.com/v1beta1, kind: Widget, name: w}
  mapping: {replicasPath: .spec.size, selector: '"widget=w"'}`, schema, port, base64.StdEncoding.EncodeToString(ns.Cluster.CA.PEM)))
	scaleIs := func(want string) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			if got := ns.TryKubectl("", "get", "scaletarget/w", "--subresource=scale", "-o=jsonpath=count {.spec.replicas}"); !strings.Contains(got.Stdout+got.Stderr, want) {
				return fmt.Errorf("got %s, want %q", got, want)
			}
			return nil
		})
	}
	scaleIs("count 2")

	dead.Store(true)
	ns.Kubectl("patch", "widgets.v1.example.com/w", "--type=merge", "-p", `{"spec": {"size": 7}}`)
	if result := ns.TryKubectl("", "scale", "scaletarget/w", "--replicas=3"); result.ExitCode == 0 {
		t.Errorf("a write went through on a stale count: %s", result)
	}
	scaleIs("ServiceUnavailable")
	dead.Store(false)
	scaleIs("count 7")
}
