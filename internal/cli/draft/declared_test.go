package draft

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

func TestThePathsThatACRDDeclaresComeBeforeAnyGuess(t *testing.T) {
	for name, tc := range map[string]struct {
		spec, path string
		status     map[string]any
		// want has the path, the observed count, and the start of the selector.
		want [3]string
	}{
		"beside a likelier name": {spec: "{replicas: 1, pool: {width: 2}}", status: map[string]any{"up": int64(2), "pods": "of=shop,tier=w"},
			want: [3]string{".spec.pool.width", "self.?status.?up.orValue(0)", "self.status.pods"}},
		"with a status that is never filled in": {spec: "{replicas: 1, pool: {width: 2}}", want: [3]string{".spec.pool.width", "", "{"}},
		"left out of the object":                {spec: "{replicas: 1}", want: [3]string{".spec.pool.width", "", "{"}},
		"with a selector of every pod": {spec: "{pool: {width: 2}}", status: map[string]any{"pods": "of=shop"},
			want: [3]string{".spec.pool.width", "", `{"component": "pool"`}},
		"unless another count is asked for": {spec: "{replicas: 1, pool: {width: 2}}", path: ".spec.replicas", status: map[string]any{"up": int64(2), "pods": "of=shop"},
			want: [3]string{".spec.replicas", "", "{"}},
	} {
		w := workload(t, tc.spec, "", "of=shop,tier=w,component=pool", "of=shop,tier=w,component=pool", "of=shop,component=head")
		w.Object.Object["status"] = tc.status
		w.Scale = &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.pool.width", StatusReplicasPath: ".status.up", LabelSelectorPath: new(".status.pods")}
		text, got := printed(t, w, tc.path)
		if got.ReplicasPath != tc.want[0] || got.StatusReplicas != tc.want[1] || !strings.HasPrefix(got.Selector, tc.want[2]) || strings.Contains(text, "no Scale") {
			t.Errorf("%s: want %q, got:\n%s", name, tc.want, text)
		}
	}
}

func TestComponentsWithShortNamesAreToldApart(t *testing.T) {
	for _, prefix := range []string{"starRocks", ""} {
		field := func(name string) string {
			if prefix == "" {
				return strings.ToLower(name[:1]) + name[1:] + "Spec"
			}
			return prefix + name + "Spec"
		}
		var spec, pods, want []string
		for name, c := range map[string]struct {
			label, count string
		}{"Fe": {"fe", "3"}, "Be": {"be", "3"}, "Cn": {"cn", "2"}, "FeProxy": {"fe-proxy", "3"}} {
			spec, want = append(spec, field(name)+": {replicas: "+c.count+"}"), append(want, field(name)+": count "+c.count+", pods "+c.count+"\n")
			for range c.count[0] - '0' {
				pods = append(pods, "app=starrocks,app.kubernetes.io/component="+c.label+",app.starrocks.ownerreference/name=shop-"+c.label)
			}
		}
		w := workload(t, "{"+strings.Join(spec, ", ")+"}", "", pods...)
		text, got := printed(t, w, "")
		for _, line := range want {
			if got.ReplicasPath != ".spec.$(component).replicas" || !strings.Contains(text, line) {
				t.Fatalf("want %q in:\n%s", line, text)
			}
		}
		if reading, err := read(t, got, w, field("Be")); err != nil || !strings.Contains(reading.Selector.String(), "=shop-be") {
			t.Errorf("got %v, %v", reading, err)
		}
	}
}
