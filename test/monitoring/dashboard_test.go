package monitoring

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

type sample struct {
	Labels string  `json:"labels"`
	Value  float64 `json:"value"`
}

type series struct {
	Series string `json:"series"`
	Values string `json:"values"`
}

type queryTest struct {
	Expr     string   `json:"expr"`
	EvalTime string   `json:"eval_time"`
	Samples  []sample `json:"exp_samples"`
}

type promtoolTest struct {
	Interval string      `json:"interval"`
	Input    []series    `json:"input_series"`
	Queries  []queryTest `json:"promql_expr_test"`
}

func TestEachPanelShowsWhatItsTitleSays(t *testing.T) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	clustertest.Must(t, json.Unmarshal([]byte(read(t, "artifacts/chart/dashboard.json")), &dashboard))
	var day struct {
		Series []series
		Panels map[string][][]sample
	}
	clustertest.Must(t, yaml.UnmarshalStrict([]byte(read(t, "test/monitoring/testdata/panels.yaml")), &day))
	if first := dashboard.Panels[0].Title; first != "Saved yesterday" {
		t.Errorf("the first panel is %q", first)
	}

	test, variables := promtoolTest{Interval: "1m", Input: day.Series}, strings.NewReplacer("$namespace", "shop", "$__rate_interval", "4m")
	for _, panel := range dashboard.Panels {
		want := day.Panels[panel.Title]
		if len(want) != len(panel.Targets) {
			t.Errorf("testdata/panels.yaml has %d results for the %d queries of %q", len(want), len(panel.Targets), panel.Title)
			continue
		}
		for i, target := range panel.Targets {
			// promtool compares exactly, and a rate is seldom exact.
			test.Queries = append(test.Queries, queryTest{"round(" + variables.Replace(target.Expr) + ")", "1d", want[i]})
		}
	}
	file, err := yaml.Marshal(map[string][]promtoolTest{"tests": {test}})
	clustertest.Must(t, err)
	path := filepath.Join(t.TempDir(), "panels.yaml")
	clustertest.Must(t, os.WriteFile(path, file, 0o600))
	run(t, "promtool", "test", "rules", path)
}
