package keepcount

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// specField is the Field of that name in spec.
type specField string

func (f specField) Locate(object *unstructured.Unstructured) (Place, error) {
	return specPlace{string(f), object}, nil
}

func (f specField) SamePath(other Field) bool { return other == f }

type specPlace struct {
	name   string
	object *unstructured.Unstructured
}

func (p specPlace) String() string   { return ".spec." + p.name }
func (p specPlace) Fields() []string { return []string{"spec", p.name} }
func (p specPlace) InList() bool     { return false }

func (p specPlace) Count() (int32, bool) {
	count, found, _ := unstructured.NestedInt64(p.object.Object, p.Fields()...)
	return int32(count), found
}

func (p specPlace) IsManagedAs(_ *unstructured.Unstructured, path fieldpath.Path) bool {
	return path.String() == p.String()
}

func (p specPlace) Writes(count int32) ([]webhook.Operation, error) {
	return []webhook.Operation{webhook.Set("/spec/"+p.name, count)}, nil
}

// fixture is the labelled namespace shop, in which an HPA scales the Deployment web.
type fixture struct {
	*Keeper
	namespace *corev1.Namespace
	hpa       *autoscalingv2.HorizontalPodAutoscaler
	hpas      cache.Store
	targets   map[*scalebridgev1.ScaleTarget]Field
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		fmt.Fprint(w, `{"resources": [{"name": "deployments", "kind": "Deployment", "namespaced": true}, {"name": "deployments/scale", "kind": "Scale"}]}`)
	}))
	t.Cleanup(host.Close)
	factory := informers.NewSharedInformerFactory(nil, 0)
	namespaces, hpas := factory.Core().V1().Namespaces(), factory.Autoscaling().V2().HorizontalPodAutoscalers()
	index, err := autoscalers.NewIndex(hpas, nil)
	must(t, err)
	f := &fixture{
		namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{scalebridgev1.KeepCountLabel: "enabled"}}},
		hpa:       hpaOf("apps/v1", "Deployment"),
		hpas:      hpas.Informer().GetStore(),
		targets:   map[*scalebridgev1.ScaleTarget]Field{},
	}
	must(t, namespaces.Informer().GetStore().Add(f.namespace))
	must(t, f.hpas.Add(f.hpa))
	f.Keeper = &Keeper{
		Namespaces: namespaces.Lister(), Autoscalers: index, Self: "server",
		Kinds:      kinds.NewResolver(discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: host.URL})),
		ScaleField: func(context.Context, schema.GroupVersionResource) Field { return specField("replicas") },
		Targets: func(context.Context, schema.GroupResource, cache.ObjectName) iter.Seq2[*scalebridgev1.ScaleTarget, Field] {
			return maps.All(f.targets)
		},
	}
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func hpaOf(apiVersion, kind string) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: apiVersion, Kind: kind, Name: "web"}},
	}
}

// front puts a ScaleTarget between the HPA and the Deployment.
func (f *fixture) front(t *testing.T, policy scalebridgev1.ExternalChangePolicy) {
	f.hpa = hpaOf("scalebridge.dev/v1", "ScaleTarget")
	must(t, f.hpas.Update(f.hpa))
	f.targets[&scalebridgev1.ScaleTarget{ObjectMeta: f.hpa.ObjectMeta, Spec: scalebridgev1.ScaleTargetSpec{ExternalChanges: policy}}] = nil
}

// web returns the Deployment. Each owner is as "flux/Apply: paused replicas", in which the names are fields of spec.
func web(count int64, owners ...string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "kind": "Deployment", "spec": map[string]any{"replicas": count}}}
	object.SetNamespace("shop")
	object.SetName("web")
	var entries []metav1.ManagedFieldsEntry
	for _, owner := range owners {
		who, names, _ := strings.Cut(owner, ": ")
		manager, operation, _ := strings.Cut(who, "/")
		fields := `{"f:spec":{"f:` + strings.ReplaceAll(names, " ", `":{},"f:`) + `":{}}}`
		entries = append(entries, metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationType(operation), FieldsV1: metav1.NewFieldsV1(fields)})
	}
	object.SetManagedFields(entries)
	return object
}

func update(t *testing.T, old, next *unstructured.Unstructured) *admissionv1.AdmissionRequest {
	t.Helper()
	raw := func(object *unstructured.Unstructured) runtime.RawExtension {
		data, err := json.Marshal(object)
		must(t, err)
		return runtime.RawExtension{Raw: data}
	}
	return &admissionv1.AdmissionRequest{
		Operation: admissionv1.Update, Namespace: "shop", Name: "web", OldObject: raw(old), Object: raw(next),
		Resource: metav1.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"},
		Kind:     metav1.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"},
	}
}
