package gather

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
)

// servedKinds are those of every fake cluster. Each has a scale subresource.
var servedKinds = map[string][]string{
	"v1":                      {"ReplicationController"},
	"apps/v1":                 {"Deployment", "ReplicaSet"},
	"example.com/v1":          {"Cache"},
	"keda.sh/v1alpha1":        {"ScaledObject"},
	"scalebridge.dev/v1":      {"ScaleTarget", "ScaleGroup", "ScaleProfile"},
	"apps.scalebridge.dev/v1": {"DeploymentConfig"},
}

// subresourceCount is in every Scale that a fake cluster serves, so that it can be told from a derived one.
const subresourceCount = 99

type fakeCluster struct {
	*Gatherer
	kubeFake    *kubefake.Clientset
	dynamicFake *dynamicfake.FakeDynamicClient
}

func newFakeCluster(t *testing.T, scope Scope, manifests ...string) fakeCluster {
	t.Helper()
	kube, listKinds := kubefake.NewClientset(), map[schema.GroupVersionResource]string{APIServices: "APIServiceList"}
	for version, kinds := range servedKinds {
		list := &metav1.APIResourceList{GroupVersion: version}
		for _, kind := range kinds {
			resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(version, kind))
			listKinds[resource] = kind + "List"
			list.APIResources = append(list.APIResources,
				metav1.APIResource{Name: resource.Resource, Kind: kind, Namespaced: true},
				metav1.APIResource{Name: resource.Resource + "/scale", Kind: "Scale", Group: "autoscaling", Version: "v1"})
		}
		kube.Resources = append(kube.Resources, list)
	}
	var objects []runtime.Object
	for _, manifest := range manifests {
		object := parse[unstructured.Unstructured](t, manifest)
		objects = append(objects, object)
		if typed, err := scheme.Scheme.New(object.GroupVersionKind()); err == nil {
			if err := errors.Join(utilyaml.Unmarshal([]byte(manifest), typed), kube.Tracker().Add(typed)); err != nil {
				t.Fatal(err)
			}
		}
	}
	client := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds, objects...)
	scale := parse[unstructured.Unstructured](t, fmt.Sprintf("{apiVersion: autoscaling/v1, kind: Scale, spec: {replicas: %d}, status: {selector: app=asked}}", subresourceCount))
	client.PrependReactor("get", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return action.GetSubresource() == "scale", scale.DeepCopy(), nil
	})
	scope.Progress = func(string) {}
	return fakeCluster{&Gatherer{Scope: scope, kube: kube, dynamic: client, collections: map[diagnose.Kind]func() *collection{}}, kube, client}
}

func (c fakeCluster) forbid(verb, resource string) {
	refuse := func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no"))
	}
	c.kubeFake.PrependReactor(verb, resource, refuse)
	c.dynamicFake.PrependReactor(verb, resource, refuse)
}

func (c fakeCluster) factsByHPA(t *testing.T) map[string]*diagnose.Facts {
	t.Helper()
	all, err := c.Facts(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	byHPA := map[string]*diagnose.Facts{}
	for _, facts := range all {
		byHPA[facts.HPA.Name] = facts
	}
	return byHPA
}

func parse[T any](t *testing.T, manifest string) *T {
	t.Helper()
	value := new(T)
	if err := utilyaml.Unmarshal([]byte(manifest), value); err != nil {
		t.Fatalf("%v in %s", err, manifest)
	}
	return value
}

// ref spells a reference to one of the servedKinds.
func ref(kind, name string) string {
	for version, kinds := range servedKinds {
		if slices.Contains(kinds, kind) {
			return fmt.Sprintf("apiVersion: %s, kind: %s, name: %s", version, kind, name)
		}
	}
	panic(kind + " is not served")
}

// manifestOf spells an object in the namespace "ns". Its controller, if it has one, is given by kind and name.
func manifestOf(kind, name, body string, controller ...string) string {
	typeMeta, _, _ := strings.Cut(ref(kind, name), ", name: ")
	var owners string
	if len(controller) > 0 {
		owners = fmt.Sprintf("{%s, uid: %s-%s, controller: true}", ref(controller[0], controller[1]), controller[0], controller[1])
	}
	return fmt.Sprintf("{%s, metadata: {namespace: ns, name: %s, uid: %s-%[2]s, ownerReferences: [%[4]s]}, %s}", typeMeta, name, kind, owners, body)
}

func deployment(name, labels string, controller ...string) string {
	return manifestOf("Deployment", name, fmt.Sprintf("spec: {replicas: 2, selector: {matchLabels: {%s}}, template: {metadata: {labels: {%[1]s}}}}", labels), controller...)
}

func hpa(name, target string) string {
	return fmt.Sprintf("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: ns, name: %s}, spec: {scaleTargetRef: {%s}}}", name, target)
}

func pod(namespace, name, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, uid: %[1]s-%[2]s, labels: {%[3]s}}}", namespace, name, labels)
}

