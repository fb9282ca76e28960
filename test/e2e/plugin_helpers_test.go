package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

var pluginBuild struct {
	sync.Once
	dir string
	err error
}

// pluginDir returns a directory with kubectl, the plugin and the link through which kubectl completes it.
func pluginDir(t testing.TB) string {
	t.Helper()
	pluginBuild.Do(func() {
		dir := filepath.Join(shared.Dir, "plugin")
		binary := filepath.Join(dir, "kubectl-scalebridge")
		output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, clustertest.Path(t, "cmd/kubectl-scalebridge")).CombinedOutput()
		if err == nil {
			err = os.Symlink(shared.Kubectl(t.Context()).Path, filepath.Join(dir, "kubectl"))
		}
		if err == nil {
			err = os.Symlink(binary, filepath.Join(dir, "kubectl_complete-scalebridge"))
		}
		if pluginBuild.dir = dir; err != nil {
			pluginBuild.err = fmt.Errorf("building the plugin: %w\n%s", err, output)
		}
	})
	clustertest.Must(t, pluginBuild.err)
	return pluginBuild.dir
}

// pluginUser is someone with the plugin installed, in one namespace.
type pluginUser struct {
	*clustertest.Namespace
	t *testing.T
}

func newPluginUser(t *testing.T) pluginUser {
	t.Helper()
	t.Parallel()
	return pluginUser{newNamespace(t), t}
}

// run runs the plugin in the namespace.
func (u pluginUser) run(args ...string) clustertest.Result {
	u.t.Helper()
	return u.Run("", filepath.Join(pluginDir(u.t), "kubectl-scalebridge"), append(args, "-n", u.Name)...)
}

func (u pluginUser) must(args ...string) clustertest.Result {
	u.t.Helper()
	result := u.run(args...)
	if result.ExitCode != 0 {
		u.t.Fatal(result)
	}
	return result
}

// paste runs a command line as a user's shell would, so the plugin is reached through kubectl.
func (u pluginUser) paste(line string) clustertest.Result {
	u.t.Helper()
	result := u.Run("", "env", "PATH="+pluginDir(u.t)+string(os.PathListSeparator)+os.Getenv("PATH"), "sh", "-c", line)
	if result.ExitCode != 0 {
		u.t.Fatal(result)
	}
	return result
}

type pluginFinding struct {
	Code, Cause, Remedy string
	Commands            []string
}

type pluginReport struct {
	Namespace, Kind, Name, Status string
	Links                         []struct {
		Name     string
		Facts    []string
		Findings []pluginFinding
	}
}

func (r pluginReport) findings() (all []pluginFinding) {
	for _, link := range r.Links {
		all = append(all, link.Findings...)
	}
	return all
}

// explain returns the report on one HPA, by name or out of the table of all, or on a TYPE/NAME.
func (u pluginUser) explain(hpa string, fromAll bool) (pluginReport, clustertest.Result) {
	u.t.Helper()
	var all struct{ Items []pluginReport }
	if !fromAll {
		var report pluginReport
		result := u.run("explain", hpa, "-o", "json")
		_ = json.Unmarshal([]byte(result.Stdout), &report) // The caller shows the result if the report is not as wanted.
		return report, result
	}
	result := u.run("explain", "-A", "-o", "json")
	_ = json.Unmarshal([]byte(result.Stdout), &all)
	result.Stdout = ""
	for _, report := range all.Items {
		if report.Namespace == u.Name && report.Name == hpa {
			result.Stdout = fmt.Sprintf("%+v", report)
			return report, result
		}
	}
	return pluginReport{}, result
}

// finds waits until explain, both by name and with -A, has a finding whose cause has all the words.
func (u pluginUser) finds(hpa, code string, words ...string) (found pluginFinding) {
	u.t.Helper()
	for _, fromAll := range []bool{false, true} {
		clustertest.Eventually(u.t, func() error {
			report, result := u.explain(hpa, fromAll)
			i := slices.IndexFunc(report.findings(), func(f pluginFinding) bool {
				return f.Code == code && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(f.Cause, word) })
			})
			if i < 0 || result.ExitCode != 1 {
				return fmt.Errorf("want exit code 1 and %s with %q: %s", code, words, result)
			}
			found = report.findings()[i]
			return nil
		})
	}
	if found.Remedy == "" || len(found.Commands) == 0 {
		u.t.Errorf("%s comes without a remedy and a command: %+v", code, found)
	}
	if slices.Contains(pluginCodesWithoutAFix, code) && slices.ContainsFunc(found.Commands, func(line string) bool { return !pluginLookingCommand.MatchString(line) }) {
		u.t.Errorf("%s has gained a fix, which a test must follow: %+v", code, found)
	}
	return found
}

