package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// profileCase tries a built-in profile on its kind.
type profileCase struct {
	// crd and example are files of the operator's project. Without them, there is a CRD with no
	// schema, and manifest is the object.
	crd, example, manifest string
	// status is set on the object, as a merge patch.
	status    string
	component string
	// count is read at first. A write of 4 then turns was into becomes in the spec; a read-only profile has neither.
	count        int32
	was, becomes string
}

var profileCases = map[string]profileCase{
	"argo-rollout":           {crd: "rollouts.argoproj.io", example: "rollout", count: 5, was: `"replicas":5`, becomes: `"replicas":4`},
	"function-mesh-function": {crd: "functions.compute.functionmesh.io", example: "function", count: 1, was: `"replicas":1`, becomes: `"replicas":4`},
	"function-mesh-sink":     {crd: "sinks.compute.functionmesh.io", example: "sink", count: 1, was: `"replicas":1`, becomes: `"replicas":4`},
	"function-mesh-source":   {crd: "sources.compute.functionmesh.io", example: "source", count: 1, was: `"replicas":1`, becomes: `"replicas":4`},
	"ray-worker-group":       {crd: "rayclusters.ray.io", example: "raycluster-multigroup", component: "large-cpu-group", count: 1, was: `"replicas":1`, becomes: `"replicas":4`},
	"opensearch-node-pool":   {crd: "opensearchclusters.opensearch.org", example: "opensearchcluster", component: "masters", count: 3, was: `"replicas":3`, becomes: `"replicas":4`},
	"vmcluster-component":    {crd: "vmclusters.operator.victoriametrics.com", example: "vmcluster", component: "vminsert", count: 2, was: `"replicaCount":2`, becomes: `"replicaCount":4`},
	"cloudnative-pg-pooler":  {crd: "poolers.postgresql.cnpg.io", example: "pooler", count: 1, was: `"instances":1`, becomes: `"instances":4`},
	"mariadb-maxscale":       {crd: "maxscales.k8s.mariadb.com", example: "maxscale", count: 2, was: `"replicas":2`, becomes: `"replicas":4`},
	"dragonfly":              {crd: "dragonflies.dragonflydb.io", example: "dragonfly", count: 2, was: `"replicas":2`, becomes: `"replicas":4`},
	"zalando-connection-pooler": {
		crd: "postgresqls.acid.zalan.do", example: "postgresql", count: 2, was: `{`, becomes: `{"connectionPooler":{"numberOfInstances":4},`,
	},
	"elasticsearch-node-set": {
		manifest:  "apiVersion: elasticsearch.k8s.elastic.co/v1\nkind: Elasticsearch\nmetadata: {name: logs}\nspec: {nodeSets: [{name: master, count: 3}, {name: ingest, count: 2}]}",
		component: "ingest", count: 2, was: `"count":2`, becomes: `"count":4`,
	},
	"knative-revision": {
		crd:      "revisions.serving.knative.dev",
		manifest: "apiVersion: serving.knative.dev/v1\nkind: Revision\nmetadata: {name: web-00001}\nspec: {containers: [{image: example.com/web}]}",
		status:   `{"status": {"desiredReplicas": 3, "actualReplicas": 2}}`, count: 3,
	},
	"karmada-resource-binding": {
		manifest:  "apiVersion: work.karmada.io/v1alpha2\nkind: ResourceBinding\nmetadata: {name: web}",
		status:    `{"status": {"aggregatedStatus": [{"clusterName": "west"}, {"clusterName": "east", "status": {"replicas": 3}}]}}`,
		component: "east", count: 3,
	},
}

