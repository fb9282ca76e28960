package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

const servesAnother = "--set=servedCluster.kubeconfigSecret=karmada"

func TestEveryRightAndRegistrationGoesToTheServedCluster(t *testing.T) {
	t.Parallel()
	byName := func(manifest string) map[string]*unstructured.Unstructured {
		objects, err := cluster.Decode(manifest)
		clustertest.Must(t, err)
		named := map[string]*unstructured.Unstructured{}
		for _, obj := range objects {
			named[obj.GetKind()+" "+obj.GetName()] = obj
		}
		return named
	}
	runsThePod := []string{"ConfigMap", "Deployment", "NetworkPolicy", "PersistentVolumeClaim", "PodDisruptionBudget", "PrometheusRule", "ResourceQuota", "Service"}
	for _, variant := range [][]string{
		{"--set=knative.enabled=true,networkPolicy.enabled=true,monitoring.prometheusRule=true,monitoring.dashboard=true"},
		{"--set=api.enabled=false"},
		{externalEtcd, `--set=deploymentConfigs.enabled=false,webhook.enabled=false,targets.widgets\.example\.com=Patch`},
	} {
		hosting := byName(render(t, append(variant, servesAnother)...))
		for name, obj := range hosting {
			if !slices.Contains(runsThePod, obj.GetKind()) || obj.GetNamespace() != cluster.ServerNamespace {
				t.Errorf("%v: the hosting cluster gets the %s", variant, name)
			}
		}
		objects, _, _ := unstructured.NestedString(hosting["ConfigMap scalebridge-served"].Object, "data", "objects")
		served := byName(objects)
		if name, _, _ := unstructured.NestedString(served["Service scalebridge"].Object, "spec", "externalName"); name != "scalebridge.scalebridge-system.svc.cluster.local" {
			t.Errorf("%v: the served cluster looks for the server at %q", variant, name)
		}
		delete(served, "Service scalebridge")
		delete(served, "Secret scalebridge-token")
		want := byName(render(t, variant...))
		for name := range hosting {
			delete(want, name)
		}
		if diff := cmp.Diff(want, served); diff != "" {
			t.Errorf("%v: the served cluster's objects (-of a plain install +got):\n%s", variant, diff)
		}
	}
}

// startPodlessCluster starts a control plane like Karmada's: no controller acts on a workload, and there are no metrics.
func startPodlessCluster(t *testing.T) *cluster.Cluster {
	t.Helper()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true, NoMetrics: true, NoControllerManager: true, Controllers: []string{"serviceaccount-token-controller"}})
	c.ControllerManager.Args = append(c.ControllerManager.Args,
		"--service-account-private-key-file="+filepath.Join(c.Dir, "host.key"), "--root-ca-file="+filepath.Join(c.Dir, "host-ca.crt"))
	clustertest.Must(t, c.ControllerManager.Start(t.Context()))
	return c
}

