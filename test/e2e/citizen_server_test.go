package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestEveryReferenceInTheClustersOpenAPIResolves(t *testing.T) {
	t.Parallel()
	reference := regexp.MustCompile(`"\$ref":"#/([^"]*)"`)
	for path, kind := range map[string]string{
		"/openapi/v2":                              "ScaleProfile",
		"/openapi/v3/apis/scalebridge.dev/v1":      "ScaleProfile",
		"/openapi/v3/apis/apps.scalebridge.dev/v1": "DeploymentConfig",
		"/openapi/v3/apis/apps.openshift.io/v1":    "DeploymentConfig",
	} {
		var raw []byte
		clustertest.Eventually(t, func() (err error) {
			raw, err = shared.Kube.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(t.Context())
			if err == nil && !strings.Contains(string(raw), `"kind":"`+kind+`"`) {
				return fmt.Errorf("%s does not describe %s", path, kind)
			}
			return err
		})
		var document any
		clustertest.Must(t, json.Unmarshal(raw, &document))
		references := reference.FindAllSubmatch(raw, -1)
		if len(references) == 0 {
			t.Errorf("%s has no references", path)
		}
		for _, match := range references {
			node := document
			for key := range strings.SplitSeq(string(match[1]), "/") {
				parent, _ := node.(map[string]any)
				node = parent[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
			}
			if node == nil {
				t.Fatalf("%s: #/%s does not resolve", path, match[1])
			}
		}
	}
}

func TestHugeAndDeeplyNestedBodiesAreRefused(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.Apply(citizens[0].manifest("web", ""))
	direct, err := shared.Server.Direct(t.Context())
	clustertest.Must(t, err)

	const start = `{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":"web"},"spec":{"replicas":7,"x":`
	bodies := map[string]string{
		"huge":           start + `"` + strings.Repeat("x", 4<<20) + `"}}`,
		"nested lists":   start + strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20) + "}}",
		"nested objects": start + strings.Repeat(`{"x":`, 1<<18) + "1" + strings.Repeat("}", 1<<18) + "}}",
	}
	for name, body := range bodies {
		for _, contentType := range []types.PatchType{"application/json", "application/yaml", types.MergePatchType, types.StrategicMergePatchType, types.JSONPatchType, types.ApplyPatchType} {
			verb, want := http.MethodPut, http.StatusBadRequest
			if strings.Contains(string(contentType), "patch") {
				verb = http.MethodPatch
			}
			if name == "huge" {
				want = http.StatusRequestEntityTooLarge
			}
			var code int
			direct.Scalebridge.AppsV1().RESTClient().Verb(verb).Namespace(ns.Name).Resource("deploymentconfigs").Name("web").SubResource("scale").
				Param("fieldManager", "test").SetHeader("Content-Type", string(contentType)).Body([]byte(body)).Do(t.Context()).StatusCode(&code)
			if code != want {
				t.Errorf("%s as %s: %d, want %d", name, contentType, code, want)
			}
		}
	}
	if replicas := ns.Kubectl("get", "dc/web", "-o=jsonpath={.spec.replicas}"); replicas != "1" {
		t.Errorf("the count became %s", replicas)
	}
}

func TestEveryMetricThatAnAlertReadsIsServed(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	// Neither finds its Deployment.
	target, group := citizens[2], citizens[3]
	ns.Apply(target.manifest("lost", ""))
	ns.Apply(group.manifest("lost", ""))
	if _, err := target.in(ns).Get(t.Context(), "lost", metav1.GetOptions{}, "scale"); err == nil {
		t.Fatal("a ScaleTarget with no target has a Scale")
	}
	direct, err := shared.Server.Direct(t.Context())
	clustertest.Must(t, err)

	want := regexp.MustCompile(`scalebridge_\w+`).FindAllString(clustertest.ReadFile(t, clustertest.Path(t, "artifacts/chart/alerts.yaml")), -1)
	// Only three servers report on their store, and test/fault looks for that.
	want = slices.DeleteFunc(want, func(name string) bool { return strings.HasPrefix(name, "scalebridge_store_") })
	want = append(want,
		`scalebridge_scale_requests_total{kind="ScaleTarget",outcome="unavailable",verb="read"}`,
		fmt.Sprintf(`scalebridge_scaletarget_unready{name="lost",namespace=%q,reason="TargetNotFound"} 1`, ns.Name),
		fmt.Sprintf(`scalebridge_scalegroup_stale_members{name="lost",namespace=%q} 1`, ns.Name),
	)
	clustertest.Eventually(t, func() error {
		metrics, err := direct.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		for _, series := range want {
			if err == nil && !strings.Contains(string(metrics), "\n"+series) {
				return fmt.Errorf("there is no %s", series)
			}
		}
		return err
	})
}
