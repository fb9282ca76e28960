package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
	"scalebridge.dev/scalebridge/test/delivery"
)

func mustSucceed(t *testing.T, result clustertest.Result) {
	t.Helper()
	if result.ExitCode != 0 {
		t.Fatal(result)
	}
}

// Each tool has one kind here. make test-operators gives it all of them.
func TestACountSurvivesEveryDelivery(t *testing.T) {
	t.Parallel()
	kinds := map[string]string{"client-side": "Pool", "server-side": "StatefulSet"}
	for name, flags := range map[string][]string{"client-side": nil, "server-side": {"--server-side", "--force-conflicts", "--field-manager=next-years-tool"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			delivery.Run(t, shared, delivery.Options{Kind: kinds[name], Tool: func(ns *clustertest.Namespace, manifests, last string) {
				mustSucceed(t, ns.TryKubectl(manifests, append([]string{"apply", "--validate=false", "-f", "-"}, flags...)...))
				identity := func(manifest string) string { return manifest[:strings.Index(manifest+"spec:", "spec:")] }
				stale := slices.DeleteFunc(strings.Split(last, "---\n"), func(old string) bool { return strings.Contains(manifests, identity(old)) })
				if len(stale) > 0 {
					mustSucceed(t, ns.TryKubectl(strings.Join(stale, "---\n"), "delete", "--wait=false", "-f", "-"))
				}
			}})
		})
	}
	for name, flags := range map[string][]string{"helm3": nil, "helm": {"--force-conflicts"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			helm := func(ns *clustertest.Namespace, args ...string) {
				mustSucceed(t, ns.Run("", clustertest.Tool(t, name), slices.Concat(args, flags, []string{"-n", ns.Name})...))
			}
			delivery.Run(t, shared, delivery.Options{Tool: func(ns *clustertest.Namespace, manifests, _ string) {
				helm(ns, "upgrade", "--install", "--disable-openapi-validation", "web", chartOf(t, manifests))
			}}).Rollback(func(ns *clustertest.Namespace) { helm(ns, "rollback", "web", "1") })
		})
	}
}

func chartOf(t *testing.T, manifests string) string {
	t.Helper()
	chart := t.TempDir()
	clustertest.Must(t, os.Mkdir(filepath.Join(chart, "templates"), 0o750))
	clustertest.Must(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: web, version: 1.0.0}"), 0o600))
	clustertest.Must(t, os.WriteFile(filepath.Join(chart, "templates", "web.yaml"), []byte("---\n# A comment keeps flow style from being taken for JSON.\n"+manifests), 0o600))
	return chart
}

// newHeldApp has an HPA that has metrics, and leaves any count from 2 to 9 alone for some minutes.
func newHeldApp(t *testing.T, label string, count int) *guardApp {
	t.Helper()
	a := newGuardApp(t, newNamespace(t), guardDeployment)
	if label != "" {
		a.Label("scalebridge.dev/keep-count", label)
	}
	a.deliver(forcers["server-side"], keptDeployment(fmt.Sprintf("replicas: %d,", count), "web:1"))
	return a.autoscale(guardHPA{
		minReplicas: 2, maxReplicas: 9, behavior: "{scaleUp: {selectPolicy: Disabled}, scaleDown: {selectPolicy: Disabled}}",
		metrics: []string{`{type: External, external: {metric: {name: demand}, target: {type: AverageValue, averageValue: "1"}}}`},
	}, metrics.Load{External: map[string]float64{"demand": 1}})
}

// put writes the whole Deployment with a count, and names no field manager but in its User-Agent.
func (a *guardApp) put(agent string, count int32) (stored *appsv1.Deployment) {
	a.t.Helper()
	config := rest.CopyConfig(a.Client.Config)
	config.UserAgent, config.WarningHandler = agent+"/v1", rest.NoWarnings{}
	client, err := a.Cluster.NewClient(a.Client.UserName, config)
	clustertest.Must(a.t, err)
	deployments := client.Kube.AppsV1().Deployments(a.Name)
	clustertest.Must(a.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if stored, err = deployments.Get(a.t.Context(), "web", metav1.GetOptions{}); err == nil {
			stored.Spec.Replicas = &count
			stored, err = deployments.Update(a.t.Context(), stored, metav1.UpdateOptions{})
		}
		return err
	}))
	return stored
}

