package draft

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// workload is a Cache named shop, with the labels of each of its pods.
func workload(t *testing.T, spec, schema string, pods ...string) Workload {
	t.Helper()
	s := Workload{Object: &unstructured.Unstructured{}, Resource: "caches"}
	must(t, utilyaml.Unmarshal([]byte("{apiVersion: example.com/v1, kind: Cache, metadata: {name: shop, uid: u-1, labels: {app: web}}, spec: "+spec+"}"), &s.Object.Object))
	if schema != "" {
		must(t, yaml.Unmarshal([]byte("properties: {spec: "+schema+"}"), &s.Schema))
	}
	for _, pod := range pods {
		set, err := labels.ConvertSelectorToLabelsMap(pod)
		must(t, err)
		s.Pods = append(s.Pods, set)
	}
	return s
}

// printed returns the text of a draft, and the mapping that a server would get from it.
func printed(t *testing.T, s Workload, path string) (string, scalebridgev1.Mapping) {
	t.Helper()
	d, err := Guess(s, path)
	must(t, err)
	text, err := d.YAML()
	must(t, err)
	var profile scalebridgev1.ScaleProfile
	must(t, yaml.UnmarshalStrict([]byte(text), &profile))
	if diff := cmp.Diff(d.Mapping, profile.Spec.Mapping); diff != "" {
		t.Fatalf("printing changed the mapping:\n%s", diff)
	}
	return text, profile.Spec.Mapping
}

func TestEachShapeOfKindIsDrafted(t *testing.T) {
	const count = "{properties: {replicas: {type: integer}}}"
	for name, tc := range map[string]struct {
		workload   Workload
		path, text string
		want       scalebridgev1.Mapping
	}{
		"labels of one pod, one revision or this one object are left out": {
			workload: workload(t, "{port: 2, maxReplicas: 2, size: 2}", "",
				"of=shop,app=web,team=a,pod-template-hash=1,statefulset.kubernetes.io/pod-name=shop-0,role=master", "of=shop,app=web,team=a,pod-template-hash=1,role=replica"),
			want: scalebridgev1.Mapping{ReplicasPath: ".spec.size", Selector: `{"of": self.metadata.name}`}, text: "count 2, pods 2\n",
		},
		"a keyed list": {
			workload: workload(t, "{pools: [{poolName: a, count: 1}, {poolName: b, count: 2}]}", "", "set=shop-pool-a,x/revision-a=1", "set=shop-pool-b", "set=shop-pool-b"),
			want: scalebridgev1.Mapping{
				ReplicasPath: `.spec.pools[?(@.poolName=="$(component)")].count`, Components: "self.spec.pools.map(e, e.poolName)",
				Selector: `{"set": self.metadata.name + "-pool-" + component}`, RevisionLabels: []string{"x/revision-$(component)"},
			}, text: "b: count 2, pods 2\n",
		},
		"siblings, of which the schema knows more": {
			workload: workload(t, "{proxy: {replicas: 1}, queryNode: {}}", "{properties: {proxy: "+count+", queryNode: "+count+", index: "+count+"}}", "of=shop,is=proxy", "of=shop,is=querynode"),
			want: scalebridgev1.Mapping{
				ReplicasPath: ".spec.$(component).replicas", Components: `["index", "proxy", "queryNode"].filter(name, name in self.spec)`, DefaultReplicas: "1",
				Selector: `{"is": component.lowerAscii(), "of": self.metadata.name}`,
			},
		},
		"labels that are spelt unlike the fields": {
			workload: workload(t, "{gateway: {replicas: 1}, queryFrontend: {replicas: 1}}", "", "of=u-1,is=gateway", "of=u-1,is=query-frontend"),
			want: scalebridgev1.Mapping{
				ReplicasPath: ".spec.$(component).replicas", Components: `["gateway", "queryFrontend"].filter(name, name in self.spec)`,
				Selector: `{"is": {"gateway": "gateway", "queryFrontend": "query-frontend"}[component], "of": self.metadata.uid}`,
			},
		},
		"a map": {
			workload: workload(t, "{workers: {main: {replicas: 1}}}", "{properties: {workers: {additionalProperties: "+count+"}}}", "of=shop,group=main,is=worker", "of=shop,group=main,is=boss"),
			want: scalebridgev1.Mapping{
				ReplicasPath: ".spec.workers.$(component).replicas", Components: "self.spec.workers.map(name, name)",
				Selector: `{"group": component, "is": "worker", "of": self.metadata.name}`,
			},
		},
		"a count that only the schema has": {
			workload: workload(t, "{}", count, "of=shop", "of=shop"),
			want:     scalebridgev1.Mapping{ReplicasPath: ".spec.replicas", DefaultReplicas: "2", Selector: `{"of": self.metadata.name}`},
		},
		"another count, on request": {
			workload: workload(t, "{replicas: 2, router: {instances: 1}}", "", "of=shop,is=db", "of=shop,is=db", "of=shop,is=dbrouter"), path: ".spec.router.instances",
			want: scalebridgev1.Mapping{ReplicasPath: ".spec.router.instances", Selector: `{"is": "dbrouter", "of": self.metadata.name}`}, text: "#   .spec.replicas\n",
		},
		"several pods for each replica": {
			workload: workload(t, "{replicas: 1}", "", "of=shop", "of=shop"),
			want:     scalebridgev1.Mapping{ReplicasPath: ".spec.replicas", Selector: `{"of": self.metadata.name}`}, text: "has 2 pods, set podsPerReplica",
		},
		"no pods": {
			workload: workload(t, "{replicas: 1}", ""),
			want:     scalebridgev1.Mapping{ReplicasPath: ".spec.replicas", Selector: `{"app.kubernetes.io/instance": self.metadata.name}`}, text: "convention alone",
		},
	} {
		t.Run(name, func(t *testing.T) {
			text, got := printed(t, tc.workload, tc.path)
			if diff := cmp.Diff(tc.want, got); diff != "" || !strings.Contains(text, tc.text) || strings.Contains(text, "no Scale") {
				t.Errorf("want %q in:\n%s%s", tc.text, text, diff)
			}
		})
	}
}

