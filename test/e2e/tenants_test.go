package e2e

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const (
	tenantConfigs = "apps.scalebridge.dev/v1/deploymentconfigs"
	tenantGroups  = "scalebridge.dev/v1/scalegroups"
	tenantJSON    = "application/json"
)

// tenantList numbers its entries where they have a #.
func tenantList(entry string, n int) string {
	entries := make([]string, n)
	for i := range entries {
		entries[i] = strings.ReplaceAll(entry, "#", fmt.Sprint(i))
	}
	return "[" + strings.Join(entries, ",") + "]"
}

func tenantConfig(name, containers, triggers string) string {
	return fmt.Sprintf(`{"apiVersion":"apps.scalebridge.dev/v1","kind":"DeploymentConfig","metadata":{"name":%q},"spec":{"replicas":0,"triggers":%s,
		"template":{"metadata":{"labels":{"app":%[1]q}},"spec":{"containers":%[3]s}}}}`, name, triggers, containers)
}

// tenantSend takes a path of the form group/version/resource[/name[/subresource]].
func tenantSend(t *testing.T, ns *clustertest.Namespace, method, path, contentType, body string) ([]byte, error) {
	parts := strings.SplitN(path, "/", 3)
	return ns.Client.Kube.Discovery().RESTClient().Verb(method).AbsPath("/apis", parts[0], parts[1], "namespaces", ns.Name, parts[2]).
		Param("fieldManager", "tenant").SetHeader("Content-Type", contentType).Body([]byte(body)).DoRaw(t.Context())
}

func tenantWantModestServer(t *testing.T) {
	t.Helper()
	_, peak, _ := strings.Cut(clustertest.ReadFile(t, fmt.Sprintf("/proc/%d/status", shared.Server.PID())), "VmHWM:")
	var kib int
	_, err := fmt.Sscan(peak, &kib)
	clustertest.Must(t, err)
	if t.Logf("the server's peak memory is %d MiB", kib>>10); kib>>10 > 400 {
		t.Error("that is too near a cap of 512 MiB")
	}
}

func TestOversizedRequestsAreRefusedBrieflyAndTakeLittleMemory(t *testing.T) {
	// The peak of memory is to be this test's own.
	clustertest.Must(t, shared.Server.Restart(t.Context()))
	ns := newNamespace(t)
	const container, web = `[{"name":"app","image":"app"}]`, tenantConfigs + "/web"
	const apply, merge, strategic, patch = string(types.ApplyYAMLPatchType), string(types.MergePatchType), string(types.StrategicMergePatchType), string(types.JSONPatchType)
	ns.Apply(tenantConfig("web", container, tenantList(`{"type":"Manual"}`, 1500)))
	empties := tenantList("{}", 900_000)
	huge := tenantConfig("web", empties, "[]")
	conditions := `{"status":{"conditions":` + empties + `}}`

	var requests sync.WaitGroup
	for _, test := range []struct{ method, path, contentType, body, want string }{
		{"POST", tenantConfigs, tenantJSON, huge, "spec.template.spec.containers: Forbidden: must have at most 2000 items"},
		{"POST", "apps.openshift.io/v1/deploymentconfigs", "application/yaml", "# YAML\n" + huge, "send JSON"},
		{"PUT", web, tenantJSON, huge, "at most 2000 items"},
		{"PUT", web + "/scale", tenantJSON, huge, "at most 2000 items"},
		{"POST", web + "/rollback", tenantJSON, huge, "at most 2000 items"},
		{"DELETE", web, tenantJSON, huge, "at most 2000 items"},
		{"PATCH", web, apply, huge, "at most 2000 items"},
		{"PATCH", web, strategic, huge, "at most 2000 items"},
		{"PATCH", web + "/status", merge, conditions, "status.conditions"},
		{"PATCH", web, apply, "x: &x " + tenantList("{}", 500) + "\nspec: {template: {spec: {containers: " + tenantList("{env: *x}", 90) + "}}}", "20000 values"},
		{"PATCH", web, patch, tenantList(`{"op":"copy","from":"/spec/triggers","path":"/spec/triggers/-"}`, 20), `"code":422`},
		{"PATCH", web, patch, tenantList(`{"op":"add","path":"/spec/triggers/-","value":{"type":"Manual"}}`, 501), "spec.triggers: Forbidden: must have at most 2000 items"},
		{"PATCH", web, merge, `{"spec":{"replicas":"` + strings.Repeat("3", 1<<20) + `"}}`, "spec.replicas"},
		{"PATCH", web, merge, `{"metadata":{"finalizers":` + tenantList(`"no good #"`, 2000) + `}}`, "more errors"},
		{"POST", tenantGroups, tenantJSON, `{"apiVersion":"scalebridge.dev/v1","kind":"ScaleGroup","metadata":{"name":"a"},"spec":{"members":` + empties + `}}`, "spec.members"},
		{"POST", tenantConfigs, tenantJSON, tenantConfig("a", container, tenantList("{}", 5000)), "spec.triggers: Forbidden"},
		{"POST", tenantConfigs, tenantJSON, tenantConfig("a", container, tenantList("{}", 2000)), "more errors"},
		{"POST", tenantConfigs, tenantJSON, tenantConfig("a", tenantList("{}", 500), "[]"), "more errors"},
	} {
		for range 3 {
			requests.Go(func() {
				answer, err := tenantSend(t, ns, test.method, test.path, test.contentType, test.body)
				if err == nil || len(answer) > 32<<10 || !strings.Contains(string(answer), test.want) {
					t.Errorf("%s %s as %s: want a short refusal with %q, got %d bytes: %.400s", test.method, test.path, test.contentType, test.want, len(answer), answer)
				}
			})
		}
	}
	requests.Wait()
	tenantWantModestServer(t)
}

