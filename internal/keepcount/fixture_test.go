package keepcount

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// specField is a path such as .spec.replicas, with two names.
type specField string

func (f specField) String() string  { return string(f) }
func (f specField) Steps() []string { return strings.Split(string(f), ".")[1:] }

func (f specField) Locate(object *unstructured.Unstructured) (Place, error) {
	return specPlace{f, object}, nil
}

type specPlace struct {
	specField
	object *unstructured.Unstructured
}

func (p specPlace) Fields() []string { return p.Steps() }
func (p specPlace) InList() bool     { return false }

func (p specPlace) Count() (int32, bool) {
	count, found, _ := unstructured.NestedInt64(p.object.Object, p.Fields()...)
	return int32(count), found
}

func (p specPlace) IsManagedAs(_ *unstructured.Unstructured, path fieldpath.Path) bool {
	return path.String() == p.String()
}

func (p specPlace) Writes(count int32) ([]webhook.Operation, error) {
	return []webhook.Operation{webhook.Set(strings.ReplaceAll(p.String(), ".", "/"), count)}, nil
}

var web = workload{"apps/v1", "Deployment", "deployments", "shop", "web"}

// fixture is the labelled namespace shop, in which an HPA holds the Deployment web at 6.
type fixture struct {
	*Keeper
	t         *testing.T
	clock     *clocktesting.FakeClock
	dynamic   *dynamicfake.FakeDynamicClient
	namespace *corev1.Namespace
	hpa       *autoscalingv2.HorizontalPodAutoscaler
	hpas      cache.Store
	targets   map[*scalebridgev1.ScaleTarget]Field
	groups    []*scalebridgev1.ScaleGroup
	// stored is the Deployment, or nil.
	stored *unstructured.Unstructured
	// mayScale is the server's right.
	mayScale bool
	// events are those of the Deployment, as "Reason: message".
	events []string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	host := fake.NewSimpleClientset()
	factory := informers.NewSharedInformerFactory(host, 0)
	namespaces, hpas := factory.Core().V1().Namespaces(), factory.Autoscaling().V2().HorizontalPodAutoscalers()
	index, err := autoscalers.NewIndex(hpas, nil)
	must(t, err)
	f := &fixture{
		t: t, clock: clocktesting.NewFakeClock(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)), dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme()),
		namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{scalebridgev1.KeepCountLabel: "enabled"}}},
		hpas:      hpas.Informer().GetStore(), targets: map[*scalebridgev1.ScaleTarget]Field{},
		stored: deployment(6, "kube-controller-manager/Update/scale: replicas"), mayScale: true,
	}
	must(t, namespaces.Informer().GetStore().Add(f.namespace))
	f.autoscale("apps/v1", "Deployment")
	host.PrependReactor("create", "selfsubjectaccessreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, &authorizationv1.SelfSubjectAccessReview{Status: authorizationv1.SubjectAccessReviewStatus{Allowed: f.mayScale}}, nil
	})
	f.dynamic.PrependReactor("*", "deployments", f.serveDeployment)
	f.start(Config{
		Host: host, Dynamic: f.dynamic, Namespaces: namespaces.Lister(), HPAs: hpas.Lister(), Autoscalers: index,
		Targets: func(context.Context, schema.GroupResource, cache.ObjectName) iter.Seq2[*scalebridgev1.ScaleTarget, Field] {
			return maps.All(f.targets)
		},
		Groups:  func(string) []*scalebridgev1.ScaleGroup { return f.groups },
		FieldAt: func(path string) Field { return specField(path) },
		Events:  f, Clock: f.clock, Setters: traces.DefaultSetters, Self: "server", Namespace: "home",
	})
	return f
}

// start replaces the Keeper, as a restart does.
func (f *fixture) start(config Config) {
	keeper, err := New(config)
	must(f.t, err)
	f.t.Cleanup(keeper.loop.ShutDown)
	f.Keeper = keeper
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) Warn(kind schema.GroupVersionKind, _ metav1.Object, reason, message string) {
	if kind.Kind == web.Kind {
		f.events = append(f.events, reason+": "+message)
	}
}

func (f *fixture) serveDeployment(action clienttesting.Action) (bool, runtime.Object, error) {
	if f.stored == nil {
		return true, nil, apierrors.NewNotFound(web.resource().GroupResource(), web.Name)
	}
	if action.GetSubresource() == "" {
		return true, f.stored.DeepCopy(), nil
	}
	if update, ok := action.(clienttesting.UpdateAction); ok {
		if !f.mayScale {
			return true, nil, apierrors.NewForbidden(web.resource().GroupResource(), web.Name, nil)
		}
		f.scale(countOf(update.GetObject().(*unstructured.Unstructured)), "nobody")
	}
	scale := f.stored.DeepCopy()
	scale.SetKind("Scale")
	return true, scale, nil
}

// scale sets the count as a write to the scale subresource does.
func (f *fixture) scale(count int64, manager string) {
	annotations := f.stored.GetAnnotations()
	f.stored = deployment(count, manager+"/Update/scale: replicas")
	f.stored.SetAnnotations(annotations)
}

func (f *fixture) autoscale(apiVersion, kind string) {
	f.hpa = &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: apiVersion, Kind: kind, Name: "web"}},
		Status:     autoscalingv2.HorizontalPodAutoscalerStatus{CurrentReplicas: 6, DesiredReplicas: 9},
	}
	must(f.t, f.hpas.Update(f.hpa))
}

