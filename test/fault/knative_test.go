package fault

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const (
	knativeServing     = "serving.knative.dev/v1"
	knativeAutoscaling = "autoscaling.internal.knative.dev/v1alpha1"
)

// A fakeRevision has the objects that Knative would make. The zero value is in reserve, and crashes.
type fakeRevision struct {
	name, configuration string
	generation          int
	routed, ready       bool
	annotations         string
}

func (r fakeRevision) create(t *testing.T, ns *clustertest.Namespace) {
	t.Helper()
	state, reachability, condition, tag := "reserve", "Unreachable", "False", "crash-loop"
	if r.routed {
		state = "active"
	}
	if r.ready {
		condition, tag = "True", "1"
	}
	ns.Apply(fmt.Sprintf(`{apiVersion: %s, kind: Revision, status: {conditions: [{type: Ready, status: %q}]}, metadata: {name: %s,
  labels: {serving.knative.dev/configuration: %s, serving.knative.dev/configurationGeneration: "%d", serving.knative.dev/routingState: %s},
  annotations: {serving.knative.dev/routingStateModified: %q, %s}}}`,
		knativeServing, condition, r.name, r.configuration, r.generation, state, time.Now().UTC().Format(time.RFC3339), r.annotations))
	revision, err := ns.Get(knativeServing, "Revision", r.name)
	clustertest.Must(t, err)
	ns.Apply(fmt.Sprintf(`{apiVersion: %[1]s, kind: PodAutoscaler, metadata: {name: %[2]s},
  spec: {reachability: %[3]s, scaleTargetRef: {name: %[2]s}}, status: {conditions: [{type: Active, status: %[4]q}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[2]s, ownerReferences: [{apiVersion: %[5]s, kind: Revision, name: %[2]s, uid: %[6]s, controller: true}]},
  spec: {selector: {matchLabels: {serving.knative.dev/revision: %[2]s}},
    template: {metadata: {labels: {serving.knative.dev/revision: %[2]s}}, spec: {containers: [{name: app, image: "web:%[7]s"}]}}}}`,
		knativeAutoscaling, r.name, reachability, condition, knativeServing, revision.GetUID(), tag))
}

