package argocd

import (
	"encoding/json"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(manifest string) (a Application) {
	if err := yaml.Unmarshal([]byte(manifest), &a); err != nil {
		panic(err)
	}
	return a
}

func web(labels, annotations map[string]string) Workload {
	return Workload{&metav1.ObjectMeta{Namespace: "shop", Name: "web", Labels: labels, Annotations: annotations}, schema.GroupKind{Group: "apps", Kind: "Deployment"}, "/spec/replicas"}
}

func TestOnlyARuleForThisCountIgnoresItAndThePatchMendsAnyOther(t *testing.T) {
	const ours = "group: apps, kind: Deployment, "
	for rule, want := range map[string]bool{
		ours + "jsonPointers: [/spec/replicas]":                                      true,
		ours + "jsonPointers: [/spec], name: web, namespace: shop":                   true,
		ours + "jqPathExpressions: [.spec.replicas]":                                 true,
		ours + `jqPathExpressions: ['. | select(.kind != "x") | .spec["replicas"]']`: true,
		"group: '*', kind: '*', managedFieldsManagers: [kube-controller-manager]":    true,
		ours + "jsonPointers: [/spec/replica]":                                       false,
		ours + "jsonPointers: [/spec/template]":                                      false,
		ours + "jqPathExpressions: [.status.replicas]":                               false,
		ours + "managedFieldsManagers: [kyverno]":                                    false,
		ours + "jsonPointers: [/spec/replicas], name: db":                            false,
		ours + "jsonPointers: [/spec/replicas], namespace: other":                    false,
		"kind: Deployment, jsonPointers: [/spec/replicas]":                           false,
		"group: apps, kind: StatefulSet, jsonPointers: [/spec/replicas]":             false,
	} {
		for _, policy := range []string{"", "syncPolicy: {automated: {}}", "syncPolicy: {syncOptions: [Prune=false]}"} {
			manifest, w := "spec: {ignoreDifferences: [{"+rule+"}], "+policy+"}", web(nil, nil)
			before := parse(manifest)
			if before.Ignores(w) != want || before.Protects(w) {
				t.Errorf("%s: it ignores: %t, protects: %t", manifest, before.Ignores(w), before.Protects(w))
			}
			patch := must(jsonpatch.DecodePatch(must(json.Marshal(before.ProtectingPatch(w)))))
			after := parse(string(must(patch.Apply(must(yaml.YAMLToJSON([]byte(manifest)))))))
			if !after.Protects(w) || after.Spec.IgnoreDifferences[0].Kind != before.Spec.IgnoreDifferences[0].Kind {
				t.Errorf("%s became %+v", manifest, after.Spec)
			}
		}
	}
}

func TestTheRulesOfTheConfigMapCountToo(t *testing.T) {
	const rule = "jsonPointers: [/spec/replicas]"
	for _, tc := range []struct {
		key, value string
		want       bool
	}{
		{".ignoreDifferences.apps_Deployment", rule, true},
		{".ignoreDifferences.all", "managedFieldsManagers: [kube-controller-manager]", true},
		{"", "apps/Deployment: {ignoreDifferences: '" + rule + "'}", true},
		{".ignoreDifferences.apps_StatefulSet", rule, false},
		{".ignoreDifferences.all", "{", false},
	} {
		if a := (Application{Settings: map[string]string{"resource.customizations" + tc.key: tc.value}}); a.Ignores(web(nil, nil)) != tc.want {
			t.Errorf("%+v: got the opposite", tc)
		}
	}
}

func TestAWorkloadsApplicationIsTheOneForThisCluster(t *testing.T) {
	const lists = "status: {resources: [{group: apps, kind: Deployment, namespace: shop, name: web}]}"
	all := []Application{
		parse("{metadata: {name: east, namespace: argocd}, spec: {destination: {name: east}}, " + lists + "}"),
		parse("{metadata: {name: home, namespace: argocd}, spec: {destination: {server: 'https://kubernetes.default.svc'}}, " + lists + "}"),
		parse("{metadata: {name: own, namespace: team}}"),
	}
	for want, w := range map[string]Workload{
		"home": web(nil, nil),
		"east": web(map[string]string{InstanceLabel: "east"}, nil),
		"own":  web(nil, map[string]string{TrackingAnnotation: "team_own:apps/Deployment:shop/web"}),
		"":     web(map[string]string{InstanceLabel: "elsewhere"}, nil),
	} {
		if got := Of(all, w); (got == nil) != (want == "") || got != nil && got.Name != want {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
}
