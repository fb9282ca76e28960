package operators

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"scalebridge.dev/scalebridge/internal/cli"
	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
	"scalebridge.dev/scalebridge/test/cluster/tools"
	"scalebridge.dev/scalebridge/test/delivery"
)

var applications = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}

// argoCD is its application controller and repository server, with a Git repository for each Application.
type argoCD struct {
	cluster *cluster.Cluster
	dir     string
}

func startArgoCD(t *testing.T, c *cluster.Cluster) *argoCD {
	t.Helper()
	bin, source, err := tools.ArgoCD.Install(t.Context())
	clustertest.Must(t, err)
	a := &argoCD{c, t.TempDir()}
	clustertest.Must(t, c.EnsureNamespace(t.Context(), "argocd"))
	home := clustertest.In(t, c, "argocd")
	for _, kind := range []string{"application", "appproject"} {
		home.Apply(clustertest.ReadFile(t, filepath.Join(source, "manifests", "crds", kind+"-crd.yaml")))
	}
	home.Apply(`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}},
  data: {resource.exclusions: '[{apiGroups: ["", events.k8s.io, coordination.k8s.io], kinds: [Event, Lease, Pod]}]'}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}, stringData: {server.secretkey: test}}
---
{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default},
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], clusterResourceWhitelist: [{group: "*", kind: "*"}]}}`)

	port := func() int {
		port, err := cluster.FreePort()
		clustertest.Must(t, err)
		return port
	}
	redis, repo, controller := port(), port(), port()
	clustertest.Must(t, c.Run(t.Context(), listens(redis), clustertest.Tool(t, "redis-server"), "--bind", "127.0.0.1", "--port", fmt.Sprint(redis), "--save", ""))
	start := func(command string, port int, args ...string) {
		// The link gives the log its name.
		link := filepath.Join(c.Dir, command)
		clustertest.Must(t, os.Symlink("/bin/sh", link))
		clustertest.Must(t, c.Run(t.Context(), listens(port), link, slices.Concat([]string{
			"-c", `exec env "$@"`, "sh", "KUBECONFIG=" + c.Kubeconfig, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false", "TMPDIR=" + a.dir,
			"ARGOCD_ASK_PASS_SOCK=" + filepath.Join(c.Dir, "ask-pass.sock"), "PATH=" + filepath.Dir(clustertest.Tool(t, "helm3")) + ":" + os.Getenv("PATH"),
			filepath.Join(bin, "argo-cd"), command, "--loglevel=warn", fmt.Sprint("--redis=127.0.0.1:", redis),
		}, args)...))
	}
	start("argocd-repo-server", repo, "--disable-tls", "--address=127.0.0.1", "--metrics-address=127.0.0.1", fmt.Sprint("--port=", repo), fmt.Sprint("--metrics-port=", port()))
	start("argocd-application-controller", controller, "--namespace=argocd", "--repo-server-plaintext", fmt.Sprint("--repo-server=127.0.0.1:", repo), fmt.Sprint("--metrics-port=", controller))
	t.Cleanup(c.Halt) // They write to dir.
	return a
}

// argoSettings are the fields of an Application that bear on a count.
type argoSettings struct {
	annotations, ignoreDifferences, syncOptions string
}

const ignoreCounts = `{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}, {group: apps, kind: StatefulSet, jsonPointers: [/spec/replicas]}`

// commit has fill write an Application's repository, and waits until a sync of that commit has succeeded, or found nothing to do.
func (a *argoCD) commit(t *testing.T, name, namespace string, settings argoSettings, source string, fill func(dir string)) {
	t.Helper()
	repository := filepath.Join(a.dir, name+".git")
	clustertest.Must(t, os.RemoveAll(filepath.Join(repository, "app")))
	clustertest.Must(t, os.MkdirAll(filepath.Join(repository, "app"), 0o750))
	fill(filepath.Join(repository, "app"))
	git := exec.CommandContext(t.Context(), "sh", "-ec",
		"git -c init.defaultBranch=main init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m next; git rev-parse HEAD")
	git.Dir, git.Stderr = repository, os.Stderr
	output, err := git.Output()
	clustertest.Must(t, err)
	revision := strings.TrimSpace(string(output))

	home := clustertest.In(t, a.cluster, "argocd")
	home.Apply(fmt.Sprintf(`---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s, annotations: {argocd.argoproj.io/refresh: normal, %s}}, spec: {project: default,
  source: {repoURL: "file://%s", targetRevision: %q, path: app, %s}, destination: {server: "https://kubernetes.default.svc", namespace: %s},
  ignoreDifferences: [%s], syncPolicy: {automated: {prune: true, selfHeal: true, allowEmpty: true}, syncOptions: [%s]}}}`,
		name, settings.annotations, repository, revision, source, namespace, settings.ignoreDifferences, settings.syncOptions))
	clustertest.Within(t, 2*clustertest.Patience, func() error {
		status := a.statusOf(t, name)
		operation := status.OperationState
		synced := status.Sync.Revision == revision && status.Sync.Status == "Synced" && operation.Phase != "Running"
		if !synced && (operation.SyncResult.Revision != revision || operation.Phase != "Succeeded") {
			return fmt.Errorf("the Application %s is not at %s: %+v", name, revision, status)
		}
		return nil
	})
}

