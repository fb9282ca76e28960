package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// prometheus is a real one on loopback, which scrapes the shared server every second.
type prometheus struct {
	t       *testing.T
	address string
}

func startPrometheus(t *testing.T) prometheus {
	t.Helper()
	program, dir := clustertest.Tool(t, "prometheus"), t.TempDir()
	direct, err := shared.Server.Direct(t.Context())
	clustertest.Must(t, err)
	port, err := cluster.FreePort()
	clustertest.Must(t, err)
	config := fmt.Appendf(nil, `scrape_configs:
- {job_name: scalebridge, scrape_interval: 1s, scheme: https, honor_labels: true, static_configs: [{targets: [%q]}],
  tls_config: {server_name: %s, ca_file: ca, cert_file: cert, key_file: key}}`, strings.TrimPrefix(direct.Config.Host, "https://"), direct.Config.ServerName)
	for name, content := range map[string][]byte{"prometheus.yml": config, "ca": direct.Config.CAData, "cert": direct.Config.CertData, "key": direct.Config.KeyData} {
		clustertest.Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	p := prometheus{t, fmt.Sprint("127.0.0.1:", port)}
	cmd := exec.CommandContext(t.Context(), program, "--web.listen-address="+p.address, "--log.level=error")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	clustertest.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test has killed it.
	return p
}

// query returns the values of an expression.
func (p prometheus) query(expression string) (values []string, err error) {
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://"+p.address+"/api/v1/query?query="+url.QueryEscape(expression), nil)
	clustertest.Must(p.t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusBadRequest {
		p.t.Fatalf("%s: %s", expression, body)
	}
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	for _, sample := range answer.Data.Result {
		values = append(values, fmt.Sprint(sample.Value[1]))
	}
	return values, err
}

// shows waits until an expression's values, joined by blanks, match a pattern.
func (p prometheus) shows(expression, pattern string) {
	p.t.Helper()
	clustertest.Eventually(p.t, func() error {
		values, err := p.query(expression)
		if err == nil && !regexp.MustCompile("^"+pattern+"$").MatchString(strings.Join(values, " ")) {
			return fmt.Errorf("%s is %q, want %q", expression, values, pattern)
		}
		return err
	})
}

func alertExpression(t *testing.T, name string) string {
	t.Helper()
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	clustertest.Must(t, yaml.Unmarshal([]byte(clustertest.ReadFile(t, clustertest.Path(t, "artifacts/chart/alerts.yaml"))), &file))
	for _, rule := range file.Groups[0].Rules {
		if rule.Alert == name {
			return rule.Expr
		}
	}
	t.Fatalf("there is no alert %s", name)
	return ""
}

// passedOver returns a labelled namespace that the guard's webhook leaves out, until mend is called.
func passedOver(t *testing.T) (ns *clustertest.Namespace, mend func()) {
	t.Helper()
	const configuration, key = "mutatingwebhookconfiguration/scalebridge", "test.example/passed-over"
	ns = guardLabelled(t, "enabled")
	ns.Label(key, "true")
	ns.Kubectl("patch", configuration, "-p", `{"webhooks": [{"name": "guard.scalebridge.dev", "namespaceSelector": {"matchExpressions": [
		{"key": "scalebridge.dev/guard", "operator": "In", "values": ["enabled", "observe"]}, {"key": "`+key+`", "operator": "DoesNotExist"}]}}]}`)
	return ns, func() { ns.Kubectl("label", "namespace", ns.Name, key+"-") }
}

func TestPrometheusShowsWhatTheGuardHoldsAndWhatItsWebhookMisses(t *testing.T) {
	t.Parallel()
	p := startPrometheus(t)
	broken, mend := passedOver(t)
	a := newGuardDeployment(t, guardLabelled(t, "enabled"), 4, "1")
	of := func(metric string, ns *clustertest.Namespace, more string) string {
		return fmt.Sprintf(`scalebridge_guard_workload_%s{namespace=%q, %s}`, metric, ns.Name, more)
	}
	const web = `kind="Deployment", name="web", `
	a.held()
	p.shows(of("held_replicas", a.Namespace, web+`direction="up"`), "2")
	p.shows(of("writes_total", a.Namespace, web+`outcome="held"`), `[1-9]\d*`)

	// Each HPA raises its workload to its minimum, but for the one at rest.
	raise := func(name, kind string, minimum int, annotations string) {
		broken.Apply(fmt.Sprintf("---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s, annotations: {%s}},"+
			"spec: {scaleTargetRef: {%s, name: %[1]s}, minReplicas: %[4]d, maxReplicas: 9}}", name, annotations, kind, minimum))
		broken.Kubectl("wait", "--timeout=2m", "deployment/"+name, fmt.Sprintf("--for=jsonpath={.spec.replicas}=%d", minimum))
	}
	const deployment = "apiVersion: apps/v1, kind: Deployment"
	for _, name := range []string{"resting", "exempt-hpa", "exempt", "fronted", "web"} {
		broken.Apply("---\n" + guardDeploymentYAML(name, 1, "1"))
	}
	broken.Kubectl("annotate", "deployment/exempt", "scalebridge.dev/guard=disabled")
	broken.Apply("---\n{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: fronted}, spec: {targetRef: {" + deployment + ", name: fronted}}}")
	raise("resting", deployment, 1, "")
	raise("exempt-hpa", deployment, 2, "scalebridge.dev/guard: disabled")
	raise("exempt", deployment, 2, "")
	raise("fronted", "apiVersion: scalebridge.dev/v1, kind: ScaleTarget", 2, "")
	raise("web", deployment, 2, "")
	notCalled := func(ns *clustertest.Namespace) string {
		return fmt.Sprintf(`(%s) and on (namespace) label_replace(vector(1), "namespace", %q, "", "")`, alertExpression(t, "ScalebridgeWebhookNotCalled"), ns.Name)
	}
	p.shows(of("uncalled_rescales", broken, web), "1")
	p.shows(of("uncalled_rescales", broken, `name!="web"`), "")
	p.shows(notCalled(broken), "1")
	p.shows(notCalled(a.Namespace), "")
	p.shows(alertExpression(t, "ScalebridgeDown"), "")

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	clustertest.Must(t, json.Unmarshal([]byte(clustertest.ReadFile(t, clustertest.Path(t, "artifacts/chart/dashboard.json"))), &dashboard))
	variables := strings.NewReplacer("$namespace", a.Name+"|"+broken.Name, "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		// A panel that falls back to 0 returns data whatever it asks for, so its metrics must exist too.
		for _, metric := range regexp.MustCompile(`scalebridge_\w+`).FindAllString(panel.Targets[0].Expr, -1) {
			p.shows(metric, ".+")
		}
		p.shows(variables.Replace(panel.Targets[0].Expr), ".+")
	}

	mend()
	raise("web", deployment, 3, "")
	p.shows(notCalled(broken), "")
	p.shows(of("saved_cpu_core_seconds_total", a.Namespace, web+`mode="Enabled"`)+" > 0", ".+")
	a.Kubectl("annotate", "hpa/web", "scalebridge.dev/guard=disabled")
	p.shows(of("held_replicas", a.Namespace, web+`direction="up"`), "0")
}

func TestAForgedReviewCreatesNoSeries(t *testing.T) {
	t.Parallel()
	a := newGuardDeployment(t, guardLabelled(t, "enabled"), 4, "1")
	a.autoscale(guardHPA{metrics: []string{guardCPU}}, guardLoad(4, 60))
	direct, err := a.Cluster.Server.Direct(t.Context())
	clustertest.Must(t, err)
	stranger, err := a.Cluster.NewClient("nobody", rest.AnonymousClientConfig(direct.Config))
	clustertest.Must(t, err)

	const scale = `{"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {"replicas": %d}, "status": {"replicas": 4, "selector": "app=web"}}`
	for name, held := range map[string]bool{"web": true, "invented": false} {
		forged := fmt.Appendf(nil, `{"request": {"uid": "1", "namespace": %q, "name": %q, "subResource": "scale", "userInfo": {"username": %q},
			"resource": {"group": "apps", "version": "v1", "resource": "deployments"}, "oldObject": `+scale+`, "object": `+scale+`}}`, a.Name, name, cluster.HPAUser, 2, 15)
		answer, err := stranger.Kube.Discovery().RESTClient().Post().AbsPath("/webhooks/guard").SetHeader("Content-Type", "application/json").Body(forged).DoRaw(t.Context())
		if err != nil || strings.Contains(string(answer), `"patch"`) != held {
			t.Fatalf("the answer for %s is %s, %v", name, answer, err)
		}
	}
	a.stays(4, 2)
	served, err := direct.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	clustertest.Must(t, err)
	if series := regexp.MustCompile(`scalebridge_guard_.*`+a.Name+`.*`).FindAllString(string(served), -1); len(series) > 0 {
		t.Errorf("it left %q", series)
	}
}
