package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
)

var corpusResource = schema.GroupVersionResource{Group: "apps.openshift.io", Version: "v1", Resource: "deploymentconfigs"}

func TestRealManifestsAreStoredWholeAndRun(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(clustertest.Testdata(t, "deploymentconfigs"), "*.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no manifests: %v", err)
	}
	// The manifests share a namespace, since the controller manager takes long to delete a hundred.
	web := newRolloutSubject(t)
	shared.Kubelet.SetRule(web.Name, func(pod *corev1.Pod) kubelet.Behavior {
		if pod.Labels[appsv1.HookForLabel] != "" {
			return kubelet.Succeed
		}
		return kubelet.Ready
	})
	outcomes := map[string]int{}
	stored := map[string]string{}
	for i, file := range files {
		manifest := &unstructured.Unstructured{}
		clustertest.Must(t, manifest.UnmarshalJSON([]byte(clustertest.ReadFile(t, file))))
		manifest.SetAPIVersion("apps.openshift.io/v1")
		manifest.SetName(fmt.Sprintf("%s-%d", manifest.GetName(), i))
		manifest.SetNamespace(web.Name)
		manifest.SetResourceVersion("")
		manifest.SetOwnerReferences(nil)
		t.Run(filepath.Base(file), func(t *testing.T) {
			if corpusCreate(t, clustertest.In(t, shared, web.Name), manifest) {
				stored[manifest.GetName()] = file
			} else {
				outcomes["refused"]++
			}
		})
	}

	for name, file := range stored {
		clustertest.Eventually(t, func() error {
			config, err := web.configs().Get(t.Context(), name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			reason, ready := corpusExpectation(config)
			if got := rolloutCondition(config, appsv1.DeploymentProgressing); got.Reason != reason || config.Status.ReadyReplicas != ready {
				return fmt.Errorf("%s: want %s with %d ready pods, have %+v", filepath.Base(file), reason, ready, config.Status)
			}
			outcomes[fmt.Sprintf("%s, pods: %t", reason, ready > 0)]++
			return nil
		})
	}
	t.Logf("%d manifests: %v", len(files), outcomes)
}

func corpusExpectation(config *appsv1.DeploymentConfig) (reason string, ready int32) {
	switch _, blank := revisions.BlankImage(config.Spec.Template); {
	case blank:
		return "ImageMissing", 0
	case config.Spec.Paused:
		return rolloutPaused, 0
	case len(config.Spec.Triggers) == 0:
		return "WaitingForTrigger", 0
	case config.Spec.Test:
		return rolloutComplete, 0
	}
	return rolloutComplete, *config.Spec.Replicas
}

// corpusCreate reports whether a manifest was stored.
func corpusCreate(t *testing.T, ns *clustertest.Namespace, manifest *unstructured.Unstructured) bool {
	ns, warnings := ns.WithWarnings()
	configs := ns.Client.Dynamic.Resource(corpusResource).Namespace(ns.Name)
	created, err := configs.Create(t.Context(), manifest, metav1.CreateOptions{})
	if err != nil {
		t.Logf("refused: %v", err)
		corpusCheckRefusal(t, ns, manifest, err)
		return false
	}

	told := strings.Join(warnings.All(), "\n")
	for _, path := range corpusLost("spec", manifest.Object["spec"], created.Object["spec"]) {
		if !strings.Contains(told, fmt.Sprintf("unknown field %q", path)) {
			t.Errorf("%s was lost, and the warnings were:\n%s", path, told)
		}
	}
	if strings.Contains(told, "unknown field") {
		_, err := configs.Create(t.Context(), manifest, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		if !apierrors.IsBadRequest(err) {
			t.Errorf("strict validation of unknown fields gave %v, want 400", err)
		}
	}
	for _, field := range []string{"serviceAccountName", "serviceAccount"} {
		if account, _, _ := unstructured.NestedString(created.Object, "spec", "template", "spec", field); account != "" {
			ns.Apply(fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %q}}", account))
		}
	}
	return true
}

// corpusCheckRefusal demands that the host refuse a ReplicationController of the same parts, in the same way.
func corpusCheckRefusal(t *testing.T, ns *clustertest.Namespace, manifest *unstructured.Unstructured, refusal error) {
	spec := manifest.DeepCopy().Object["spec"].(map[string]any)
	containers, _, _ := unstructured.NestedFieldNoCopy(spec, "template", "spec", "containers")
	for _, container := range containers.([]any) {
		container.(map[string]any)["image"] = "any"
	}
	body, err := json.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "ReplicationController", "metadata": manifest.Object["metadata"],
		"spec": map[string]any{"replicas": spec["replicas"], "selector": spec["selector"], "template": spec["template"]},
	})
	clustertest.Must(t, err)
	err = ns.Client.Kube.CoreV1().RESTClient().Post().Namespace(ns.Name).Resource("replicationcontrollers").
		Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error()
	if err == nil || apierrors.ReasonForError(err) != apierrors.ReasonForError(refusal) {
		t.Errorf("we refuse it, but the host says %v of its template", err)
	}
}

// corpusLost returns the paths of the values that were sent and not kept. A zero value may be left
// out, and a quantity may be spelt another way.
func corpusLost(path string, sent, kept any) (lost []string) {
	if sent == nil || reflect.ValueOf(sent).IsZero() {
		return nil
	}
	switch sent := sent.(type) {
	case map[string]any:
		kept, isMap := kept.(map[string]any)
		for key, value := range sent {
			lost = append(lost, corpusLost(path+"."+key, value, kept[key])...)
		}
		if !isMap && len(lost) > 0 {
			return []string{path}
		}
		return lost
	case []any:
		kept, _ := kept.([]any)
		if len(kept) != len(sent) {
			return []string{path}
		}
		for i := range sent {
			lost = append(lost, corpusLost(fmt.Sprintf("%s[%d]", path, i), sent[i], kept[i])...)
		}
		return lost
	}
	a, errA := resource.ParseQuantity(fmt.Sprint(sent))
	b, errB := resource.ParseQuantity(fmt.Sprint(kept))
	if sent == kept || errA == nil && errB == nil && a.Equal(b) {
		return nil
	}
	return []string{path}
}
