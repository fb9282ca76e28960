package e2e

import (
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func basicsWantRefusal(t *testing.T, what string, err error, field string) {
	t.Helper()
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Code < http.StatusBadRequest || status.ErrStatus.Code >= http.StatusInternalServerError || !strings.Contains(err.Error(), field) {
		t.Errorf("%s: want a 4xx that names %s, got %#v", what, field, err)
	}
}

func TestABadConfigIsRefusedByFieldAndNotStored(t *testing.T) {
	basicsInEachGroup(t, func(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource) {
		good := basicsManifest(configs.Group)
		crossed := basicsManifest(configs.Group, "minReplicas: 5", "maxReplicas: 2")
		if configs.Group == "apps.openshift.io" {
			crossed = strings.Replace(good, "{name: web}", `{name: web, annotations: {scalebridge.dev/min-replicas: "5", scalebridge.dev/max-replicas: "2"}}`, 1)
		}
		for _, tc := range []struct{ what, manifest, field string }{
			{"a negative count", basicsManifest(configs.Group, "replicas: -1"), "spec.replicas"},
			{"a count beyond int32", basicsManifest(configs.Group, "replicas: 2147483648"), "spec.replicas"},
			{"a count that would wrap to 1", basicsManifest(configs.Group, "replicas: 4294967297"), "spec.replicas"},
			{"a count that is text", basicsManifest(configs.Group, `replicas: "3"`), "spec.replicas"},
			{"crossed bounds", crossed, "maxReplicas"},
			{"a selector that misses the template", strings.Replace(good, "selector: {app: web}", "selector: {app: db}", 1), "selector"},
			{"a name too long for its labels", strings.Replace(good, "{name: web}", "{name: "+strings.Repeat("w", 62)+"}", 1), "metadata.name"},
			{"a misspelt field", basicsManifest(configs.Group, "replicsa: 3"), "spec.replicsa"},
		} {
			body, err := yaml.YAMLToJSON([]byte(tc.manifest))
			clustertest.Must(t, err)
			// Strict is what kubectl asks for.
			err = ns.Client.Kube.Discovery().RESTClient().Post().
				AbsPath("/apis", configs.Group, "v1/namespaces", ns.Name, configs.Resource).
				Param("fieldValidation", metav1.FieldValidationStrict).Body(body).Do(t.Context()).Error()
			basicsWantRefusal(t, "creating with "+tc.what, err, tc.field)

			if result := ns.TryKubectl(tc.manifest, "apply", "--server-side", "-f", "-"); result.ExitCode == 0 || !strings.Contains(result.Stderr, tc.field) {
				t.Errorf("applying %s: want a refusal that names %s, got %s", tc.what, tc.field, result)
			}
		}
		if stored := ns.Kubectl("get", "dc,rc", "-o", "name"); stored != "" {
			t.Errorf("stored: %s", stored)
		}
	})
}

func TestABadChangeOfTheCountIsRefusedByFieldAndNotStored(t *testing.T) {
	basicsInEachGroup(t, func(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource) {
		ns.Apply(basicsManifest(configs.Group, "replicas: 2"))
		client := ns.Client.Kube.Discovery().RESTClient()
		path := "/apis/" + configs.Group + "/v1/namespaces/" + ns.Name + "/deploymentconfigs/web/scale"
		for _, count := range []string{"-1", "2147483648", "4294967296", "4294967297", "1e30", "1.5"} {
			body := []byte(`{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":"web"},"spec":{"replicas":` + count + `}}`)
			basicsWantRefusal(t, "PUT of "+count, client.Put().AbsPath(path).Body(body).Do(t.Context()).Error(), "spec.replicas")
			for _, patchType := range []types.PatchType{types.MergePatchType, types.StrategicMergePatchType, types.ApplyYAMLPatchType} {
				err := client.Patch(patchType).AbsPath(path).Param("fieldManager", cluster.FieldManager).Body(body).Do(t.Context()).Error()
				basicsWantRefusal(t, string(patchType)+" to "+count, err, "spec.replicas")
			}
		}
		// A repeated kubectl apply sends a strategic patch of the config itself.
		err := client.Patch(types.StrategicMergePatchType).AbsPath(strings.TrimSuffix(path, "/scale")).Body([]byte(`{"spec":{"replicas":4294967296}}`)).Do(t.Context()).Error()
		basicsWantRefusal(t, "a strategic patch of the config", err, "spec.replicas")
		basicsWantCount(t, ns, "the refused writes", 2)
	})
}

func TestAServerThatCannotStartSaysWhyInOneLine(t *testing.T) {
	t.Parallel()
	clustertest.SkipIfShort(t)
	// It accepts connections and never answers: both a busy port and a hung host.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	clustertest.Must(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	busyPort := strconv.Itoa(silent.Addr().(*net.TCPAddr).Port)
	closedPort, err := cluster.FreePort()
	clustertest.Must(t, err)
	hostAt := func(port string) string {
		client, err := shared.NewClient("server", &rest.Config{Host: "https://127.0.0.1:" + port, BearerToken: "none"})
		clustertest.Must(t, err)
		return "--kubeconfig=" + client.Kubeconfig
	}

	for name, tc := range map[string]struct{ flag, cause string }{
		"unknown flag":          {"--guard-widow=1m", "--guard-widow"},
		"malformed value":       {"--guard-window=soon", "--guard-window"},
		"unknown mode":          {"--rollout-guard=Sometimes", "Enabled, Observe or Disabled"},
		"no store":              {"--data-dir=", "--data-dir"},
		"missing kubeconfig":    {"--kubeconfig=" + filepath.Join(t.TempDir(), "absent"), "absent"},
		"busy port":             {"--secure-port=" + busyPort, "address already in use"},
		"locked data directory": {"--data-dir=" + shared.Server.Flag("--data-dir"), shared.Server.Flag("--data-dir")},
		"refusing host":         {hostAt(strconv.Itoa(closedPort)), strconv.Itoa(closedPort)},
		"silent host":           {hostAt(busyPort), busyPort},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			port, err := cluster.FreePort()
			clustertest.Must(t, err)
			result := clustertest.In(t, shared, metav1.NamespaceDefault).Run("", shared.Server.Path,
				"--kubeconfig="+shared.Server.Flag("--kubeconfig"), "--data-dir="+t.TempDir(),
				"--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(port), tc.flag)
			if line := strings.TrimSpace(result.Stderr); result.ExitCode != 1 || strings.Contains(line, "\n") || !strings.Contains(line, tc.cause) {
				t.Errorf("want status 1 and one line that names %q, got %s", tc.cause, result)
			}
		})
	}
}
