package profiles

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/scaling/mapping"
)

func compileBuiltIn(t *testing.T) map[string]*mapping.Mapping {
	t.Helper()
	all, err := BuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	compiled := map[string]*mapping.Mapping{}
	for _, profile := range all {
		m, errs := mapping.Compile(profile.Spec.Mapping, nil)
		if len(errs) > 0 {
			t.Fatalf("%s: %v", profile.Name, errs)
		}
		if m.UsesOwnScale() {
			t.Errorf("%s leans on the kind's own Scale, for which the chart grants no right", profile.Name)
		}
		compiled[profile.Name] = m
	}
	return compiled
}

func TestBuiltInProfilesReadTheirKinds(t *testing.T) {
	type reading struct {
		Replicas         int32
		Status, Min, Max *int32
		Selector, Error  string
	}
	const binding = `status: {aggregatedStatus: [{clusterName: east, status: {replicas: 3}}, {clusterName: west, status: {}}, {clusterName: new}]}`
	const remote = "scalebridge.dev/member-cluster="
	compiled := compileBuiltIn(t)
	for _, test := range []struct {
		profile, component, object string
		want                       reading
	}{
		{"argo-rollout", "", `spec: {selector: {matchLabels: {app: web}}}`, reading{Replicas: 1, Selector: "app=web"}},
		{"argo-rollout", "", `{spec: {replicas: 5, workloadRef: {name: web}}, status: {HPAReplicas: 10, selector: "app=web"}}`,
			reading{Replicas: 5, Status: new(int32(10)), Selector: "app=web"}},
		{"function-mesh-function", "", `spec: {minReplicas: 2, maxReplicas: 5}`, reading{Replicas: 2, Min: new(int32(2)), Max: new(int32(5)),
			Selector: "compute.functionmesh.io/component=function,compute.functionmesh.io/name=x"}},
		{"function-mesh-sink", "", `spec: {replicas: 3}`, reading{Replicas: 3, Min: new(int32(1)),
			Selector: "compute.functionmesh.io/component=sink,compute.functionmesh.io/name=x"}},
		{"function-mesh-source", "", `spec: {}`, reading{Replicas: 1, Min: new(int32(1)),
			Selector: "compute.functionmesh.io/component=source,compute.functionmesh.io/name=x"}},
		{"ray-worker-group", "gpu", `spec: {workerGroupSpecs: [{groupName: cpu, replicas: 9, minReplicas: 9}, {groupName: gpu, maxReplicas: 4}]}`,
			reading{Max: new(int32(4)), Selector: "ray.io/cluster=x,ray.io/group=gpu,ray.io/node-type=worker"}},
		{"elasticsearch-node-set", "ingest", `spec: {nodeSets: [{name: master, count: 3}, {name: ingest, count: 2}]}`, reading{Replicas: 2,
			Selector: "common.k8s.elastic.co/type=elasticsearch,elasticsearch.k8s.elastic.co/cluster-name=x,elasticsearch.k8s.elastic.co/statefulset-name=x-es-ingest"}},
		{"opensearch-node-pool", "ingest", `spec: {nodePools: [{component: ingest, replicas: 2}]}`,
			reading{Replicas: 2, Selector: "opensearch.org/opensearch-cluster=x,opensearch.org/opensearch-nodepool=ingest"}},
		{"vmcluster-component", "vmselect", `spec: {vmselect: {}}`, reading{Replicas: 1,
			Selector: "app.kubernetes.io/component=monitoring,app.kubernetes.io/instance=x,app.kubernetes.io/name=vmselect,managed-by=vm-operator"}},
		{"vmcluster-component", "vminsert", `spec: {vmselect: {}}`, reading{
			Error: ".spec.vminsert.replicaCount is absent, and no defaultReplicas says what that means; set the count in the target, or mapping.defaultReplicas"}},
		{"cloudnative-pg-pooler", "", `{spec: {instances: 3}, status: {instances: 2}}`, reading{Replicas: 3, Status: new(int32(2)), Selector: "cnpg.io/poolerName=x"}},
		{"mariadb-maxscale", "", `{spec: {}, status: {replicas: 7}}`, reading{Replicas: 1, Selector: "app.kubernetes.io/instance=x,app.kubernetes.io/name=maxscale"}},
		{"zalando-connection-pooler", "", `spec: {numberOfInstances: 5, enableConnectionPooler: true}`,
			reading{Replicas: 2, Min: new(int32(1)), Selector: "application=db-connection-pooler,cluster-name=x,connection-pooler=x-pooler"}},
		{"zalando-connection-pooler", "", `spec: {enableConnectionPooler: false}`,
			reading{Min: new(int32(1)), Selector: "application=db-connection-pooler,cluster-name=x,connection-pooler=x-pooler"}},
		{"dragonfly", "", `spec: {}`, reading{Selector: "app=x,app.kubernetes.io/name=dragonfly,app.kubernetes.io/part-of=dragonfly"}},
		{"knative-revision", "", `status: {desiredReplicas: 4, actualReplicas: 3}`, reading{Replicas: 4, Status: new(int32(3)), Selector: "serving.knative.dev/revisionUID=u"}},
		{"knative-revision", "", `status: {}`, reading{Error: "replicasExpression cannot be evaluated: no such key: desiredReplicas"}},
		{"karmada-resource-binding", "east", binding, reading{Replicas: 3, Status: new(int32(3)), Selector: remote + "east"}},
		{"karmada-resource-binding", "west", binding, reading{Status: new(int32(0)), Selector: remote + "west"}},
		{"karmada-resource-binding", "new", binding, reading{Error: "replicasExpression cannot be evaluated: no such key: new"}},
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(test.object), &object.Object); err != nil {
			t.Fatal(err)
		}
		object.SetName("x")
		object.SetUID("u")
		var got reading
		if r, err := compiled[test.profile].Read(object, nil, test.component); err != nil {
			got.Error = err.Error()
		} else {
			got = reading{Replicas: r.Replicas, Status: r.StatusReplicas, Min: r.MinReplicas, Max: r.MaxReplicas, Selector: r.Selector.String()}
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s on %s (-want +got):\n%s", test.profile, test.object, diff)
		}
	}
}

