package profiles

import (
	"maps"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// A profile is no reason for a right: the kinds of all others are granted by whoever uses them.
var grantedByDefault = map[string]string{
	"dragonflies.dragonflydb.io":                   "Patch",
	"elasticsearches.elasticsearch.k8s.elastic.co": "Patch",
	"functions.compute.functionmesh.io":            "Patch",
	"maxscales.k8s.mariadb.com":                    "Patch",
	"opensearchclusters.opensearch.org":            "Patch",
	"poolers.postgresql.cnpg.io":                   "Patch",
	"postgresqls.acid.zalan.do":                    "Patch",
	"rayclusters.ray.io":                           "Patch",
	"resourcebindings.work.karmada.io":             "Read",
	"revisions.serving.knative.dev":                "Read",
	"rollouts.argoproj.io":                         "Patch",
	"sinks.compute.functionmesh.io":                "Patch",
	"sources.compute.functionmesh.io":              "Patch",
	"vmclusters.operator.victoriametrics.com":      "Patch",
}

func TestANewProfileAddsNoRightToTheChart(t *testing.T) {
	content, err := os.ReadFile("../../../artifacts/chart/built-in-targets.yaml")
	must(t, err)
	var granted map[string]string
	must(t, yaml.UnmarshalStrict(content, &granted))
	want := maps.Clone(grantedByDefault)
	for _, workload := range []string{
		"deployments.apps", "replicasets.apps", "statefulsets.apps", "replicationcontrollers",
		"deploymentconfigs.apps.openshift.io", "deploymentconfigs.apps.scalebridge.dev",
	} {
		want[workload] = "Scale"
	}
	if diff := cmp.Diff(want, granted); diff != "" {
		t.Errorf("the chart's default rights have changed (-want +got):\n%s", diff)
	}
}

func TestADefaultRightIsWhatItsProfileNeeds(t *testing.T) {
	needed := map[string]string{}
	for _, profile := range builtIn(t) {
		if name := resourceOf(&profile); len(pathsOf(&profile)) > 0 {
			needed[name] = "Patch"
		} else if needed[name] == "" {
			needed[name] = "Read"
		}
	}
	for name, access := range grantedByDefault {
		if needed[name] != access {
			t.Errorf("the chart grants %s on %s, whose profiles need %q", access, name, needed[name])
		}
	}
}