func apiService(name, available string) string {
	_, group, _ := strings.Cut(name, ".")
	return fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: %s}, spec: {group: %s, service: {namespace: home, name: api}},
		status: {conditions: [{type: Available, status: %q, reason: Why, message: so}]}}`, name, group, available)
}

func TestATargetIsReadAsFarAsTheClusterAndTheRightsAllow(t *testing.T) {
	web := ref("Deployment", "web")
	for name, tc := range map[string]struct {
		scope                 Scope
		target, forbid, apiIs string
		// replicas is 0 if there must be no Scale.
		replicas  int32
		reason    metav1.StatusReason
		lookalike string
	}{
		"a survey derives the Scale":         {target: web, replicas: 2},
		"a namespace's HPAs ask for it":      {scope: Scope{Namespace: "ns"}, target: ref("Deployment", "web"), replicas: subresourceCount},
		"a kind in lower case":               {target: "apiVersion: apps/v1, kind: deployment, name: web", replicas: 2},
		"a right to get but not to list":     {target: web, forbid: "list", replicas: 2},
		"a missing target":                   {target: ref("Deployment", "other"), reason: metav1.StatusReasonNotFound},
		"a stale group":                      {target: "apiVersion: extensions/v1beta1, kind: Deployment, name: web", lookalike: "Deployment"},
		"a plural for a kind":                {target: "apiVersion: apps/v1, kind: deployments, name: web", lookalike: "Deployment"},
		"another project's kind of the name": {target: "apiVersion: other.io/v1, kind: Cache, name: web"},
		"an outage is no missing target":     {target: ref("Cache", "web"), apiIs: "False"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFakeCluster(t, tc.scope, deployment("web", "app: web"), apiService("v1.example.com", tc.apiIs))
			c.forbid(tc.forbid, "deployments")
			if err := c.discover(t.Context()); err != nil {
				t.Fatal(err)
			}
			facts := factsOf(t, hpa("web", tc.target))
			c.readTarget(t.Context(), facts)
			var replicas int32
			if facts.Scale != nil {
				replicas = facts.Scale.Spec.Replicas
			}
			var lookalike string
			for _, kind := range facts.Lookalikes {
				lookalike += kind.Kind
			}
			if replicas != tc.replicas || apierrors.ReasonForError(facts.TargetErr) != tc.reason || lookalike != tc.lookalike {
				t.Errorf("got %d replicas (%v), the error %v and the lookalike %q", replicas, facts.ScaleErr, facts.TargetErr, lookalike)
			}
		})
	}
}

func TestAGroupIsDownOnlyIfNoVersionAnswers(t *testing.T) {
	for name, tc := range map[string]struct {
		apiServices []string
		want        diagnose.API
	}{
		"served by the API server": {nil, diagnose.API{APIService: "v1.example.com"}},
		"available":                {[]string{apiService("v1.example.com", "True")}, diagnose.API{APIService: "v1.example.com", ServiceNamespace: "home"}},
		"unavailable":              {[]string{apiService("v1.example.com", "False")}, diagnose.API{APIService: "v1.example.com", ServiceNamespace: "home", Outage: "Why: so"}},
		"one version of two": {
			[]string{apiService("v1.example.com", "True"), apiService("v2.example.com", "False")}, diagnose.API{APIService: "v1.example.com", ServiceNamespace: "home"},
		},
	} {
		c := newFakeCluster(t, Scope{}, tc.apiServices...)
		if err := c.discover(t.Context()); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(tc.want, c.cluster.APIs["example.com"]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRivalsShareATargetOrAPod(t *testing.T) {
	byHPA := newFakeCluster(t, Scope{},
		deployment("web", "app: web"), deployment("canary", "app: web, track: canary"), deployment("db", "app: db"), deployment("idle", "app: idle"),
		hpa("web", ref("Deployment", "web")), hpa("canary", ref("Deployment", "canary")), hpa("db", ref("Deployment", "db")),
		hpa("idle", ref("Deployment", "idle")), hpa("twin", ref("Deployment", "idle")),
		pod("ns", "a", "app: web"), pod("ns", "b", "app: web, track: canary"), pod("ns", "c", "app: db, track: canary"), pod("elsewhere", "d", "app: db"),
	).factsByHPA(t)
	for name, want := range map[string]struct{ pods, rivals string }{
		"web": {"ab", "canary"}, "canary": {"b", "web"}, "db": {"c", ""}, "idle": {"", "twin"}, "twin": {"", "idle"},
	} {
		var pods []string
		for _, pod := range byHPA[name].Pods {
			pods = append(pods, pod.Name)
		}
		if slices.Sort(pods); strings.Join(pods, "") != want.pods || strings.Join(byHPA[name].Rivals, ",") != want.rivals {
			t.Errorf("%s: got the pods %v and the rivals %v, want %+v", name, pods, byHPA[name].Rivals, want)
		}
	}
}

func TestRequestsDoNotGrowWithTheNumberOfHPAs(t *testing.T) {
	requests := func(hpas int) int {
		var manifests []string
		for i := range hpas {
			name := fmt.Sprint("web", i)
			manifests = append(manifests, deployment(name, "app: "+name), hpa(name, ref("Deployment", name)), pod("ns", name, "app: "+name))
		}
		c := newFakeCluster(t, Scope{}, manifests...)
		if got := len(c.factsByHPA(t)); got != hpas {
			t.Fatalf("got the facts of %d HPAs, want %d", got, hpas)
		}
		return len(c.kubeFake.Actions()) + len(c.dynamicFake.Actions())
	}
	if one, many := requests(1), requests(20); one != many {
		t.Errorf("one HPA takes %d requests, and twenty take %d", one, many)
	}
}

func TestPodsThatMayNotBeListedAreUnknownAndNotNone(t *testing.T) {
	c := newFakeCluster(t, Scope{}, deployment("web", "app: web"), hpa("web", ref("Deployment", "web")))
	c.forbid("list", "pods")
	if err := c.factsByHPA(t)["web"].PodsErr; !apierrors.IsForbidden(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnOwnerIsUngrantedOnlyIfTheServersRoleIsKnownToLackIt(t *testing.T) {
	for rule, want := range map[string]bool{
		"": false,
		"apiGroups: [example.com], resources: [caches]": false,
		"apiGroups: [example.com], resources: ['*']":    false,
		"apiGroups: [example.com], resources: [queues]": true,
		"apiGroups: [other.io], resources: [caches]":    true,
	} {
		manifests := []string{manifestOf("Cache", "c", ""), deployment("web", "app: web", "Cache", "c"), hpa("web", ref("Deployment", "web"))}
		if rule != "" {
			manifests = append(manifests, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'scalebridge:targets'}, rules: [{verbs: [get], "+rule+"}]}")
		}
		if facts := newFakeCluster(t, Scope{}, manifests...).factsByHPA(t)["web"]; facts.OwnerUngranted != want || len(facts.Controllers) != 1 {
			t.Errorf("%q: got %v for the controllers %v", rule, facts.OwnerUngranted, facts.Controllers)
		}
	}
}

func TestAnObjectsFrontsAreWhatSetsItsCount(t *testing.T) {
	target := func(to, spec, selector string) string {
		return manifestOf("ScaleTarget", "t", fmt.Sprintf("spec: {targetRef: {%s}, %s}, status: {selector: %q}", to, spec, selector))
	}
	group := func(policy, member string) string {
		return manifestOf("ScaleGroup", "g", fmt.Sprintf("spec: {policy: %s, members: [{%s}]}", policy, member))
	}
	web, cache := ref("Deployment", "web"), ref("Cache", "c")
	for name, tc := range map[string]struct {
		beside []string
		want   string
	}{
		"its owner":                 {nil, "[Cache c]"},
		"its component":             {[]string{target(cache, "component: a", "app=web")}, "[Cache c ScaleTarget t]"},
		"another component":         {[]string{target(cache, "component: b", "app=db")}, "[Cache c]"},
		"a group through a target":  {[]string{target(web, "", ""), group("Proportional", "targetRef: {"+ref("ScaleTarget", "t")+"}")}, "[Cache c ScaleTarget t ScaleGroup g]"},
		"a group that observes":     {[]string{group("Observe", "targetRef: {"+web+"}")}, "[Cache c]"},
		"a member in another place": {[]string{group("Proportional", "cluster: far, targetRef: {"+web+"}")}, "[Cache c]"},
		"KEDA's default kind":       {[]string{manifestOf("ScaledObject", "s", "spec: {scaleTargetRef: {name: web}}")}, "[Cache c ScaledObject s]"},
	} {
		c := newFakeCluster(t, Scope{Namespace: "ns"}, append(tc.beside, manifestOf("Cache", "c", ""), deployment("web", "app: web", "Cache", "c"))...)
		object, err := c.Object(t.Context(), schema.GroupKind{Group: "apps", Kind: "Deployment"}, "web")
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(object.Fronts); got != tc.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, object.Err, tc.want)
		}
	}
}

func TestATargetIsUnsafeIfItAllowsWhatItsProfileDenies(t *testing.T) {
	for _, tc := range []struct {
		profile, spec string
		want          bool
	}{
		{"Deny", "scaleDown: Allow", true},
		{"Deny", "scaleDown: Deny", false},
		{"Deny", "scaleDown: Allow, mapping: {scaleDown: Allow}", false},
		{"Allow", "scaleDown: Allow", false},
	} {
		got := newFakeCluster(t, Scope{Namespace: "ns"},
			"{apiVersion: scalebridge.dev/v1, kind: ScaleProfile, metadata: {name: p}, spec: {mapping: {scaleDown: "+tc.profile+"}}}",
			manifestOf("ScaleTarget", "t", "spec: {profile: p, "+tc.spec+"}"),
			manifestOf("ScaleGroup", "g", "spec: {members: [{targetRef: {"+ref("ScaleTarget", "t")+"}}]}"),
		).UnsafeTargets(t.Context())
		if unsafe := len(got) == 1 && slices.Equal(got[0].Groups, []string{"g"}); unsafe != tc.want || len(got) > 0 != tc.want {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
}
