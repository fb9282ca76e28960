package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	scalebridgeclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// widgetGroup holds the Widgets that tests share. A test that changes the CRD, or the rights to
// it, makes a group of its own.
const widgetGroup = "widgets.example.com"

// widgetMapping maps a Widget without its own Scale.
const widgetMapping = `mapping: {replicasPath: .spec.size, selector: '{"widget": self.metadata.name}'}`

// widgetVersion is one version of a Widget, which has a Scale with no selector, and otherwise no schema.
func widgetVersion(name string, served, storage bool) string {
	return fmt.Sprintf(`{name: %s, served: %t, storage: %t,
    subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, name, served, storage)
}

func targetCRD(group, kind, plural string, versions ...string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]s}, versions: [%[4]s]}
`, group, kind, plural, strings.Join(versions, ", "))
}

func widgetCRD(group string) string {
	return targetCRD(group, "Widget", "widgets", widgetVersion("v1", true, true))
}

// targetKinds are the shared Widgets, and the Pipelines of the examples.
var targetKinds struct {
	sync.Mutex
	installed bool
}

// targetFixture is a namespace with helpers for ScaleTargets.
type targetFixture struct {
	*clustertest.Namespace
	t *testing.T
	// group is that of the Widgets.
	group string
}

func newTargetFixture(t *testing.T) *targetFixture {
	t.Helper()
	f := &targetFixture{Namespace: newNamespace(t), t: t, group: widgetGroup}
	targetKinds.Lock()
	defer targetKinds.Unlock()
	if !targetKinds.installed {
		f.Apply(widgetCRD(f.group))
		f.Apply(f.example("pipeline-crd.yaml"))
		f.Apply(f.example("scaleprofile.yaml"))
		f.waitForServerRight("example.com", "pipelines", "patch")
		f.letServer("get, list, watch, patch, update")
		targetKinds.installed = true
	}
	return f
}

// newPrivateTargetFixture has a group of Widgets that is not installed, and to which the server has no rights.
func newPrivateTargetFixture(t *testing.T) *targetFixture {
	t.Helper()
	ns := newNamespace(t)
	return &targetFixture{Namespace: ns, t: t, group: ns.Name + ".example.com"}
}

func (f *targetFixture) as(ns *clustertest.Namespace) *targetFixture {
	return &targetFixture{Namespace: ns, t: f.t, group: f.group}
}

func (f *targetFixture) asHPA() *targetFixture {
	f.t.Helper()
	client, err := f.Cluster.ServiceAccount(f.t.Context(), metav1.NamespaceSystem, "horizontal-pod-autoscaler")
	clustertest.Must(f.t, err)
	return f.as(f.As(client))
}

// pastTheWebhook writes as the server's own user, whose changes the webhook lets through as it
// would anyone's while the server is down.
func (f *targetFixture) pastTheWebhook() *targetFixture {
	f.t.Helper()
	client, err := f.Cluster.User(cluster.ServerUser, "system:masters")
	clustertest.Must(f.t, err)
	return f.as(f.As(client))
}

func (f *targetFixture) example(name string) string {
	f.t.Helper()
	return clustertest.ReadFile(f.t, clustertest.Path(f.t, "artifacts/examples/"+name))
}

// letServer gives the server rights to the Widgets as an administrator would, through aggregation.
func (f *targetFixture) letServer(verbs string) {
	f.t.Helper()
	f.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s, labels: {scalebridge.dev/aggregate-to-targets: "true"}}