func (f *fixture) deleteHPA() { must(f.t, f.hpas.Delete(f.hpa)) }

func (f *fixture) hpaIsNot(condition autoscalingv2.HorizontalPodAutoscalerConditionType, reason string, since time.Duration) {
	f.hpa.Status.Conditions = append(f.hpa.Status.Conditions, autoscalingv2.HorizontalPodAutoscalerCondition{
		Type: condition, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: metav1.NewTime(f.clock.Now().Add(-since)),
	})
}

func (f *fixture) underKEDA() {
	f.hpa.OwnerReferences = []metav1.OwnerReference{{APIVersion: "keda.sh/v1alpha1", Kind: "ScaledObject", Name: "web"}}
}

// front puts a ScaleTarget between the HPA and the Deployment.
func (f *fixture) front(policy scalebridgev1.ExternalChangePolicy) {
	f.autoscale("scalebridge.dev/v1", "ScaleTarget")
	f.targets[&scalebridgev1.ScaleTarget{ObjectMeta: f.hpa.ObjectMeta, Spec: scalebridgev1.ScaleTargetSpec{ExternalChanges: policy}}] = nil
}

// group puts a ScaleGroup there.
func (f *fixture) group() *scalebridgev1.ScaleGroup {
	f.autoscale("scalebridge.dev/v1", "ScaleGroup")
	f.groups = []*scalebridgev1.ScaleGroup{{
		ObjectMeta: f.hpa.ObjectMeta,
		Spec:       scalebridgev1.ScaleGroupSpec{Members: []scalebridgev1.GroupMember{{Name: "a", TargetRef: scalebridgev1.TargetReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}}}},
		Status:     scalebridgev1.ScaleGroupStatus{Members: []scalebridgev1.GroupMemberStatus{{Name: "a", Share: new(int32(4))}}},
	}}
	return f.groups[0]
}

// deployment returns web. Each owner is as "flux/Apply: paused replicas", in which the names are fields of spec.
func deployment(count int64, owners ...string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "kind": "Deployment", "spec": map[string]any{"replicas": count}}}
	object.SetNamespace("shop")
	object.SetName("web")
	var entries []metav1.ManagedFieldsEntry
	for _, owner := range owners {
		who, names, _ := strings.Cut(owner, ": ")
		parts := strings.Split(who+"/", "/")
		fields := `{"f:spec":{"f:` + strings.ReplaceAll(names, " ", `":{},"f:`) + `":{}}}`
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: parts[0], Operation: metav1.ManagedFieldsOperationType(parts[1]), Subresource: parts[2], FieldsV1: metav1.NewFieldsV1(fields),
		})
	}
	object.SetManagedFields(entries)
	return object
}

func countOf(object *unstructured.Unstructured) int64 {
	count, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	return count
}

// request returns a write of a count by one manager, who is given as an owner is.
func (f *fixture) request(count int64, writer string) *admissionv1.AdmissionRequest {
	raw := func(object any) runtime.RawExtension {
		data, err := json.Marshal(object)
		must(f.t, err)
		return runtime.RawExtension{Raw: data}
	}
	next, manager := deployment(count, writer), writer[:strings.Index(writer, "/")]
	request := &admissionv1.AdmissionRequest{
		Operation: admissionv1.Create, Namespace: "shop", Name: "web", Options: raw(metav1.UpdateOptions{FieldManager: manager}),
		Resource: metav1.GroupVersionResource(web.resource()), Kind: metav1.GroupVersionKind(web.kind()),
	}
	if f.stored != nil {
		next.SetAnnotations(f.stored.GetAnnotations())
		request.Operation, request.OldObject = admissionv1.Update, raw(f.stored)
	}
	request.Object = raw(next)
	return request
}

// admitted returns the object of a request as the webhook leaves it.
func (f *fixture) admitted(request *admissionv1.AdmissionRequest) *unstructured.Unstructured {
	f.t.Helper()
	steps, err := json.Marshal(append([]webhook.Operation{}, f.Admit(f.t.Context(), request).Patch...))
	must(f.t, err)
	patch, err := jsonpatch.DecodePatch(steps)
	must(f.t, err)
	patched, err := patch.Apply(request.Object.Raw)
	must(f.t, err)
	object := &unstructured.Unstructured{}
	must(f.t, object.UnmarshalJSON(patched))
	return object
}

func (f *fixture) write(count int64, writer string) {
	f.t.Helper()
	f.stored = f.admitted(f.request(count, writer))
}

// pass lets time go by, with a look of the controller at every second, and returns the counts that were stored.
func (f *fixture) pass(d time.Duration) (counts []int64) {
	f.t.Helper()
	for end := f.clock.Now().Add(d); !f.clock.Now().After(end); f.clock.Step(time.Second) {
		_ = f.sync(f.t.Context(), web.target().QueueKey()) // It is tried again.
		var entries []any
		for _, configMap := range f.entries() {
			entries = append(entries, &configMap)
		}
		must(f.t, f.ledger.informer.GetIndexer().Replace(entries, ""))
		counts = append(counts, countOf(f.stored))
	}
	return slices.Compact(counts)
}

func (f *fixture) entries() []corev1.ConfigMap {
	list, err := f.Host.CoreV1().ConfigMaps("home").List(f.t.Context(), metav1.ListOptions{})
	must(f.t, err)
	return list.Items
}