// The real CRDs are large, and other tests install stand-ins under their names, so they get a
// cluster of their own. The server has the chart's rights alone.
func TestScaleTargetOnRealKinds(t *testing.T) {
	t.Parallel()
	file := func(t *testing.T, name string) string {
		return clustertest.ReadFile(t, clustertest.Testdata(t, "crds/"+name+".yaml"))
	}
	clustertest.Testdata(t, "crds")
	c := clustertest.Start(t, cluster.Options{})
	fixture := func(t *testing.T) *targetFixture {
		t.Parallel()
		return &targetFixture{Namespace: clustertest.NewNamespace(t, c), t: t}
	}
	builtIn, err := profiles.BuiltIn()
	clustertest.Must(t, err)

	for _, profile := range builtIn {
		test, ok := profileCases[profile.Name]
		if !ok {
			continue // The chart grants no right on its kind. Its sample is tested in internal/scaletarget/profiles.
		}
		if test.crd != "" {
			clustertest.Must(t, c.Apply(t.Context(), "", file(t, test.crd)))
		}
		t.Run(profile.Name, func(t *testing.T) {
			f := fixture(t)
			if test.example != "" {
				// These examples allow one replica only.
				test.manifest = strings.Replace(file(t, "examples/"+test.example), "  maxReplicas: 1\n", "  maxReplicas: 5\n", 1)
			}
			object := f.decodeTarget(test.manifest)
			if test.crd == "" {
				f.Apply(targetCRD(profile.Spec.Group, profile.Spec.Kind, profile.Annotations["scalebridge.dev/resource"], widgetVersion(object.GroupVersionKind().Version, true, true)))
			}
			f.tryProfile(profile.Name, test, object)
		})
	}

	t.Run("an HPA scales one worker group, and an apply that zeroes it is undone", func(t *testing.T) {
		f := fixture(t)
		manifest := strings.NewReplacer("ray-label-cluster", "train", "large-cpu-group", "gpu", "- replicas: 1\n    minReplicas: 1", "- minReplicas: 0").
			Replace(file(t, "examples/raycluster-multigroup"))
		ray := f.createTarget(f.decodeTarget(manifest))
		before := f.specOf(ray)
		f.runPods("gpu", "ray.io/cluster: train, ray.io/node-type: worker, ray.io/group: gpu", 1)
		f.SetLoad(metrics.Load{MilliCPU: 400})
		f.Apply(f.example("scaletarget-ray.yaml"))
		f.waitForCount("gpu-workers", 0)
		f.scale("gpu-workers", 1, 1)
		f.waitForCount("gpu-workers", 4)
		if got, want := f.specOf(ray), strings.Replace(before, `"replicas":0`, `"replicas":4`, 1); got != want {
			t.Errorf("the spec is\n%s\nwant\n%s", got, want)
		}

		f.pastTheWebhook().Apply(manifest)
		f.waitForHistory("gpu-workers", "Reverted scalebridge 0>4", "External "+cluster.FieldManager+" 4>0", "Requested "+cluster.HPAUser+" 1>4", "Requested admin 0>1")
	})

	t.Run("a Pooler's HPA goes from InvalidSelector to active", func(t *testing.T) {
		f := fixture(t)
		name := f.createTarget(f.decodeTarget(file(t, "examples/pooler"))).GetName()
		f.runPods("pooler", "cnpg.io/poolerName: "+name, 1)
		f.SetLoad(metrics.Load{MilliCPU: 300})
		f.autoscale("postgresql.cnpg.io/v1", "Pooler", name)
		f.waitForScalingActive(name, "InvalidSelector")

		f.Apply(targetManifest(name, "postgresql.cnpg.io/v1", "Pooler", name, ""))
		f.autoscale("scalebridge.dev/v1", "ScaleTarget", name)
		f.waitForScalingActive(name, "ValidMetricFound")
		f.waitForCount(name, 3)
	})

	t.Run("a Function keeps to its own maxReplicas", func(t *testing.T) {
		f := fixture(t)
		name := f.createTarget(f.decodeTarget(file(t, "examples/function"))).GetName()
		f.Apply(targetManifest(name, "compute.functionmesh.io/v1alpha1", "Function", name, ""))
		f.asHPA().scale(name, 9, 5)
		f.Kubectl("scale", "functions.compute.functionmesh.io", name, "--replicas=9")
		f.waitForCount(name, 9)
	})
}

func (f *targetFixture) tryProfile(profile string, test profileCase, object *unstructured.Unstructured) {
	f.t.Helper()
	f.createTarget(object)
	if test.status != "" {
		resource, err := f.Client.Resource(object.GroupVersionKind(), f.Name)
		clustertest.Must(f.t, err)
		_, err = resource.Patch(f.t.Context(), object.GetName(), types.MergePatchType, []byte(test.status), metav1.PatchOptions{}, "status")
		clustertest.Must(f.t, err)
	}
	before := f.specOf(object)
	f.Apply(targetManifest("t", object.GetAPIVersion(), object.GetKind(), object.GetName(), fmt.Sprintf("component: %q", test.component)))
	if target := f.waitForCount("t", test.count); target.Spec.Profile != profile || target.Status.Conditions[0].Message != "" {
		f.t.Errorf("the ScaleTarget has the profile %q and the conditions %+v", target.Spec.Profile, target.Status.Conditions)
	}
	if test.was == "" {
		_, err := f.putScale("t", 4)
		f.wantRefusal(err, 405)
		return
	}
	f.scale("t", 4, 4)
	if got, want := f.specOf(object), strings.Replace(before, test.was, test.becomes, 1); got != want || got == before {
		f.t.Errorf("the spec is\n%s\nwant\n%s", got, want)
	}
}

func (f *targetFixture) decodeTarget(manifest string) *unstructured.Unstructured {
	f.t.Helper()
	objects, err := cluster.Decode(manifest)
	clustertest.Must(f.t, err)
	objects[0].SetNamespace(f.Name)
	return objects[0]
}

func (f *targetFixture) createTarget(object *unstructured.Unstructured) *unstructured.Unstructured {
	f.t.Helper()
	clustertest.Must(f.t, f.Client.ApplyObjects(f.t.Context(), f.Name, object))
	return object
}

// specOf returns the live spec of an object, as JSON with sorted keys.
func (f *targetFixture) specOf(object *unstructured.Unstructured) string {
	f.t.Helper()
	live, err := f.Get(object.GetAPIVersion(), object.GetKind(), object.GetName())
	clustertest.Must(f.t, err)
	spec, err := json.Marshal(live.Object["spec"])
	clustertest.Must(f.t, err)
	return string(spec)
}