// findsWithRemedy waits until the remedy has the words too. It may rest on metrics, or on discovery, that come later than the cause.
func (u pluginUser) findsWithRemedy(hpa, code, words string) (found pluginFinding) {
	u.t.Helper()
	clustertest.Eventually(u.t, func() error {
		if found = u.finds(hpa, code); !strings.Contains(found.Remedy, words) {
			return fmt.Errorf("want %q in %+v", words, found)
		}
		return nil
	})
	return found
}

// healthy waits until the HPA controller is at work, and explain walks the whole chain and finds nothing.
func (u pluginUser) healthy(hpa string) {
	u.t.Helper()
	u.Kubectl("wait", "hpa/"+hpa, "--for=condition=ScalingActive", "--timeout="+clustertest.Patience.String())
	for _, fromAll := range []bool{false, true} {
		clustertest.Eventually(u.t, func() error {
			report, result := u.explain(hpa, fromAll)
			if report.Status != "OK" || len(report.Links) != 11 || !fromAll && result.ExitCode != 0 {
				return fmt.Errorf("want a healthy chain of 11 links: %s", result)
			}
			return nil
		})
	}
}

// mends checks that the last command of a finding is all that it takes, and costs no ready pod.
func (u pluginUser) mends(hpa string, finding pluginFinding) {
	u.t.Helper()
	pluginFollowed.Store(finding.Code, true)
	u.keepsReadyPods(func() {
		u.paste(finding.Commands[len(finding.Commands)-1])
		u.healthy(hpa)
	})
}

func (u pluginUser) hpa(name string) *autoscalingv2.HorizontalPodAutoscaler {
	u.t.Helper()
	hpa, err := u.Client.Kube.AutoscalingV2().HorizontalPodAutoscalers(u.Name).Get(u.t.Context(), name, metav1.GetOptions{})
	clustertest.Must(u.t, err)
	return hpa
}

// loadFor sets a CPU load that keeps so many replicas of pluginWorkload exactly at the target.
func (u pluginUser) loadFor(replicas int64) {
	u.SetLoad(metrics.Load{MilliCPU: replicas * 50, MemoryBytes: 70 << 20})
}

const (
	pluginDeploymentRef = "{apiVersion: apps/v1, kind: Deployment, name: web}"
	pluginCPU           = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}"
	pluginMemory        = "{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 85}}}"
	pluginRequests      = "{cpu: 100m, memory: 100Mi}"
)

// pluginWorkload is a Deployment or, with that kind, a StatefulSet or DeploymentConfig.
func pluginWorkload(kind, name string, replicas int) string {
	apiVersion, selector := "apps/v1", "{matchLabels: {app: "+name+"}}"
	if kind == "DeploymentConfig" {
		apiVersion, selector = "apps.openshift.io/v1", "{app: "+name+"}"
	}
	return fmt.Sprintf(`---
apiVersion: %s
kind: %s
metadata: {name: %s}
spec:
  replicas: %d
  selector: %s
  template:
    metadata: {labels: {app: %[3]s}}
    spec:
      containers:
      - {name: app, image: "web:1", resources: {requests: %[6]s}}
`, apiVersion, kind, name, replicas, selector, pluginRequests)
}

func pluginHPA(name, ref, metric string) string {
	return fmt.Sprintf(`---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %s}
spec: {scaleTargetRef: %s, minReplicas: 1, maxReplicas: 12, metrics: [%s]}
`, name, ref, metric)
}

// deploy runs the Deployment web at a steady count, with an HPA on CPU.
func (u pluginUser) deploy(replicas int) {
	u.t.Helper()
	u.loadFor(int64(replicas))
	u.Apply(pluginWorkload("Deployment", "web", replicas))
	u.WaitForReadyPods("app=web", replicas)
	u.Apply(pluginHPA("web", pluginDeploymentRef, pluginCPU))
}

// installKind installs a CRD in a group of the namespace's own, lets the server scale it, and returns its apiVersion.
func (u pluginUser) installKind(subresources string) string {
	u.t.Helper()
	group := u.Name + ".plugin.example.com"
	u.Apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caches.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Cache, plural: caches}
  versions:
  - {name: v1, served: true, storage: true, subresources: %[2]s, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules: [{apiGroups: [%[1]s], resources: [caches, caches/scale], verbs: [get, list, watch, patch, update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, namespace: scalebridge-system, name: scalebridge}]
`, group, subresources))
	return group + "/v1"
}

func pluginWantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