type applicationStatus struct {
	Sync           struct{ Status, Revision string }
	Conditions     []struct{ Message string }
	OperationState struct {
		Phase, Message, StartedAt string
		SyncResult                struct{ Revision string }
	}
}

func statusIn(application *unstructured.Unstructured) (status applicationStatus) {
	data, _ := json.Marshal(application.Object["status"]) // It came as JSON.
	_ = json.Unmarshal(data, &status)
	return status
}

func (a *argoCD) statusOf(t *testing.T, name string) applicationStatus {
	t.Helper()
	application, err := a.cluster.Dynamic.Resource(applications).Namespace("argocd").Get(t.Context(), name, metav1.GetOptions{})
	clustertest.Must(t, err)
	return statusIn(application)
}

func (a *argoCD) tool(t *testing.T, settings argoSettings) delivery.Tool {
	return func(ns *clustertest.Namespace, manifests, last string) {
		if last == "" {
			// A cleanup runs before the namespace's, and the tool would go on healing.
			t.Cleanup(func() {
				_ = a.cluster.Dynamic.Resource(applications).Namespace("argocd").Delete(context.Background(), ns.Name, metav1.DeleteOptions{})
			})
		}
		a.commit(t, ns.Name, ns.Name, settings, "", func(dir string) {
			clustertest.Must(t, os.WriteFile(filepath.Join(dir, "all.yaml"), []byte(manifests), 0o600))
		})
	}
}

// install has Argo CD render the chart itself.
func (a *argoCD) install(t *testing.T, chart, values string) {
	t.Helper()
	a.commit(t, "scalebridge", cluster.ServerNamespace, argoSettings{syncOptions: "CreateNamespace=true"}, "helm: {valuesObject: "+values+"}", func(dir string) {
		clustertest.Must(t, os.CopyFS(dir, os.DirFS(chart)))
	})
}

func (a *argoCD) drift(t *testing.T) error {
	t.Helper()
	if status := a.statusOf(t, "scalebridge"); status.Sync.Status != "Synced" {
		return fmt.Errorf("the chart's Application is %+v", status)
	}
	return nil
}