func TestTheFittingProfileFollowsKindAndComponent(t *testing.T) {
	profile := func(name, kind, path string) scalebridgev1.ScaleProfile {
		return scalebridgev1.ScaleProfile{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       scalebridgev1.ScaleProfileSpec{Group: "example.com", Kind: kind, Mapping: scalebridgev1.Mapping{ReplicasPath: path}},
		}
	}
	all := []scalebridgev1.ScaleProfile{
		profile("whole", "Both", ".spec.size"), profile("part", "Both", ".spec.$(component).size"),
		profile("parts", "Parts", ".spec.$(component).size"),
		profile("one", "Twice", ".spec.a"), profile("other", "Twice", ".spec.b"),
	}
	for _, test := range []struct {
		apiVersion, kind, component, ownPath string
		want                                 []string
	}{
		{"example.com/v1", "Both", "", "", []string{"whole"}},
		{"example.com/v2", "Both", "web", "", []string{"part"}},
		{"example.org/v1", "Both", "", "", nil},
		{"example.com/v1", "Parts", "", "", []string{"parts"}},
		{"example.com/v1", "Parts", "", ".spec.dashboards.size", nil},
		{"example.com/v1", "Twice", "", "", []string{"one", "other"}},
	} {
		var got []string
		for _, fitting := range Fitting(all, &scalebridgev1.ScaleTargetSpec{
			TargetRef: scalebridgev1.TargetReference{APIVersion: test.apiVersion, Kind: test.kind},
			Component: test.component,
			Mapping:   &scalebridgev1.Mapping{ReplicasPath: test.ownPath},
		}) {
			got = append(got, fitting.Name)
		}
		if !cmp.Equal(test.want, got) {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
