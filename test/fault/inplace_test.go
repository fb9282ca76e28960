package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// shopWorkload is a Deployment or a ReplicaSet whose pods the Deployment web selects.
func shopWorkload(kind, name, labels string, replicas int, note string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: %s, annotations: {note: %[5]q}}
spec:
  replicas: %[4]d
  selector: {matchLabels: %[3]s}
  template:
    metadata: {labels: %[3]s}
    spec: {containers: [{name: app, image: "web:1", resources: {requests: {cpu: "1"}}}]}
`, kind, name, labels, replicas, note)
}

const shopHPA = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 7
  behavior: {}
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
`

// A shop is a labelled namespace with the Deployment web.
type shop struct {
	*clustertest.Namespace
	t *testing.T
}

func newShop(t *testing.T, c *cluster.Cluster) shop {
	t.Helper()
	s := shop{clustertest.NewNamespace(t, c), t}
	s.Label("scalebridge.dev/guard", "enabled")
	s.Label("scalebridge.dev/keep-count", "enabled")
	s.apply(4, "first")
	return s
}

// apply returns the count that is stored. Its timeout is well below that of kube-apiserver.
func (s shop) apply(replicas int, note string) string {
	s.t.Helper()
	result := s.TryKubectl(shopWorkload("Deployment", "web", "{app: web}", replicas, note), "apply", "-f", "-", "--request-timeout=20s", "-o=jsonpath={.spec.replicas}")
	if result.ExitCode != 0 {
		s.t.Fatal(result)
	}
	return result.Stdout
}

// startCanary doubles the pods, whose idle cost makes the HPA ask for 7 in place of 4.
func (s shop) startCanary() {
	s.t.Helper()
	s.Apply(shopWorkload("ReplicaSet", "canary", `{app: web, canary: "true"}`, 4, "") + "---" + shopHPA)
	s.WaitForReadyPods("app=web", 8)
	s.SetLoad(metrics.Load{MilliCPUEach: 400})
}

func (s shop) replicas() int32 {
	s.t.Helper()
	scale, err := s.Client.Kube.AppsV1().Deployments(s.Name).GetScale(s.t.Context(), "web", metav1.GetOptions{})
	clustertest.Must(s.t, err)
	return scale.Spec.Replicas
}

func (s shop) awaitEvent(reason, text string) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error {
		events, err := s.Client.Kube.CoreV1().Events(s.Name).List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err == nil && !strings.Contains(events.String(), text) {
			return fmt.Errorf("no Event %s says %q, and the count is %d", reason, text, s.replicas())
		}
		return err
	})
}

// awaitDebt waits until what the replicas share has an open window in which 7 were held.
func (s shop) awaitDebt() {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error {
		records, err := s.Client.Kube.CoreV1().ConfigMaps(cluster.ServerNamespace).List(s.t.Context(), metav1.ListOptions{LabelSelector: "scalebridge.dev/guard-record"})
		clustertest.Must(s.t, err)
		for _, configMap := range records.Items {
			var record struct {
				Namespace string
				Rollout   scalebridgev1.RolloutWindow
			}
			clustertest.Must(s.t, json.Unmarshal([]byte(configMap.Data["record.json"]), &record))
			if record.Namespace == s.Name && record.Rollout.InProgress && record.Rollout.HeldReplicas == 7 {
				return nil
			}
		}
		return fmt.Errorf("the records are %v", records.Items)
	})
}

// webhookCalls is how often kube-apiserver has called the server's webhooks.
func webhookCalls(t *testing.T, c *cluster.Cluster) (calls int) {
	t.Helper()
	page, err := c.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	clustertest.Must(t, err)
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "apiserver_admission_webhook_admission_duration_seconds_count{") && strings.Contains(line, ".scalebridge.dev") {
			n, err := strconv.Atoi(strings.Fields(line)[1])
			clustertest.Must(t, err)
			calls += n
		}
	}
	return calls
}