func TestAnObjectStoredAboveALimitWorksButCannotGrow(t *testing.T) {
	t.Parallel()
	web := newRolloutSubject(t)
	// The server's own user is not limited, as nobody was in the first release.
	unlimited, err := shared.User(user.APIServerUser, user.SystemPrivilegedGroup)
	clustertest.Must(t, err)
	_, err = tenantSend(t, web.As(unlimited), "POST", tenantConfigs, tenantJSON,
		tenantConfig("web", `[{"name":"app","image":"app"}]`, tenantList(`{"type":"ConfigChange"}`, 2500)))
	clustertest.Must(t, err)

	web.scale(1)
	web.WaitForReadyPods("app=web", 1)
	web.Kubectl("label", "dc/web", "a=b")
	clustertest.Eventually(t, func() error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			config := web.config()
			config.Spec.MinReadySeconds = 1
			_, err := web.configs().Update(t.Context(), config, metav1.UpdateOptions{})
			return err
		})
	})
	_, err = web.configs().Patch(t.Context(), "web", types.JSONPatchType, []byte(`[{"op":"add","path":"/spec/triggers/-","value":{"type":"Manual"}}]`), metav1.PatchOptions{})
	basicsWantRefusal(t, "one more trigger", err, "spec.triggers")
	web.Kubectl("delete", "dc/web", "--cascade=foreground")
}

func TestAStoredExpressionCannotTakeTheMemoryEvenAfterARestart(t *testing.T) {
	ns := newNamespace(t)
	ns.Apply(groupWorkload("apps/v1", "Deployment", "web", "0"))
	ns.Kubectl("annotate", "deployment/web", "s=a")
	ns.Apply(`{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: web}, spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web},
  mapping: {statusReplicas: "self.metadata.annotations.s.replace('a', self.metadata.annotations.s).size()"}}}`)
	ns.Kubectl("annotate", "--overwrite", "deployment/web", "s="+strings.Repeat("a", 25_000))
	stopped := func() error {
		if answer, _ := tenantSend(t, ns, "GET", "scalebridge.dev/v1/scaletargets/web/scale", tenantJSON, ""); !strings.Contains(string(answer), "cost limit exceeded") {
			return fmt.Errorf("the Scale is %s", answer)
		}
		return nil
	}
	clustertest.Eventually(t, stopped)
	clustertest.Must(t, shared.Server.Restart(t.Context()))
	clustertest.Eventually(t, stopped)
	tenantWantModestServer(t)
}