// testWhatArgoCDShows moves an HPA under each setting that the manual compares. Git says 2 throughout.
func testWhatArgoCDShows(t *testing.T, a *argoCD) {
	const manifests = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, paused: true, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web, release: "%d"}}, spec: {containers: [{name: app, image: "web:1"}]}}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web},
  minReplicas: 1, maxReplicas: 20, metrics: [{type: External, external: {metric: {name: demand}, target: {type: AverageValue, averageValue: "1"}}}]}}`
	ignore := argoSettings{ignoreDifferences: ignoreCounts}
	for name, c := range map[string]struct {
		argoSettings
		labelled bool
		// outOfSync is whether a move of the HPA shows, and resets whether the count goes back to 2, then or at the next release.
		outOfSync, resets bool
		// racy is set where a move may show or not. A server-side diff compares a fresh dry run with Argo CD's cache, which can lag.
		racy bool
		// code is what explain finds.
		code string
	}{
		"default twin":     {outOfSync: true, resets: true, code: "CountIsReset"},
		"default":          {labelled: true, outOfSync: true, code: "ApplicationOutOfSync"},
		"server-side diff": {argoSettings: argoSettings{annotations: `argocd.argoproj.io/compare-options: "ServerSideDiff=true,IncludeMutationWebhook=true"`}, labelled: true, racy: true, code: "ApplicationOutOfSync"},
		"ignored twin":     {argoSettings: ignore, resets: true, code: "CountIsReset"},
		"ignored":          {argoSettings: ignore, labelled: true},
		"respected twin":   {argoSettings: argoSettings{ignoreDifferences: ignoreCounts, syncOptions: "RespectIgnoreDifferences=true"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := clustertest.NewNamespace(t, a.cluster)
			if c.labelled {
				ns.Label("scalebridge.dev/keep-count", "enabled")
			}
			deliver := a.tool(t, c.argoSettings)
			ns.SetLoad(metrics.Load{External: map[string]float64{"demand": 2}})
			deliver(ns, fmt.Sprintf(manifests, 1), "")
			statuses := record(t, a.cluster, applications, "argocd", ns.Name, func(o *unstructured.Unstructured) string { return statusIn(o).Sync.Status })
			counts := record(t, a.cluster, deployments, ns.Name, "web", func(o *unstructured.Unstructured) string {
				return fmt.Sprint(o.Object["spec"].(map[string]any)["replicas"])
			})
			clustertest.Eventually(t, func() error { return endsWith(statuses(), "Synced") })
			before := len(statuses())
			for _, demand := range []float64{3, 4, 5} {
				ns.SetLoad(metrics.Load{External: map[string]float64{"demand": demand}})
				clustertest.Eventually(t, func() error { return among(counts(), fmt.Sprint(demand)) })
			}
			if c.outOfSync {
				clustertest.Eventually(t, func() error { return among(statuses()[before:], "OutOfSync") })
			} else if !c.racy {
				clustertest.Consistently(t, 5*time.Second, func() error {
					if got := statuses(); len(got) != before {
						return fmt.Errorf("the Application has been %q", got)
					}
					return nil
				})
			}
			shown := statuses()[before-1:]
			deliver(ns, fmt.Sprintf(manifests, 2), "the first")
			t.Logf("while the HPA moved the Application was %q, and up to the next release the counts were %q", shown, counts())
			if c.resets {
				clustertest.Eventually(t, func() error { return among(counts()[1:], "2") })
			} else if got := counts(); !slices.Equal(got, []string{"2", "3", "4", "5"}) {
				t.Errorf("the counts were %q", got)
			}

			if fix := explained(t, ns, c.code); fix != "" {
				if result := ns.Run("", "sh", "-c", a.cluster.Kubectl(t.Context()).Path+strings.TrimPrefix(fix, "kubectl")); result.ExitCode != 0 {
					t.Fatal(result)
				}
				explained(t, ns, "")
				clustertest.Eventually(t, func() error { return errors.Join(endsWith(statuses(), "Synced"), endsWith(counts(), "5")) })
			}
		})
	}
}

// explained waits until explain says code of the HPA's writers, or nothing if that is empty, and returns the first command of the fix.
func explained(t *testing.T, ns *clustertest.Namespace, code string) (fix string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
		cli.Run(t.Context(), []string{"kubectl-scalebridge", "explain", "hpa/web", "-o=json", "-n", ns.Name, "--kubeconfig", ns.Cluster.Kubeconfig}, streams)
		var report diagnose.Report
		_ = json.Unmarshal(stdout.Bytes(), &report) // It then has no such link.
		for _, link := range report.Links {
			switch {
			case link.Name != "writers":
			case code == "" && len(link.Findings) == 0:
				return nil
			case len(link.Findings) == 1 && link.Findings[0].Code == code:
				fix = link.Findings[0].Commands[0]
				return nil
			}
		}
		return fmt.Errorf("want %q of the writers: %s%s", code, stdout, stderr)
	})
	return fix
}

var deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}

// record returns a function that gives each value that a part of an object has had, from now on.
func record(t *testing.T, c *cluster.Cluster, resource schema.GroupVersionResource, namespace, name string, part func(*unstructured.Unstructured) string) func() []string {
	t.Helper()
	watch, err := c.Dynamic.Resource(resource).Namespace(namespace).Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	clustertest.Must(t, err)
	var mu sync.Mutex
	seen := []string{part((<-watch.ResultChan()).Object.(*unstructured.Unstructured))}
	go func() {
		for event := range watch.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok {
				mu.Lock()
				seen = slices.Compact(append(seen, part(object)))
				mu.Unlock()
			}
		}
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func among(seen []string, want string) error {
	if !slices.Contains(seen, want) {
		return fmt.Errorf("there has been no %s among %q", want, seen)
	}
	return nil
}

func endsWith(seen []string, want string) error { return among(seen[len(seen)-1:], want) }
