// Package monitoring tests the chart's alert rules and dashboard. It starts no control plane.
package monitoring

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

var runbookURL = regexp.MustCompile(`runbook_url: (\S+)`)

func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("needs %s, which -short leaves out", tool)
	}
	output, err := exec.CommandContext(t.Context(), clustertest.Tool(t, tool), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", tool, args, err, output)
	}
	return string(output)
}

func read(t *testing.T, path string) string {
	t.Helper()
	return clustertest.ReadFile(t, clustertest.Path(t, path))
}

func TestAlertsFireAndStaySilentAsTheyShould(t *testing.T) {
	// go test caches by what the test itself has read.
	read(t, "artifacts/chart/alerts.yaml")
	read(t, "test/monitoring/testdata/cases.yaml")
	run(t, "promtool", "check", "rules", clustertest.Path(t, "artifacts/chart/alerts.yaml"))
	run(t, "promtool", "test", "rules", "testdata/cases.yaml")
}

func TestEveryLinkToARemedyHasItsHeading(t *testing.T) {
	var anchors []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(read(t, "docs/troubleshooting.md"), -1) {
		anchors = append(anchors, "docs/troubleshooting.md#"+strings.ReplaceAll(strings.ToLower(heading[1]), " ", "-"))
	}
	for file, link := range map[string]*regexp.Regexp{"alerts.yaml": runbookURL, "dashboard.json": regexp.MustCompile(`(docs/[^" ]+)`)} {
		links := link.FindAllStringSubmatch(read(t, "artifacts/chart/"+file), -1)
		if len(links) == 0 {
			t.Errorf("%s has no links", file)
		}
		for _, found := range links {
			if !slices.Contains(anchors, found[1]) {
				t.Errorf("%s links to %s, which is not among %q", file, found[1], anchors)
			}
		}
	}
}

func TestTheChartShipsTheDashboardAndPutsLinksUnderTheBase(t *testing.T) {
	read(t, "artifacts/chart/templates/monitoring.yaml")
	manifest := run(t, "helm", "template", clustertest.Path(t, "artifacts/chart"), "--show-only=templates/monitoring.yaml",
		"--set=monitoring.prometheusRule=true,monitoring.dashboard=true,monitoring.runbookBaseURL=https://git.example/scalebridge/")
	for _, link := range runbookURL.FindAllStringSubmatch(read(t, "artifacts/chart/alerts.yaml"), -1) {
		if !strings.Contains(manifest, "runbook_url: https://git.example/scalebridge/"+link[1]+"\n") {
			t.Errorf("%s is not under the base:\n%s", link[1], manifest)
		}
	}
	objects, err := cluster.Decode(manifest)
	clustertest.Must(t, err)
	configMap := objects[slices.IndexFunc(objects, func(obj *unstructured.Unstructured) bool { return obj.GetKind() == "ConfigMap" })]
	dashboard, _, _ := unstructured.NestedString(configMap.Object, "data", "scalebridge.json")
	if configMap.GetLabels()["grafana_dashboard"] != "1" || dashboard != read(t, "artifacts/chart/dashboard.json") {
		t.Errorf("the dashboard's ConfigMap is %v", configMap)
	}
}

// With --reuse-values, the values of the installed release take the place of the chart's.
func TestTheRulesRenderFromValuesThatLackTheNewerKeys(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart")
	clustertest.Must(t, os.CopyFS(chart, os.DirFS(clustertest.Path(t, "artifacts/chart"))))
	values := regexp.MustCompile(`(?m)^  (runbookBaseURL|dashboard):.*\n`).ReplaceAllString(read(t, "artifacts/chart/values.yaml"), "")
	clustertest.Must(t, os.WriteFile(filepath.Join(chart, "values.yaml"), []byte(values), 0o600))
	manifest := run(t, "helm", "template", chart, "--show-only=templates/monitoring.yaml", "--set=monitoring.prometheusRule=true")
	if !strings.Contains(manifest, "runbook_url: docs/troubleshooting.md#") || strings.Contains(manifest, "kind: ConfigMap") {
		t.Errorf("it renders:\n%s", manifest)
	}
}