func TestAWebhookThatHangsInOneNamespaceStopsNoOther(t *testing.T) {
	t.Parallel()
	stuck, other := newNamespace(t), newNamespace(t)
	hanging := map[string]*atomic.Int32{"replicationcontrollers": {}, "scaletargets": {}, "scalegroups": {}}
	var givenUp atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		asked := review.Request
		if !*asked.DryRun && (asked.SubResource == "status" || asked.Resource.Group == "") {
			hanging[asked.Resource.Resource].Add(1)
			select {
			case <-t.Context().Done():
			case <-r.Context().Done():
				givenUp.Add(1)
			}
		}
		review.Response = &admissionv1.AdmissionResponse{UID: asked.UID, Allowed: asked.Name != "probe"}
		w.Header().Set("Content-Type", tenantJSON)
		_ = json.NewEncoder(w).Encode(review)
	}))
	pair, err := shared.CA.Issue("webhook")
	clustertest.Must(t, err)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	clustertest.Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	stuck.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: hangs.example.com
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 30
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules:
  - {apiGroups: ["", scalebridge.dev], apiVersions: [v1], resources: [replicationcontrollers, scaletargets], operations: [CREATE]}
  - {apiGroups: [scalebridge.dev], apiVersions: [v1], resources: [scaletargets/status, scalegroups/status], operations: [UPDATE]}`,
		stuck.Name, server.URL, base64.StdEncoding.EncodeToString(shared.CA.PEM)))
	named := func(manifest, name string) string { return strings.ReplaceAll(manifest, "NAME", name) }
	const target = contractTarget + `{targetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}}}`
	for _, probe := range []string{target, `{apiVersion: v1, kind: ReplicationController, metadata: {name: NAME}, spec: {` + contractPods + `}}`} {
		clustertest.Eventually(t, func() error {
			if result := stuck.TryKubectl("---\n"+named(probe, "probe"), "create", "--dry-run=server", "-f", "-"); !strings.Contains(result.Stderr, "hangs.example.com") {
				return fmt.Errorf("the webhook is not called yet: %s", result)
			}
			return nil
		})
	}

	populate := func(ns *clustertest.Namespace, name string) {
		ns.Apply(named(`{apiVersion: apps.scalebridge.dev`+contractConfig, name+"-config"))
		ns.Apply(named(target, name))
		ns.Apply(groupManifest(name, "replicas: 1", groupMember(name)))
	}
	other.Apply(groupWorkload("apps/v1", "Deployment", "web", "0"))
	for i := range 12 {
		populate(stuck, fmt.Sprint("web", i))
	}
	clustertest.Eventually(t, func() error {
		for resource, calls := range hanging {
			// A ScaleTarget's status goes to the storage directly, where no webhook can hold it up.
			if resource != "scaletargets" && calls.Load() < 4 {
				return fmt.Errorf("only %d writes of %s hang", calls.Load(), resource)
			}
		}
		return nil
	})

	populate(other, "web")
	other.WaitForReadyPods("app=web-config", 2)
	other.WaitForReadyPods("app=web", 1)
	other.Kubectl("wait", "scaletarget/web", "--for=condition=Ready", "--timeout=2m")
	if n := givenUp.Load(); n > 0 {
		t.Errorf("the other namespace was served only after %d calls of the webhook had timed out", n)
	}
}

func TestUploadsThatStallDoNotTurnTheWebhookOff(t *testing.T) {
	twin, labelled := newNamespace(t), newNamespace(t)
	labelled.Label("scalebridge.dev/keep-count", "enabled")
	apply := func(ns *clustertest.Namespace, replicas string, flags ...string) string {
		large := strings.Replace(groupWorkload("apps/v1", "Deployment", "web", replicas), "{name: web}", "{name: web, annotations: {note: "+strings.Repeat("a", 100<<10)+"}}", 1)
		result := ns.TryKubectl(large, append([]string{"apply", "--server-side", "--force-conflicts", "-f", "-", "-o=jsonpath={.spec.replicas}"}, flags...)...)
		if result.ExitCode != 0 {
			t.Fatal(result)
		}
		return result.Stdout
	}
	for _, ns := range []*clustertest.Namespace{twin, labelled} {
		apply(ns, "7")
		ns.Apply("apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\nspec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")
	}
	isKept := func() error {
		if stored := apply(labelled, "2", "--dry-run=server"); stored != "7" {
			return fmt.Errorf("an apply would take the count from 7 to %s", stored)
		}
		return nil
	}
	clustertest.Eventually(t, isKept)

	direct, err := shared.Server.Direct(t.Context())
	clustertest.Must(t, err)
	stranger, err := rest.HTTPClientFor(rest.AnonymousClientConfig(direct.Config))
	clustertest.Must(t, err)
	// They are more than the seats of a user without credentials, and each starts again when it is cut off.
	const uploads = 80
	var stalled atomic.Int32
	var uploaders sync.WaitGroup
	uploading, stop := context.WithCancel(t.Context())
	defer uploaders.Wait()
	defer stop()
	for i := range uploads {
		url := direct.Config.Host + []string{"/webhooks/keep-count", "/healthz"}[i%2]
		uploaders.Go(func() {
			wait.UntilWithContext(uploading, func(ctx context.Context) {
				body, sender := io.Pipe()
				defer sender.Close()
				defer context.AfterFunc(ctx, func() { sender.Close() })()
				go func() {
					if _, err := sender.Write(make([]byte, 100<<10)); err == nil {
						stalled.Add(1)
					}
				}()
				if request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body); err == nil {
					if response, err := stranger.Do(request); err == nil {
						response.Body.Close()
					}
				}
			}, 100*time.Millisecond)
		})
	}
	awaitStalled := func(want int32) {
		clustertest.Eventually(t, func() error {
			if got := stalled.Load(); got < want {
				return fmt.Errorf("%d uploads have stalled, want %d", got, want)
			}
			return nil
		})
	}
	awaitStalled(uploads)
	clustertest.Consistently(t, 3*time.Second, isKept)
	awaitStalled(2 * uploads)
	if stored := apply(twin, "2"); stored != "2" {
		t.Errorf("without the label an apply of 2 stored %s", stored)
	}
}