func TestPodsOfOthersAreKeptOutOrPointedOut(t *testing.T) {
	s := workload(t, "{replicas: 1}", "", "of=shop,by=cache")
	s.Others = []labels.Set{{"of": "shop", "by": "db"}}
	if text, got := printed(t, s, ""); got.Selector != `{"by": "cache", "of": self.metadata.name}` {
		t.Error(text)
	}
	s.Others = s.Pods
	if text, _ := printed(t, s, ""); !strings.Contains(text, "1 of them are not this object's") {
		t.Error(text)
	}
	s.Pods = nil
	if text, got := printed(t, s, ""); got.Selector != `{"of": self.metadata.name}` || !strings.Contains(text, "it owns none") {
		t.Error(text)
	}
}

func TestWithoutACountTheErrorSaysWhatToDo(t *testing.T) {
	if _, err := Guess(workload(t, "{port: 80}", ""), ""); err == nil || !strings.Contains(err.Error(), "--replicas-path") {
		t.Errorf("got %v", err)
	}
	if _, err := Guess(workload(t, "{size: 1}", ""), ".spec.sise"); err == nil || !strings.Contains(err.Error(), "are: .spec.size") {
		t.Errorf("got %v", err)
	}
}

func TestAnyNameStaysTextInADraft(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 6))
	pieces := []string{"a", "in", "B", ".", `"`, "'", `\`, "$(component)", "#", ": ", "[", "é", "%s", "-", " "}
	name := func() (name string) {
		for range 1 + random.IntN(3) {
			name += pieces[random.IntN(len(pieces))]
		}
		return name
	}
	for range 200 {
		s, field, entry := workload(t, "{}", "", "of=shop"), name(), name()
		s.Object.Object["spec"] = map[string]any{
			field:                 []any{map[string]any{"name": entry, "replicas": int64(7)}},
			"x\nkind: Secret\n#y": map[string]any{"replicas": int64(1)},
		}
		text, got := printed(t, s, "")
		compiled, errs := mapping.Compile(got, nil)
		must(t, errs.ToAggregate())
		if reading, err := compiled.Read(s.Object, nil, entry); err != nil || reading.Replicas != 7 || strings.Contains(text, "Secret") {
			t.Fatal(fmt.Sprintf("%q, %q: %v\n", field, entry, err), text)
		}
	}
}
