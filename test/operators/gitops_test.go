package operators

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/tools"
	"scalebridge.dev/scalebridge/test/delivery"
)

// These install Scalebridge and take it away again, so each test starts them in a cluster of its own.
func init() {
	known["argo-cd"] = operator{Operator: tools.ArgoCD, programs: []string{"helm3", "redis-server"}}
	known["flux"] = operator{Operator: tools.Flux}
}

// A gitOps is a tool that has Scalebridge's chart in its care.
type gitOps interface {
	// install delivers a chart with values, or the chart's removal if it has no template.
	install(t *testing.T, chart, values string)
	// drift fails unless the tool finds the install as it should be.
	drift(t *testing.T) error
}

func TestUnderArgoCD(t *testing.T) {
	need(t, "argo-cd")
	c := clusterForGitOps(t)
	argo := startArgoCD(t, c)
	life := installAndUpgrade(t, c, argo)
	t.Run("what it shows", func(t *testing.T) { testWhatArgoCDShows(t, argo) })
	t.Run("server-side, with ignoreDifferences", func(t *testing.T) {
		// Argo CD reads the cluster's schemas anew when a CRD changes, but not when an APIService comes. This is the manual's remedy.
		clustertest.In(t, c, "argocd").Kubectl("annotate", "crd/applications.argoproj.io", "scalebridge.dev/installed=true")
		delivery.Run(t, c, delivery.Options{Tool: argo.tool(t, argoSettings{ignoreDifferences: ignoreCounts, syncOptions: "ServerSideApply=true"})})
	})
	life.upDownAndRemoved(t, func(t *testing.T) delivery.Options { return delivery.Options{Tool: argo.tool(t, argoSettings{})} })
}

func TestUnderFlux(t *testing.T) {
	need(t, "flux")
	c := clusterForGitOps(t)
	bin, _, err := tools.Flux.Install(t.Context())
	clustertest.Must(t, err)
	f := &flux{cluster: c, program: filepath.Join(bin, "flux")}
	life := installAndUpgrade(t, c, f)
	t.Run("a webhook that is not called", func(t *testing.T) { testAnUncalledWebhookShows(t, c, f) })
	life.upDownAndRemoved(t, func(t *testing.T) delivery.Options {
		return delivery.Options{Repeats: true, Tool: func(ns *clustertest.Namespace, manifests, last string) {
			changes := f.pass(t, ns.Name, manifests, last)
			// Once it has applied a count that is kept, that count is no drift.
			if kept := regexp.MustCompile(`(?m)^Deployment/.*/deployment-(reset|blind-lower|removed|hpa-comes) configured`); manifests == last && c.Server.Running() && isLabelled(t, ns) && kept.MatchString(changes) {
				t.Errorf("a second pass found %q", kept.FindAllString(changes, -1))
			}
		}}
	})
}

// testAnUncalledWebhookShows runs here because it has to break the cluster's webhook, which Flux then mends.
func testAnUncalledWebhookShows(t *testing.T, c *cluster.Cluster, f *flux) {
	ns := clustertest.NewNamespace(t, c)
	ns.Label("scalebridge.dev/keep-count", "enabled")
	ns.Kubectl("create", "deployment", "web", "--image=web:1")
	ns.Kubectl("autoscale", "deployment/web", "--max=3")
	direct, err := c.Server.Direct(t.Context())
	clustertest.Must(t, err)
	shows := func(value string) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			served, err := direct.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
			if err == nil && !strings.Contains(string(served), "\nscalebridge_keep_count_webhook_uncalled "+value+"\n") {
				return fmt.Errorf("scalebridge_keep_count_webhook_uncalled is not %s", value)
			}
			return err
		})
	}
	ns.Kubectl("patch", "mutatingwebhookconfiguration/scalebridge", "-p", `{"webhooks": [{"name": "keep-count.scalebridge.dev", "namespaceSelector": {"matchLabels": {"no": "such"}}}]}`)
	shows("1")
	f.pass(t, "scalebridge", f.installed, f.installed)
	shows("0")
}

func isLabelled(t *testing.T, ns *clustertest.Namespace) bool {
	t.Helper()
	namespace, err := ns.Client.Kube.CoreV1().Namespaces().Get(t.Context(), ns.Name, metav1.GetOptions{})
	clustertest.Must(t, err)
	return namespace.Labels["scalebridge.dev/keep-count"] != ""
}

// flux is the engine of Flux's kustomize-controller. It gets the chart as helm template renders it.
type flux struct {
	cluster            *cluster.Cluster
	program, installed string
}

// pass returns what became of each object.
func (f *flux) pass(t *testing.T, name, manifests, last string) string {
	t.Helper()
	files := []string{filepath.Join(t.TempDir(), "next.yaml"), filepath.Join(t.TempDir(), "last.yaml")}
	for i, content := range []string{manifests, last} {
		clustertest.Must(t, os.WriteFile(files[i], []byte(content), 0o600))
	}
	result := clustertest.In(t, f.cluster, "default").Run("", f.program, name, files[0], files[1])
	if result.ExitCode != 0 {
		t.Fatal(result)
	}
	return result.Stdout
}