func TestEveryWriterIsKeptButAPerson(t *testing.T) {
	t.Parallel()
	for label, want := range map[string][]string{"": {"6", "3", "4", "3", "4", "3", "5", "7", "0", "2"}, "enabled": {"6", "5", "7", "0", "2"}} {
		t.Run("label "+label, func(t *testing.T) {
			t.Parallel()
			a := newHeldApp(t, label, 6)
			counts := a.watchCounts(guardDeployment.GroupVersionResource, countAt("spec", "replicas"))
			for i, tool := range []string{"kapp", "fleetagent", "HashiCorp", "pulumi-resource-kubernetes", "manager"} {
				a.put(tool, int32(3+i%2))
			}
			if label != "" {
				a.toldOn("Deployment", "CountKept", "manager (admin) asked for 3 in .spec.replicas; it stays at 6")
				a.toldOn("HorizontalPodAutoscaler", "CountKept", "asked for 3")
				if first, again := a.put("manager", 3), a.put("manager", 3); first.Generation != again.Generation {
					t.Errorf("an operator that repeats itself took the generation from %d to %d", first.Generation, again.Generation)
				}
			}
			a.put("argocd-server", 5)
			a.put("Mozilla", 7)
			a.put("pykube-ng", 0)
			a.put("pykube-ng", 2)
			if got := counts(); !slices.Equal(got, want) {
				t.Errorf("a watch saw the counts %q, want %q", got, want)
			}
		})
	}
}

func (a *guardApp) keptWrites() string {
	a.t.Helper()
	direct, err := a.Cluster.Server.Direct(a.t.Context())
	clustertest.Must(a.t, err)
	served, err := direct.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(a.t.Context())
	clustertest.Must(a.t, err)
	return strings.Join(slices.DeleteFunc(strings.Split(string(served), "\n"), func(line string) bool {
		return !strings.HasPrefix(line, fmt.Sprintf("scalebridge_keep_count_writes_total{namespace=%q", a.Name))
	}), "\n")
}

func TestObserveChangesNothingAndSaysWhatWouldBeKept(t *testing.T) {
	t.Parallel()
	a := newHeldApp(t, "observe", 6)
	a.deliver(forcers["server-side"], keptDeployment("replicas: 3,", "web:1"))
	a.toldOn("Deployment", "CountWouldBeKept", "kustomize-controller asked for 3 in .spec.replicas; it would have stayed at 6")
	if got := a.Kubectl("get", "deployment/web", "-o=jsonpath={.spec.replicas}{.metadata.annotations.scalebridge\\.dev/kept-counts}"); got != "3" {
		t.Errorf("the count and its record are %s", got)
	}
	if got := a.keptWrites(); !strings.HasSuffix(got, `outcome="would_keep"} 1`) {
		t.Errorf("the series are %q", got)
	}
}

func TestNeitherADryRunNorAForgedReviewLeavesAnything(t *testing.T) {
	t.Parallel()
	a := newHeldApp(t, "enabled", 6)
	for _, flags := range [][]string{{"--server-side", "--force-conflicts"}, {"--server-side", "--force-conflicts", "--field-manager=argocd-controller"}} {
		mustSucceed(t, a.TryKubectl("---\n"+keptDeployment("replicas: 8,", "web:1"), append([]string{"diff", "-f", "-"}, flags...)...))
	}

	direct, err := a.Cluster.Server.Direct(t.Context())
	clustertest.Must(t, err)
	stranger, err := a.Cluster.NewClient("nobody", rest.AnonymousClientConfig(direct.Config))
	clustertest.Must(t, err)
	const object = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": %d}}`
	forged := fmt.Appendf(nil, `{"request": {"uid": "1", "operation": "UPDATE", "namespace": %q, "name": "web", "userInfo": {"username": %q}, "kind": {"group": "apps", "version": "v1", "kind": "Deployment"},
		"resource": {"group": "apps", "version": "v1", "resource": "deployments"}, "oldObject": `+object+`, "object": `+object+`}}`, a.Name, cluster.AdminUser, 6, 9)
	answer, err := stranger.Kube.Discovery().RESTClient().Post().AbsPath("/webhooks/keep-count").SetHeader("Content-Type", "application/json").Body(forged).DoRaw(t.Context())
	if err != nil || !strings.Contains(string(answer), "stays at 6") {
		t.Fatalf("the answer is %s, %v", answer, err)
	}

	a.Kubectl("delete", "hpa/web")
	clustertest.Consistently(t, 4*cluster.DefaultHPAPeriod, func() error {
		if got := a.Kubectl("get", "deployment/web", "-o=jsonpath={.spec.replicas}"); got != "6" {
			return fmt.Errorf("the count is %s", got)
		}
		return nil
	})
	if events, series := a.Kubectl("get", "events", "--field-selector=source=scalebridge", "-o=name"), a.keptWrites(); events+series != "" {
		t.Errorf("they left %q and %q", events, series)
	}
}

func TestACountThatIsGivenBackYieldsToAnUnforcedApply(t *testing.T) {
	t.Parallel()
	a := newHeldApp(t, "enabled", 2)
	a.Kubectl("scale", "deployment/web", "--replicas=3")
	a.deliver(forcers["server-side"], keptDeployment("replicas: 8,", "web:1"))
	a.Kubectl("delete", "hpa/web")
	a.toldOn("Deployment", "CountGivenBack", "from 3 to 8")
	a.deliver(deliverers["server-side"], keptDeployment("replicas: 5,", "web:1"))
	a.expectCountOwners("kustomize-controller")
}