func TestThePrintedStepsServeAnotherCluster(t *testing.T) {
	t.Parallel()
	hosting := clustertest.Start(t, cluster.Options{NoScalebridge: true, NoMetrics: true, NoControllerManager: true})
	served := startPodlessCluster(t)
	plugin, err := tools.Build(t.Context(), "./cmd/kubectl-scalebridge")
	clustertest.Must(t, err)
	port, err := cluster.FreePort()
	clustertest.Must(t, err)

	// Whoever installs it has no right outside one namespace of the hosting cluster.
	clustertest.Must(t, hosting.EnsureNamespace(t.Context(), cluster.ServerNamespace))
	here, there := clustertest.In(t, hosting, cluster.ServerNamespace), clustertest.In(t, served, cluster.ServerNamespace)
	here.Kubectl("create", "rolebinding", "installer", "--clusterrole=cluster-admin", "--user=installer")
	installer, err := hosting.User("installer")
	clustertest.Must(t, err)
	helm := func(user *cluster.Client, verb string, args ...string) clustertest.Result {
		args = append([]string{verb, "scalebridge", clustertest.Path(t, "artifacts/chart"), "--namespace", here.Name}, args...)
		return here.As(user).Run("", clustertest.Tool(t, "helm"), args...)
	}
	installed := helm(installer, "install", servesAnother, fmt.Sprintf("--set=deploymentConfigs.enabled=false,servedCluster.externalName=localhost,port=%d,servicePort=%[1]d", port))
	_, notes, _ := strings.Cut(installed.Stdout, "NOTES:")
	steps := slices.DeleteFunc(strings.Split(notes, "\n\n"), func(paragraph string) bool { return !strings.HasPrefix(paragraph, "  ") })
	if len(steps) != 4 {
		t.Fatalf("want four steps, but got %s", installed)
	}
	register, makeKubeconfig, wait, withdraw := steps[0], steps[1], steps[2], steps[3]
	path := strings.Join([]string{filepath.Dir(hosting.Kubectl(t.Context()).Path), filepath.Dir(plugin), os.Getenv("PATH")}, ":")
	try := func(step, servedKubeconfig string) clustertest.Result {
		return here.As(installer).Run("", "env", "--chdir="+t.TempDir(), "PATH="+path, "SERVED="+servedKubeconfig, "SERVED_URL="+served.Config.Host, "sh", "-c", step)
	}
	follow := func(step string) {
		t.Helper()
		if result := try(step, served.Kubeconfig); result.ExitCode != 0 {
			t.Fatal(result)
		}
	}
	if result := try(register, ""); result.ExitCode == 0 || strings.Contains(result.Stderr, "Forbidden") {
		t.Errorf("without SERVED, the step must stop before it reaches the hosting cluster: %s", result)
	}
	follow(register)
	follow(makeKubeconfig)
	clustertest.Must(t, served.ServeFrom(t.Context(), hosting.Client))
	follow(wait)

	t.Log("the server keeps its state in the served cluster")
	clustertest.Eventually(t, func() error {
		_, err := there.Get("coordination.k8s.io/v1", "Lease", "scalebridge")
		return err
	})
	there.Kubectl("get", "secret/scalebridge-tls", "configmap/scalebridge-store")

	t.Log("the served cluster says who may do what, also past its aggregator")
	shop := clustertest.NewNamespace(t, served)
	stranger, err := served.ServiceAccount(t.Context(), shop.Name, "stranger")
	clustertest.Must(t, err)
	direct, err := served.Server.Direct(t.Context())
	clustertest.Must(t, err)
	for token, refusal := range map[string]func(error) bool{stranger.Config.BearerToken: apierrors.IsForbidden, hosting.Config.BearerToken: apierrors.IsUnauthorized} {
		config := *direct.Config
		config.CertData, config.KeyData, config.BearerToken = nil, nil, token
		client, err := served.NewClient("", &config)
		clustertest.Must(t, err)
		if _, err := client.Scalebridge.ScalebridgeV1().ScaleGroups(shop.Name).List(t.Context(), metav1.ListOptions{}); !refusal(err) {
			t.Errorf("a token without the right got %v", err)
		}
	}

	t.Log("a mirror works without pods, also after the steps are repeated")
	follow(register)
	shop.Label("scalebridge.dev/keep-count", "enabled")
	shop.Apply(shopWorkload("Deployment", "web", "{app: web}", 3, "") + "---" + shopWorkload("Deployment", "total", "{app: total}", 1, "") + `---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: sum}
spec:
  policy: Observe
  members: [{name: web, targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}]
  mirrorTo: {apiVersion: apps/v1, kind: Deployment, name: total}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 9}`)
	shop.Kubectl("wait", "deployment/total", "--for=jsonpath={.spec.replicas}=3", "--timeout=100s")

	t.Log("the served cluster reaches the webhooks")
	clustertest.Eventually(t, func() error {
		result := shop.TryKubectl(shopWorkload("Deployment", "web", "{app: web}", 1, ""), "apply", "--dry-run=server", "--output=jsonpath={.spec.replicas}", "--filename=-")
		if result.Stdout != "3" {
			return fmt.Errorf("an apply would not keep the count: %s", result)
		}
		return nil
	})

	t.Log("a release cannot change the cluster that it serves")
	if result := helm(hosting.Client, "upgrade", "--reset-values"); result.ExitCode == 0 || !strings.Contains(result.Stderr, "this release serves another cluster") {
		t.Errorf("want a refusal: %s", result)
	}
	here.Kubectl("create", "serviceaccount", "scalebridge")
	if result := helm(installer, "upgrade", "--reuse-values"); result.ExitCode == 0 || !strings.Contains(result.Stderr, "would lose its API") {
		t.Errorf("with the account of a plain install, want a refusal: %s", result)
	}

	follow(withdraw)
	if left := there.Kubectl("get", "apiservices,mutatingwebhookconfigurations,clusterroles,clusterrolebindings", "--selector=app.kubernetes.io/name=scalebridge", "--output=name"); left != "" {
		t.Errorf("left in the served cluster:\n%s", left)
	}
	if phase := there.Kubectl("get", "namespace", there.Name, "--output=jsonpath={.status.phase}"); phase != "Active" {
		t.Errorf("the namespace, which others may share, is %s", phase)
	}
}