rules: [{apiGroups: [%[1]s], resources: [widgets, widgets/scale], verbs: [%[2]s]}]`, f.group, verbs))
	f.waitForServerRight(f.group, "widgets", verbs[strings.LastIndex(verbs, " ")+1:])
}

func (f *targetFixture) waitForServerRight(group, resource, verb string) {
	f.t.Helper()
	clustertest.Eventually(f.t, func() error {
		review, err := f.Cluster.Kube.AuthorizationV1().SubjectAccessReviews().Create(f.t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: cluster.ServerUser, ResourceAttributes: &authorizationv1.ResourceAttributes{Group: group, Resource: resource, Verb: verb}},
		}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return fmt.Errorf("the server may not %s %s yet", verb, resource)
		}
		return err
	})
}

func (f *targetFixture) widgets() dynamic.ResourceInterface {
	return f.Client.Dynamic.Resource(schema.GroupVersionResource{Group: f.group, Version: "v1", Resource: "widgets"}).Namespace(f.Name)
}

func (f *targetFixture) applyWidget(name, spec string) {
	f.t.Helper()
	f.Apply(fmt.Sprintf("apiVersion: %s/v1\nkind: Widget\nmetadata: {name: %s}\nspec: %s", f.group, name, spec))
}

// patchWidget changes a Widget behind the server's back.
func (f *targetFixture) patchWidget(name, manager, patch string) {
	f.t.Helper()
	_, err := f.widgets().Patch(f.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager})
	clustertest.Must(f.t, err)
}

func (f *targetFixture) wantWidgetSize(name string, want int64) {
	f.t.Helper()
	widget, err := f.widgets().Get(f.t.Context(), name, metav1.GetOptions{})
	clustertest.Must(f.t, err)
	if got, _, _ := unstructured.NestedInt64(widget.Object, "spec", "size"); got != want {
		f.t.Fatalf("Widget %s has the size %d, want %d", name, got, want)
	}
}

// targetManifest is a ScaleTarget. more holds further fields of the spec, in YAML's flow style.
func targetManifest(name, apiVersion, kind, targetName, more string) string {
	return fmt.Sprintf("\napiVersion: scalebridge.dev/v1\nkind: ScaleTarget\nmetadata: {name: %s}\nspec: {targetRef: {apiVersion: %q, kind: %q, name: %q}, %s}\n",
		name, apiVersion, kind, targetName, more)
}

// widgetTarget is a ScaleTarget with the name of its Widget.
func (f *targetFixture) widgetTarget(name, more string) string {
	return targetManifest(name, f.group+"/v1", "Widget", name, more)
}

func (f *targetFixture) targets() scalebridgeclient.ScaleTargetInterface {
	return f.Client.Scalebridge.ScalebridgeV1().ScaleTargets(f.Name)
}

func (f *targetFixture) getScale(name string) (*autoscalingv1.Scale, error) {
	return f.targets().GetScale(f.t.Context(), name, metav1.GetOptions{})
}

func (f *targetFixture) putScale(name string, replicas int32) (*autoscalingv1.Scale, error) {
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
	return f.targets().UpdateScale(f.t.Context(), name, scale, metav1.UpdateOptions{})
}

func (f *targetFixture) scale(name string, replicas, want int32) {
	f.t.Helper()
	scale, err := f.putScale(name, replicas)
	clustertest.Must(f.t, err)
	if scale.Spec.Replicas != want {
		f.t.Fatalf("a write of %d to %s stored %d, want %d", replicas, name, scale.Spec.Replicas, want)
	}
}

// waitForCount waits until the Scale and the status both show a count, and the ScaleTarget is ready.
func (f *targetFixture) waitForCount(name string, want int32) (target *scalebridgev1.ScaleTarget) {
	f.t.Helper()
	clustertest.Eventually(f.t, func() error {
		scale, err := f.getScale(name)
		if err != nil {
			return err
		}
		if target, err = f.targets().Get(f.t.Context(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		if status := target.Status; scale.Spec.Replicas != want || !cmp.Equal(status.DesiredReplicas, &want) || status.ObservedGeneration != target.Generation ||
			!meta.IsStatusConditionTrue(status.Conditions, scalebridgev1.ConditionReady) {
			return fmt.Errorf("%s has the Scale %+v and the status %+v, want the count %d", name, scale.Spec, status, want)
		}
		return nil
	})
	return target
}

// waitForReady waits for a Ready condition with a reason, and each of the parts in its message.
func (f *targetFixture) waitForReady(name, reason string, parts ...string) {
	f.t.Helper()
	clustertest.Eventually(f.t, func() error {
		target, err := f.targets().Get(f.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ready := meta.FindStatusCondition(target.Status.Conditions, scalebridgev1.ConditionReady)
		if ready == nil || ready.Reason != reason || (ready.Status == metav1.ConditionTrue) != (reason == "Available") || !targetMentions(ready.Message, parts) {
			return fmt.Errorf("Ready is %+v, want the reason %s and a message with %q", ready, reason, parts)
		}
		return nil
	})
}

// waitForProblem also checks that a read and a write are 503 with the same explanation.
func (f *targetFixture) waitForProblem(name, reason string, parts ...string) {
	f.t.Helper()
	f.waitForReady(name, reason, parts...)
	_, err := f.getScale(name)
	f.wantRefusal(err, 503, parts...)
	_, err = f.putScale(name, 7)
	f.wantRefusal(err, 503, parts...)
}

func (f *targetFixture) wantRefusal(err error, code int32, parts ...string) {
	f.t.Helper()
	var got int32
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		got = status.Status().Code
	}
	if got != code || !targetMentions(err.Error(), parts) {
		f.t.Fatalf("got %d (%v), want %d with %q", got, err, code, parts)
	}
}

func targetMentions(message string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(message, part) })
}

// waitForHistory takes entries such as "External helm 4>0", newest first.
func (f *targetFixture) waitForHistory(name string, want ...string) {
	f.t.Helper()
	clustertest.Eventually(f.t, func() error {
		target, err := f.targets().Get(f.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var got []string
		for _, change := range target.Status.History {
			got = append(got, fmt.Sprintf("%s %s %d>%d", change.Reason, change.User, change.From, change.To))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the history is %q, want %q", got, want)
		}
		return nil
	})
}

// runPods stands in for an operator's pods. Each requests 200m of CPU.
func (f *targetFixture) runPods(name, labels string, count int) {
	f.t.Helper()
	f.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[3]d
  selector: {matchLabels: {run: %[1]s}}
  template:
    metadata: {labels: {run: %[1]s, %[2]s}}
    spec: {containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 200m}}}]}`, name, labels, count))
	f.WaitForReadyPods("run="+name, count)
}

// autoscale makes an HPA that wants one replica for each 100m of CPU.
func (f *targetFixture) autoscale(apiVersion, kind, name string) {
	f.t.Helper()
	f.Apply(fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[3]s}
spec:
  scaleTargetRef: {apiVersion: %[1]s, kind: %[2]s, name: %[3]s}
  maxReplicas: 10
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]`, apiVersion, kind, name))
}

func (f *targetFixture) waitForScalingActive(name, reason string) {
	f.t.Helper()
	clustertest.Eventually(f.t, func() error {
		hpa, err := f.Client.Kube.AutoscalingV2().HorizontalPodAutoscalers(f.Name).Get(f.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, condition := range hpa.Status.Conditions {
			if condition.Type == "ScalingActive" && condition.Reason == reason {
				return nil
			}
		}
		return fmt.Errorf("the HPA has the conditions %+v, want ScalingActive with the reason %s", hpa.Status.Conditions, reason)
	})
}