// KEDA is stood in for by what it leaves: an HPA that its ScaledObject owns, and a count of 0.
func TestWhatKEDAPutToSleepOrPausedIsLeftAlone(t *testing.T) {
	t.Parallel()
	for label, want := range map[string]string{"": "3", "enabled": "0"} {
		t.Run("label "+label, func(t *testing.T) {
			t.Parallel()
			a := newHeldApp(t, label, 2)
			gadgetsReady.Lock()
			err := a.TryApply(targetCRD("keda.sh", "ScaledObject", "scaledobjects", pluginOpenVersion))
			gadgetsReady.Unlock()
			clustertest.Must(t, err)
			a.apply(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web}, spec: {scaleTargetRef: {name: web}}}`)
			a.Kubectl("patch", "hpa/web", "-p", fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "web", "controller": true, "uid": %q}]}}`,
				a.Kubectl("get", "scaledobjects.keda.sh/web", "-o=jsonpath={.metadata.uid}")))
			a.Kubectl("scale", "deployment/web", "--replicas=0")
			a.Kubectl("wait", "--timeout=2m", "hpa/web", "--for=condition=ScalingActive=False")

			a.deliver(forcers["server-side"], keptDeployment("replicas: 3,", "web:2"))
			a.Kubectl("delete", "hpa/web")
			clustertest.Consistently(t, 4*cluster.DefaultHPAPeriod, func() error {
				if got := a.Kubectl("get", "deployment/web", "-o=jsonpath={.spec.replicas}"); got != want {
					return fmt.Errorf("the count is %s, want %s", got, want)
				}
				return nil
			})
			a.Kubectl("delete", "scaledobjects.keda.sh/web")
			a.Kubectl("wait", "--timeout=2m", "deployment/web", "--for=jsonpath={.spec.replicas}=3")
		})
	}
}

func TestAnExplicit1UnderHelm3ComesWhenNoHPADoes(t *testing.T) {
	t.Parallel()
	a := newKeptApp(t, guardDeployment)
	for _, count := range []string{"replicas: 3,", "replicas: 1,"} {
		mustSucceed(t, a.Run("", clustertest.Tool(t, "helm3"), "upgrade", "--install", "web", chartOf(t, keptDeployment(count, "web:1")), "-n", a.Name))
	}
	a.toldOn("Deployment", "CountKept", "stays at 3 for 30s")
	a.toldOn("Deployment", "CountGivenBack", "from 3 to 1")
}

func TestADeploymentConfigsCountSurvivesItsRecreationAndComesBackWithoutItsHPA(t *testing.T) {
	t.Parallel()
	const config = `{apiVersion: apps.scalebridge.dev/v1, kind: DeploymentConfig, metadata: {name: web},
  spec: {replicas: 5, triggers: [], template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "web:1"}]}}}}`
	a := newKeptApp(t, guardConfig)
	a.deliver(forcers["server-side"], config)
	a.autoscale(guardHPA{minReplicas: 3, maxReplicas: 3, metrics: []string{`{type: External, external: {metric: {name: demand}, target: {type: AverageValue, averageValue: "1"}}}`}},
		metrics.Load{External: map[string]float64{"demand": 1}})
	a.Kubectl("wait", "--timeout=2m", "hpa/web", "--for=jsonpath={.status.currentReplicas}=3")
	a.Kubectl("delete", "deploymentconfigs.apps.scalebridge.dev/web")
	if got := a.deliver(kubectlApply("--server-side", "-o=jsonpath={.spec.replicas}"), config).Stdout; got != "3" {
		t.Errorf("it was created with %s", got)
	}
	a.Kubectl("delete", "hpa/web")
	a.toldOn("DeploymentConfig", "CountGivenBack", "from 3 to 5")
}

func TestAdviceMendsALabelAndAnExemptionThatMeanNothing(t *testing.T) {
	u := newPluginUser(t)
	told := func(kind string) {
		clustertest.Eventually(t, func() error {
			if u.Kubectl("get", "events", "--field-selector=reason=UnknownValue,involvedObject.kind="+kind, "-o=name") == "" {
				return fmt.Errorf("no Event is about the %s", kind)
			}
			return nil
		})
	}
	u.Label("scalebridge.dev/keep-count", "Enabled")
	u.deploy(1)
	told("Namespace")
	u.follows("web", u.finds("web", "UnknownValue", `"Enabled"`))
	u.Kubectl("annotate", "hpa/web", "scalebridge.dev/keep-count=false")
	told("HorizontalPodAutoscaler")
	u.follows("web", u.finds("web", "UnknownValue", "hpa/web", `"false"`))
	if got := u.Kubectl("get", "namespace/"+u.Name, "hpa/web", `-o=jsonpath={..labels.scalebridge\.dev/keep-count} {..annotations.scalebridge\.dev/keep-count}`); got != "enabled disabled" {
		t.Errorf("the label and the exemption are %q", got)
	}
}
