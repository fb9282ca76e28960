package mapping

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/scale/bounds"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

type spec = scalebridgev1.Mapping

// decode reads YAML as a client reads an object: whole numbers become int64.
func decode(t testing.TB, document string) *unstructured.Unstructured {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(encoded, &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

func mustCompile(t testing.TB, s spec) *Mapping {
	t.Helper()
	m, errs := Compile(s, nil)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	return m
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func TestOverrideGoesFieldByField(t *testing.T) {
	base := spec{ReplicasPath: ".spec.a", Selector: "s", MinReplicas: "1", RevisionLabels: []string{"a"}}
	for _, test := range []struct {
		overrides *spec
		want      spec
	}{
		{nil, base},
		{&spec{MinReplicas: "2", MaxReplicas: "3"}, spec{ReplicasPath: ".spec.a", Selector: "s", MinReplicas: "2", MaxReplicas: "3", RevisionLabels: []string{"a"}}},
		{&spec{ReplicasExpression: "4", RevisionLabels: []string{"b"}}, spec{ReplicasExpression: "4", Selector: "s", MinReplicas: "1", RevisionLabels: []string{"b"}}},
	} {
		if diff := cmp.Diff(test.want, Override(base, test.overrides)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
	if got := Override(spec{ReplicasExpression: "4"}, &spec{ReplicasPath: ".spec.a"}); got.ReplicasExpression != "" {
		t.Errorf("a path left the expression %q in place", got.ReplicasExpression)
	}
}

func TestABadMappingNamesTheFieldAndThePosition(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	for _, test := range []struct {
		spec spec
		want string
	}{
		{spec{ReplicasPath: "spec.replicas"}, "replicasPath: at position 1: expected . or ["},
		{spec{ReplicasPath: ".status.replicas"}, "replicasPath: at position 1: must lead to a field under .spec"},
		{spec{ReplicasPath: ".$(component).replicas"}, "replicasPath: at position 1: must lead to a field under .spec"},
		{spec{ReplicasPath: ".spec"}, "replicasPath: at position 1: must lead to a field under .spec"},
		{spec{ReplicasPath: ".spec..replicas"}, "replicasPath: at position 7: expected a field name"},
		{spec{ReplicasPath: ".spec.*"}, "replicasPath: at position 7: expected a field name"},
		{spec{ReplicasPath: ".spec.a[*].b"}, "replicasPath: at position 9: expected an index"},
		{spec{ReplicasPath: ".spec.a[-1].b"}, "replicasPath: at position 9: expected an index"},
		{spec{ReplicasPath: ".spec.a[99999999999].b"}, "replicasPath: at position 9: expected an index"},
		{spec{ReplicasPath: ".spec.a[0:2].b"}, "replicasPath: at position 10: expected ]"},
		{spec{ReplicasPath: `.spec.a[?(@.n!="x")].b`}, "replicasPath: at position 14: expected =="},
		{spec{ReplicasPath: `.spec.ä[?(@.n=="x].b`}, `replicasPath: at position 21: expected "`},
		{spec{ReplicasPath: ".spec.$(name).b"}, "replicasPath: at position 7: the only variable is $(component)"},
		{spec{ReplicasPath: ".spec." + strings.Repeat("a", maxPathLength)}, "replicasPath: may not be more than 1024 bytes"},
		{spec{ReplicasPath: ".spec.a", ReplicasExpression: "1"}, "replicasExpression: cannot be set together"},
		{spec{Selector: "self.spec.\n  +"}, "selector: at position 2:3: Syntax error"},
		{spec{MinReplicas: "1 + other"}, "minReplicas: at position 1:5: undeclared reference to 'other'"},
		{spec{MaxReplicas: "component"}, "maxReplicas: at position 1:1: must give an int, not string"},
		{spec{DefaultReplicas: "1.5"}, "defaultReplicas: at position 1:1: must give an int, not double"},
		{spec{DefaultReplicas: "-1"}, "defaultReplicas: at position 1:1: defaultReplicas gives -1, but a count is"},
		{spec{Selector: "size(self)"}, "selector: at position 1:1: must give a selector string, a map of labels or a LabelSelector, not int"},
		{spec{Selector: `""`}, "selector: at position 1:1: selector gives no usable selector: it is empty"},
		{spec{Selector: `{?"a": self.spec.a}`}, ""},
		{spec{StatusReplicas: "size(self.a.map(x, self.a.map(y, y)))"}, ""},
		{spec{StatusReplicas: "size(self.a.map(x, self.a.map(y, self.a.map(z, z))))"}, "statusReplicas: at position 1:44: the estimated cost"},
		{spec{StatusReplicas: "size(" + strings.Repeat(ten+".map(x, ", 7) + "x" + strings.Repeat(")", 8)}, "statusReplicas: at position 1:"},
		{spec{StatusReplicas: strings.Repeat(" ", maxExpressionLength) + "1"}, "statusReplicas: may not be more than 4096 bytes"},
		{spec{RevisionLabels: []string{"no spaces"}}, "revisionLabels[0]: name part must consist of"},
	} {
		_, errs := Compile(test.spec, field.NewPath("mapping"))
		var got string
		if len(errs) > 0 {
			got = strings.TrimPrefix(errs[0].Field, "mapping.") + ": " + errs[0].Detail
		}
		if !strings.HasPrefix(got, test.want) || (test.want == "" && got != "") {
			t.Errorf("%.100v:\n got %s\nwant %s", test.spec, got, test.want)
		}
	}
}

func TestWhatIsNoCountIsNeverReadAsOne(t *testing.T) {
	for _, m := range []struct {
		spec  spec
		field string
	}{
		{spec{ReplicasPath: ".spec.size"}, ".spec.size"},
		{spec{ReplicasExpression: "self.spec.size"}, "replicasExpression"},
		{spec{ReplicasExpression: "1", StatusReplicas: "self.spec.size"}, "statusReplicas"},
		{spec{ReplicasExpression: "1", MaxReplicas: "self.spec.size"}, "maxReplicas"},
	} {
		m.spec.Selector = `"app=a"`
		compiled := mustCompile(t, m.spec)
		for _, value := range []string{`"3"`, "2.5", "-1", "2147483648", "4294967299", "1e30", "true", "[3]", "{a: 3}"} {
			_, err := compiled.Read(decode(t, "spec: {size: "+value+"}"), nil, "")
			wantError(t, err, m.field, "a count is a whole number from 0 to 2147483647")
		}
		if _, err := compiled.Read(decode(t, "spec: {size: 2147483647}"), nil, ""); err != nil {
			t.Error(err)
		}
	}
}

func TestAnAbsentCountIsUnknownWithoutADefault(t *testing.T) {
	for _, s := range []spec{{ReplicasPath: ".spec.web.size"}, {ReplicasExpression: "self.spec.?web.?size"}} {
		for _, document := range []string{"spec: {}", "spec: {web: {}}", "spec: {web: {size: null}}"} {
			s.Selector, s.DefaultReplicas = `"app=a"`, ""
			_, err := mustCompile(t, s).Read(decode(t, document), nil, "")
			wantError(t, err, "no defaultReplicas")

			s.DefaultReplicas = "3"
			if r, err := mustCompile(t, s).Read(decode(t, document), nil, ""); err != nil || r.Replicas != 3 {
				t.Errorf("%s: got %+v, %v; want the default, 3", document, r, err)
			}
		}
	}
}

func TestAnEntryMustBeThereExactlyOnce(t *testing.T) {
	m := mustCompile(t, spec{ReplicasPath: `.spec.groups[?(@.name=="$(component)")].size`, DefaultReplicas: "1", Selector: `"app=a"`})
	object := decode(t, "spec: {groups: [{name: small}, {name: large}, 7, {name: large}]}")
	for component, want := range map[string]string{
		"gpu":   `.spec.groups has no entry whose name is "gpu", and needs exactly one; it has: small, large, large`,
		"large": `.spec.groups has 2 entries whose name is "large"`,
		"":      "the mapping needs a component, but none is set",
	} {
		_, err := m.Read(object, nil, component)
		wantError(t, err, want)
	}
	_, err := m.Read(decode(t, "spec: {}"), nil, "gpu")
	wantError(t, err, "it has: none")
	_, err = m.Read(decode(t, "spec: {groups: {}}"), nil, "gpu")
	wantError(t, err, ".spec.groups is an object, not a list")
}

func TestASelectorIsNeverEmptyAndAlwaysSuitsTheHPA(t *testing.T) {
	m := mustCompile(t, spec{ReplicasExpression: "1", Selector: "self.selector"})
	for value, want := range map[string]string{
		`"app=web,tier!=db"`:        "app=web,tier notin (db)",
		`{b: "", a: x}`:             "a=x,b=",
		`{matchLabels: x}`:          "matchLabels=x",
		`{matchLabels: {app: web}}`: "app=web",
		`{matchExpressions: [{key: a, operator: In, values: [x, z]}, {key: b, operator: DoesNotExist}]}`: "a in (x,z),!b",
	} {
		r, err := m.Read(decode(t, "selector: "+value), nil, "")
		if err != nil || r.Selector.String() != want {
			t.Errorf("%s: got %+v, %v; want %s", value, r, err, want)
		}
		if _, err := metav1.ParseToLabelSelector(want); err != nil {
			t.Errorf("the scale client cannot parse %s: %v", want, err)
		}
	}
	for _, value := range []string{`""`, `" "`, "{}", "null", "{matchLabels: {}}", "3", "[a]", "{a: 3}", "{a: null}", `"size>3"`, `"a=(b"`, `{a: "x,b=y"}`, "{matchLabel: {a: b}}"} {
		_, err := m.Read(decode(t, "selector: "+value), nil, "")
		wantError(t, err, "selector gives no usable selector")
	}
}

func TestTheOwnScaleFillsWhatTheMappingLeavesOut(t *testing.T) {
	own := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 3}, Status: autoscalingv1.ScaleStatus{Replicas: 2, Selector: "a!=b"}}
	r, err := mustCompile(t, spec{}).Read(nil, own, "")
	if err != nil || r.Replicas != 3 || *r.StatusReplicas != 2 || r.Selector.String() != "a notin (b)" {
		t.Errorf("passed through: got %+v, %v", r, err)
	}

	own.Status.Selector = ""
	_, err = mustCompile(t, spec{}).Read(nil, own, "")
	wantError(t, err, "set mapping.selector")
	r, err = mustCompile(t, spec{Selector: `{"app": self.name}`}).Read(decode(t, "name: web"), own, "")
	if err != nil || r.Replicas != 3 || r.StatusReplicas != nil || r.Selector.String() != "app=web" {
		t.Errorf("with a selector: got %+v, %v", r, err)
	}
}

func TestTheTighterBoundWins(t *testing.T) {
	m := mustCompile(t, spec{ReplicasExpression: "1", Selector: `"a=b"`, MinReplicas: "self.?min", MaxReplicas: "self.?max"})
	r, err := m.Read(decode(t, "{min: 1, max: 5}"), nil, "")
	if err != nil {
		t.Fatal(err)
	}
	want := bounds.Limits{Min: &bounds.Bound{Replicas: 2, Name: "spec.minReplicas"}, Max: &bounds.Bound{Replicas: 5, Name: "the target's own maxReplicas"}}
	if diff := cmp.Diff(want, r.Limits(bounds.FromSpec(new(int32(2)), new(int32(9))))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnExpressionStopsAtTheCostLimitOnALargeTarget(t *testing.T) {
	m := mustCompile(t, spec{ReplicasExpression: "size(self.a.filter(x, self.a.exists(y, y == 1)))", Selector: `"a=b"`})
	_, err := m.Read(decode(t, "a: ["+strings.Repeat("0,", 1000)+"0]"), nil, "")
	wantError(t, err, "replicasExpression", "cost limit exceeded")
}