func TestTheInstallWithoutTheAPI(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true})
	audit := c.Audit()
	installWithHelm(t, c, "--set", "api.enabled=false")
	if len(c.Servers) != 2 {
		t.Fatalf("the chart runs %d replicas, want 2", len(c.Servers))
	}

	t.Run("has nothing that only the API needs", func(t *testing.T) {
		ns := clustertest.In(t, c, cluster.ServerNamespace)
		got := ns.Kubectl("get", "apiservices,persistentvolumeclaims,poddisruptionbudgets", "--selector="+cluster.NotAutomanaged, "-o=name")
		if strings.Count(got, "scalebridge") != 1 || !strings.Contains(got, "poddisruptionbudget") {
			t.Errorf("want a disruption budget, and no APIService or volume:\n%s", got)
		}
		const shape = "-o=jsonpath={.items[0].spec.strategy.type} {.items[1].webhooks[*].name}"
		if got := ns.Kubectl("get", "deployment/scalebridge", "mutatingwebhookconfiguration/scalebridge", shape); got != "RollingUpdate guard.scalebridge.dev keep-count.scalebridge.dev" {
			t.Errorf("the strategy and the webhooks are %s", got)
		}
		expectRights(t, c, true, "watch pods", "get deployments.apps", "update deployments.apps/scale")
		expectRights(t, c, false, "create pods", "delete pods", "get pods/log", "list deployments.apps", "patch rayclusters.ray.io", "list replicationcontrollers",
			"get configmaps", "get secrets", "list resourcequotas", "list flowschemas.flowcontrol.apiserver.k8s.io")
	})

	t.Run("is sent no Secret, no ConfigMap and no apply that leaves the count alone", func(t *testing.T) {
		s := newShop(t, c)
		before := webhookCalls(t, c)
		for _, note := range []string{"second", "third"} {
			s.apply(4, note)
			s.Apply(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData: {note: %s}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {note: %[1]s}", note))
		}
		s.Kubectl("set", "image", "deployment/web", "app=web:2")
		s.Kubectl("rollout", "status", "deployment/web")
		if calls := webhookCalls(t, c) - before; calls != 0 {
			t.Errorf("the webhooks were called %d times", calls)
		}
		if s.apply(2, "third"); webhookCalls(t, c) == before {
			t.Error("an apply of another count was not sent either")
		}
	})

	t.Run("adds an HPA's kind to its webhooks", func(t *testing.T) { testAnHPAsKindIsAdded(t, c) })

	t.Run("guards, keeps the count, and pays its debt after the leader is killed", func(t *testing.T) {
		s := newShop(t, c)
		s.startCanary()
		s.awaitEvent("ScaleGuarded", "asked for 7, kept 4")
		if stored := s.apply(2, "second"); stored != "4" {
			t.Errorf("an apply took the count from 4 to %s", stored)
		}
		s.awaitDebt()
		// From here on the mean is on target, so the HPA never tells the survivor what it had asked for.
		s.SetLoad(metrics.Load{MilliCPUEach: 500})
		s.Kubectl("wait", "hpa/web", "--for=jsonpath={.status.desiredReplicas}=4", "--timeout=2m")
		leaseHolder(t, c).Kill()
		s.SetLoad(metrics.Load{MilliCPU: 4000, WeightLabel: "canary", Weights: map[string]float64{"": 1, "true": 3}})
		s.awaitEvent("ScaleReleased", "from 4 to 6")
		if got := s.replicas(); got < 6 {
			t.Errorf("the count is %d after the debt was paid", got)
		}
	})

	t.Run("keeps a hold while either replica is lost, and after a restart", func(t *testing.T) { testAHoldSurvives(t, c) })

	t.Run("is refused nothing that it asks for", func(t *testing.T) {
		requests, err := audit.Requests(cluster.ServerUser)
		clustertest.Must(t, err)
		for _, request := range requests {
			// The host refuses anyone's Event in a namespace that is being deleted, and those above have arrived.
			if request.Code == 403 && request.Resource != "events" {
				t.Error(request)
			}
		}
	})

	t.Run("is not ready without its records, and logs the rule to add", func(t *testing.T) {
		ns, server := clustertest.In(t, c, cluster.ServerNamespace), c.Servers[0]
		grant := func(verbs string) {
			ns.Kubectl("patch", "role/scalebridge:guard", "--type=json", "-p", `[{"op": "replace", "path": "/rules/0/verbs", "value": `+verbs+`}]`)
		}
		grant(`["get", "create", "update", "delete"]`)
		server.Kill()
		clustertest.Must(t, server.Launch())
		clustertest.Eventually(t, func() error {
			direct, err := server.Direct(t.Context())
			clustertest.Must(t, err)
			page, _ := direct.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").DoRaw(t.Context())
			if strings.Count(string(page), "[-]") != 1 || !strings.Contains(string(page), "[-]guard-records") {
				return fmt.Errorf("want only the records to be missing from /readyz: %s", page)
			}
			if !strings.Contains(server.LogTail(20), "add to the Role scalebridge:guard") {
				return errors.New("the log names no rule")
			}
			return nil
		})
		grant(`["get", "list", "watch", "create", "update", "delete"]`)
		clustertest.Must(t, server.Start(t.Context()))
	})

	t.Run("names the kind that it may not add", func(t *testing.T) { testAKindThatCannotBeAddedIsLogged(t, c) })

	for _, outage := range []struct {
		name  string
		begin func(*testing.T)
	}{
		{"hangs", func(*testing.T) { c.Servers[0].Freeze(); c.Servers[1].Freeze() }},
		{"is down", func(*testing.T) { c.Servers[0].Kill(); c.Servers[1].Kill() }},
		{"is uninstalled", func(t *testing.T) { testHelmUpgradesTheCRDAndAnUninstallKeepsTheHolds(t, c) }},
	} {
		t.Run("leaves a stock cluster when it "+outage.name, func(t *testing.T) {
			outage.begin(t)
			s := newShop(t, c)
			s.startCanary()
			s.Kubectl("wait", "deployment/web", "--for=jsonpath={.spec.replicas}=7", "--timeout=2m")
			if stored := s.apply(2, "second"); stored != "2" {
				t.Errorf("an apply of 2 stored %s", stored)
			}
			clustertest.Must(t, c.Kube.CoreV1().Namespaces().Delete(t.Context(), s.Name, metav1.DeleteOptions{}))
			clustertest.Eventually(t, func() error {
				if _, err := c.Kube.CoreV1().Namespaces().Get(t.Context(), s.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
					return errors.Join(errors.New("the namespace is still there"), err)
				}
				return nil
			})
		})
	}
}