func (f *flux) install(t *testing.T, chart, values string) {
	t.Helper()
	rendered := clustertest.In(t, f.cluster, "default").Run("---\n"+values, clustertest.Tool(t, "helm"), "template", "scalebridge", chart, "-n", cluster.ServerNamespace, "-f", "-")
	if rendered.ExitCode != 0 {
		t.Fatal(rendered)
	}
	clustertest.Must(t, f.cluster.EnsureNamespace(t.Context(), cluster.ServerNamespace))
	f.pass(t, "scalebridge", rendered.Stdout, f.installed)
	f.installed = rendered.Stdout
}

func (f *flux) drift(t *testing.T) error {
	t.Helper()
	if changed := regexp.MustCompile(`(?m)^.* (configured|created)$`).FindAllString(f.pass(t, "scalebridge", f.installed, f.installed), -1); len(changed) > 0 {
		return fmt.Errorf("a pass found %q", changed)
	}
	return nil
}

func clusterForGitOps(t *testing.T) *cluster.Cluster {
	t.Helper()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true, NoControllerManager: true})
	delivery.InstallKinds(t, c)
	clustertest.Must(t, c.ControllerManager.Start(t.Context()))
	return c
}

// An installation is the chart under a tool.
type installation struct {
	cluster *cluster.Cluster
	tool    gitOps
	chart   string
}

// installAndUpgrade delivers the chart twice. All that is changed of it is the Service, which leads to loopback.
func installAndUpgrade(t *testing.T, c *cluster.Cluster, tool gitOps) installation {
	t.Helper()
	in := installation{c, tool, filepath.Join(t.TempDir(), "chart")}
	clustertest.Must(t, os.CopyFS(in.chart, os.DirFS(clustertest.Path(t, "artifacts/chart"))))
	clustertest.Must(t, os.WriteFile(filepath.Join(in.chart, "templates", "service.yaml"),
		[]byte("apiVersion: v1\nkind: Service\nmetadata: {name: scalebridge, namespace: "+cluster.ServerNamespace+"}\nspec: {type: ExternalName, externalName: localhost}\n"), 0o600))
	port, err := cluster.FreePort()
	clustertest.Must(t, err)
	home := clustertest.In(t, c, cluster.ServerNamespace)
	bundles := func() string {
		return home.Kubectl("get", "mutatingwebhookconfiguration/scalebridge", "apiservice/v1.scalebridge.dev", "-o=jsonpath={..caBundle}")
	}

	var before string
	for _, values := range []string{"", "countSetters: [kubectl-edit, console], targets: {widgets.example.com: Scale}"} {
		tool.install(t, in.chart, fmt.Sprintf("{servicePort: %d, %s}", port, values))
		if before != "" {
			if after := bundles(); after != before {
				t.Errorf("the upgrade took the CA bundles from %q to %q", before, after)
			}
			clustertest.Must(t, c.Server.Terminate(t.Context()))
		}
		// The server runs in place of the pod that the tool has asked for.
		clustertest.Must(t, c.Install(t.Context(), cluster.Installation{
			Manifest: home.Kubectl("get", "deployment/scalebridge", "-o=json"), Flags: []string{fmt.Sprint("--secure-port=", port)}, NoStart: true,
		}))
		c.Server.Port = port
		clustertest.Must(t, c.Server.Start(t.Context()))
		clustertest.Eventually(t, func() error { return tool.drift(t) })
		before = bundles()
	}
	if got := c.Server.Flag("--count-setters"); got != "kubectl-edit,console" {
		t.Errorf("after the upgrade the setters are %q", got)
	}
	return in
}

func (in installation) upDownAndRemoved(t *testing.T, optionsFor func(*testing.T) delivery.Options) {
	c := in.cluster
	withoutServer := func(t *testing.T) {
		options := optionsFor(t)
		options.NoServer = true
		delivery.Run(t, c, options)
	}
	t.Run("up, and then down", func(t *testing.T) {
		table := delivery.Run(t, c, optionsFor(t))
		// By now the server has added a webhook for the custom kinds, to an object that the tool owns.
		clustertest.Consistently(t, 2*time.Second, func() error { return in.tool.drift(t) })
		// Argo CD refuses a whole sync that has to prune something of an API that is down.
		table.PruneWhatNeedsTheAPI()
		c.Server.Kill()
		table.ReleaseWithoutServer()

		served, err := c.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		clustertest.Must(t, err)
		if !strings.Contains(string(served), `apiserver_admission_webhook_fail_open_count{name="keep-count.scalebridge.dev"`) {
			t.Error("kube-apiserver lacks the series on which the alert ScalebridgeCountsNotKept fires")
		}
	})
	c.Server.Kill()
	t.Run("down", withoutServer)

	clustertest.Must(t, os.RemoveAll(filepath.Join(in.chart, "templates")))
	in.tool.install(t, in.chart, "{replicas: 1}")
	clustertest.Eventually(t, func() error { return isRemoved(t.Context(), c) })
	t.Run("removed", withoutServer)
}

func isRemoved(ctx context.Context, c *cluster.Cluster) error {
	_, hookErr := c.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, "scalebridge", metav1.GetOptions{})
	_, apiErr := c.Dynamic.Resource(cluster.APIServices).Get(ctx, "v1.scalebridge.dev", metav1.GetOptions{})
	if !apierrors.IsNotFound(hookErr) || !apierrors.IsNotFound(apiErr) {
		return fmt.Errorf("the webhooks or the API are still there: %w, %w", hookErr, apiErr)
	}
	return nil
}