// Real Knative is in test/operators. Here two replicas without the API start before its CRDs exist.
func TestAFailingRevisionIsRetiredAndComesBackAfterARestart(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true, NoMetrics: true, Controllers: []string{"deployment-controller", "replicaset-controller"}})
	labelled, later, twin := clustertest.NewNamespace(t, c), clustertest.NewNamespace(t, c), clustertest.NewNamespace(t, c)
	labelled.Label("scalebridge.dev/knative", "retire")
	audit := c.Audit()
	installWithHelm(t, c, "--set=api.enabled=false,knative.enabled=true")

	for apiVersion, kind := range map[string]string{knativeServing: "Revision", knativeAutoscaling: "PodAutoscaler"} {
		group, version, _ := strings.Cut(apiVersion, "/")
		labelled.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
  spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s},
    versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			strings.ToLower(kind)+"s", group, kind, version))
	}
	clustertest.Must(t, c.EnsureNamespace(t.Context(), "knative-serving"))
	labelled.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: config-autoscaler, namespace: knative-serving}, data: {stable-window: 1s}}`)

	untouched := []fakeRevision{
		{name: "routed", configuration: "web", generation: 2, routed: true},
		{name: "healthy", configuration: "web", generation: 3, ready: true},
		{name: "exempt", configuration: "web", generation: 4, annotations: "scalebridge.dev/knative: disabled"},
		{name: "patient", configuration: "web", generation: 5, annotations: "autoscaling.knative.dev/window: 1h"},
		{name: "newest", configuration: "web", generation: 11},
		{name: "alone", configuration: "api", generation: 1},
	}
	for _, r := range untouched {
		r.create(t, labelled)
	}
	began := time.Now()
	for _, ns := range []*clustertest.Namespace{twin, later, labelled} {
		fakeRevision{name: "old", configuration: "web", generation: 1}.create(t, ns)
		fakeRevision{name: "serving", configuration: "web", generation: 10, routed: true, ready: true}.create(t, ns)
	}
	count := func(ns *clustertest.Namespace, name string, want int32) func() error {
		return func() error {
			deployment, err := c.Kube.AppsV1().Deployments(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
			if err == nil && *deployment.Spec.Replicas != want {
				return fmt.Errorf("%s/%s has the count %d, want %d", ns.Name, name, *deployment.Spec.Replicas, want)
			}
			return err
		}
	}
	told := func(ns *clustertest.Namespace, reason, want string) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			events, err := c.Kube.CoreV1().Events(ns.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=Revision,involvedObject.name=old,reason=" + reason})
			if err == nil && !strings.Contains(events.String(), want) {
				return fmt.Errorf("no Event %s says %q: %v", reason, want, events.Items)
			}
			return err
		})
	}
	clustertest.Eventually(t, count(labelled, "old", 0))
	told(labelled, "RevisionRetired", "CrashLoopBackOff")

	t.Log("A count that is written back is taken again, but not at once.")
	labelled.Kubectl("scale", "deployment/old", "--replicas=1")
	later.Label("scalebridge.dev/knative", "retire")
	clustertest.Eventually(t, count(later, "old", 0))
	told(labelled, "RevisionRetired", "written back")
	if elapsed := time.Since(began); elapsed < 10*time.Second {
		t.Errorf("it was retired twice within %s", elapsed)
	}
	clustertest.Must(t, errors.Join(count(labelled, "old", 0)(), count(twin, "old", 1)()))
	for _, r := range untouched {
		clustertest.Must(t, count(labelled, r.name, 1)())
	}

	turnOff := []string{"upgrade", "scalebridge", clustertest.Path(t, "artifacts/chart"), "--set=api.enabled=false", "--dry-run=server"}
	if result := tryHelm(t, c, turnOff...); result.ExitCode == 0 || !strings.Contains(result.Stderr, "kubectl label namespaces --all scalebridge.dev/knative-") {
		t.Errorf("turning the part off was not refused with the way out: %s", result)
	}

	t.Log("A rollback, and the removal of a label, are found by the next server.")
	for _, server := range c.Servers {
		server.Kill()
	}
	labelled.Kubectl("label", "revision/old", "serving.knative.dev/routingState=active", "--overwrite")
	later.Kubectl("label", "namespace", later.Name, "scalebridge.dev/knative-")
	for _, server := range c.Servers {
		clustertest.Must(t, server.Start(t.Context()))
	}
	for ns, why := range map[*clustertest.Namespace]string{labelled: "a Route names it again", later: "no longer labelled"} {
		clustertest.Eventually(t, count(ns, "old", 1))
		told(ns, "RevisionRestored", why)
		if _, err := ns.Get(knativeAutoscaling, "PodAutoscaler", "old"); !apierrors.IsNotFound(err) {
			t.Errorf("the inactive PodAutoscaler is still in %s: %v", ns.Name, err)
		}
	}

	t.Log("Nothing is left on record, so the part can go, with its rights.")
	clustertest.Eventually(t, func() error {
		records, err := c.Kube.CoreV1().ConfigMaps(cluster.ServerNamespace).List(t.Context(), metav1.ListOptions{LabelSelector: "scalebridge.dev/retired-revision"})
		if err == nil && len(records.Items) > 0 {
			return fmt.Errorf("still on record: %v", records.Items[0].Data)
		}
		return err
	})
	if without := mustHelm(t, c, turnOff...); strings.Contains(without, "--knative") || strings.Contains(without, "scalebridge:knative") {
		t.Errorf("the part is still in the manifest:\n%s", without)
	}

	requests, err := audit.Requests(cluster.ServerUser)
	clustertest.Must(t, err)
	for _, r := range requests {
		if strings.HasSuffix(r.Group, "knative.dev") && r.Namespace != labelled.Name && r.Namespace != later.Name {
			t.Errorf("a request outside the labelled namespaces: %s", r)
		}
	}
}
