package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// guardGadget is a kind with a Scale, on which the server has no right.
var (
	guardGadget  = guardFrontOf("gadgets.example.com/v1", "Gadget")
	gadgetsReady sync.Mutex
)

func guardLabelled(t *testing.T, mode string) *clustertest.Namespace {
	t.Helper()
	ns := newNamespace(t)
	ns.Label("scalebridge.dev/guard", mode)
	return ns
}

func installGadgets(ns *clustertest.Namespace) {
	gadgetsReady.Lock()
	defer gadgetsReady.Unlock()
	ns.Apply(targetCRD(guardGadget.Group, "Gadget", "gadgets", `{name: v1, served: true, storage: true,
    subresources: {scale: {specReplicasPath: .spec.pool.size, statusReplicasPath: .status.size, labelSelectorPath: .spec.selector}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`))
}

func newGuardGadget(t *testing.T, ns *clustertest.Namespace, replicas int) *guardApp {
	t.Helper()
	installGadgets(ns)
	a := newGuardApp(t, ns, guardGadget)
	a.apply(fmt.Sprintf(`{apiVersion: gadgets.example.com/v1, kind: Gadget, metadata: {name: web}, spec: {pool: {size: %d}, selector: app=web}}`, replicas))
	a.follow("first", map[string]string{"app": "web"}, 100)
	a.WaitForReadyPods("app=web", replicas)
	return a
}

// held starts a rollout whose extra pods make the HPA ask for 6 in place of 4.
func (a *guardApp) held() (end func()) {
	a.t.Helper()
	end = a.autoscale(guardHPA{maxReplicas: 6}, guardLoad(4, 60)).surge(100)
	a.toldOn("HorizontalPodAutoscaler", "ScaleGuarded", "asked for 6, kept 4")
	return end
}

// records returns what the server keeps of the namespace's workloads.
func (a *guardApp) records() (records []string) {
	a.t.Helper()
	all, err := a.Cluster.Kube.CoreV1().ConfigMaps(cluster.ServerNamespace).List(a.t.Context(), metav1.ListOptions{LabelSelector: "scalebridge.dev/guard-record"})
	clustertest.Must(a.t, err)
	for _, configMap := range all.Items {
		if record := configMap.Data["record.json"]; strings.Contains(record, a.Name) {
			records = append(records, record)
		}
	}
	return records
}

func TestTheLabelLeavesNothingOnAWorkloadAndNothingBehind(t *testing.T) {
	t.Parallel()
	a := newGuardDeployment(t, guardLabelled(t, "enabled"), 4, "1")
	shown := func() string {
		return a.Kubectl("get", "deployment/web", "-o=jsonpath={.metadata.generation} {.metadata.annotations} {.metadata.labels}")
	}
	before := shown()
	end := a.held()
	a.stays(4, 2)
	if records := a.records(); len(records) != 1 || !strings.Contains(records[0], `"heldReplicas":6`) {
		t.Errorf("the records are %q", records)
	}
	// The HPA replays its peak after the extra pods have gone.
	end()
	a.stays(4, 3)
	clustertest.Eventually(t, func() error {
		if records := a.records(); len(records) > 0 {
			return fmt.Errorf("the records are %q", records)
		}
		return nil
	})
	if after := shown(); after != before {
		t.Errorf("the Deployment went from %s to %s", before, after)
	}
}

func TestTheLabelAndItsExemptionsTakeEffectAtOnce(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"the label is removed":     "label namespace NAME scalebridge.dev/guard-",
		"the label only observes":  "label namespace NAME scalebridge.dev/guard=observe --overwrite",
		"the HPA is exempted":      "annotate hpa/web scalebridge.dev/guard=disabled",
		"the workload is exempted": "annotate deployment/web scalebridge.dev/guard=disabled",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newGuardDeployment(t, guardLabelled(t, "enabled"), 4, "1")
			a.held()
			a.Kubectl(strings.Fields(strings.Replace(command, "NAME", a.Name, 1))...)
			a.reaches(6, 6)
			if strings.Contains(command, "observe") {
				a.toldOn("HorizontalPodAutoscaler", "GuardWouldHold", "would have kept 4")
			}
		})
	}
}

func TestAScaleTargetInALabelledNamespaceIsGuardedOnce(t *testing.T) {
	t.Parallel()
	a := newGuardDeployment(t, guardLabelled(t, "enabled"), 4, "1").fronted()
	a.held()
	a.SetLoad(guardLoad(16, 60))
	a.reaches(6, 6)
	if records, events := a.records(), a.events("Deployment", "ScaleGuarded"); len(records)+len(events) > 0 {
		t.Errorf("the Deployment has the records %q and the Events %q", records, events)
	}
}

func TestAForgedReviewLearnsOnlyACountAndLeavesNothing(t *testing.T) {
	t.Parallel()
	a := newGuardDeployment(t, guardLabelled(t, "enabled"), 4, "1")
	a.autoscale(guardHPA{metrics: []string{guardCPU}}, guardLoad(4, 60))
	direct, err := a.Cluster.Server.Direct(t.Context())
	clustertest.Must(t, err)
	stranger, err := a.Cluster.NewClient("nobody", rest.AnonymousClientConfig(direct.Config))
	clustertest.Must(t, err)

	// It claims that 4 pods stand for 2 replicas, and that the HPA has asked for 15.
	const scale = `{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "web"}, "spec": {"replicas": %d}, "status": {"replicas": 4, "selector": "app=web"}}`
	forged := fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "namespace": %q, "name": "web", "subResource": "scale",
		"resource": {"group": "apps", "version": "v1", "resource": "deployments"}, "userInfo": {"username": %q}, "oldObject": `+scale+`, "object": `+scale+`}}`,
		a.Name, cluster.HPAUser, 2, 15)
	answer, err := stranger.Kube.Discovery().RESTClient().Post().AbsPath("/webhooks/guard").SetHeader("Content-Type", "application/json").Body([]byte(forged)).DoRaw(t.Context())
	clustertest.Must(t, err)
	var review admissionv1.AdmissionReview
	clustertest.Must(t, json.Unmarshal(answer, &review))
	if r := review.Response; !r.Allowed || len(r.Warnings) > 0 || r.Result != nil || !bytes.Equal(r.Patch, []byte(`[{"op":"add","path":"/spec/replicas","value":2}]`)) {
		t.Errorf("the answer is %+v, with the patch %s", r, r.Patch)
	}
	a.stays(4, 3)
	if records, events := a.records(), a.events("HorizontalPodAutoscaler", "ScaleGuarded"); len(records)+len(events) > 0 {
		t.Errorf("it left the records %q and the Events %q", records, events)
	}
}
