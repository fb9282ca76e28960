package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

type pluginExposure struct {
	Namespace, Name         string
	Unguarded, Guarded      *int32
	ExtraCPU, ExtraMemory   *string
	AppliesReset, Protected *bool
	Unknown                 []string
}

func (e pluginExposure) String() string {
	encoded, _ := json.Marshal(e) // It was decoded from JSON.
	return string(encoded)
}

// exposure returns what report says of one HPA.
func (u pluginUser) exposure(hpa string, fromAll bool) pluginExposure {
	u.t.Helper()
	var report struct{ Items []pluginExposure }
	result := u.must("report", "-o", "json", fmt.Sprint("--all-namespaces=", fromAll))
	clustertest.Must(u.t, json.Unmarshal([]byte(result.Stdout), &report))
	for _, e := range report.Items {
		if e.Namespace == u.Name && e.Name == hpa {
			return e
		}
	}
	u.t.Fatalf("hpa/%s is left out: %s", hpa, result)
	return pluginExposure{}
}

// reports waits until report's entry for web has all the parts.
func (u pluginUser) reports(parts ...string) {
	u.t.Helper()
	clustertest.Eventually(u.t, func() error {
		got := u.exposure("web", false).String()
		for _, part := range parts {
			if !strings.Contains(got, part) {
				return fmt.Errorf("want %s in %s", part, got)
			}
		}
		return nil
	})
}

func TestReportForetellsWhereTheRealHPAStopsInAStalledRollout(t *testing.T) {
	t.Parallel()
	const queue = `{type: External, external: {metric: {name: jobs}, target: {type: Value, value: "100"}}}`
	for name, tc := range map[string]struct {
		surge, metric, image string
		memory               int64
		label                bool
		unguarded            int32
	}{
		"to the maximum":   {surge: "50%", metric: pluginMemory, image: "web:never-ready", memory: 70, unguarded: 12},
		"to a fixed point": {surge: "2", metric: pluginMemory, image: "web:never-ready", memory: 66, unguarded: 7},
		"guarded":          {surge: "50%", metric: pluginMemory, image: "web:never-ready", memory: 70, unguarded: 12, label: true},
		"shared load":      {surge: "50%", metric: pluginCPU, image: "web:2", unguarded: 4},
		"a Value":          {surge: "2", metric: queue, image: "web:2", unguarded: 7},
	} {
		t.Run(name, func(t *testing.T) {
			u := newPluginUser(t)
			if tc.label {
				u.Label("scalebridge.dev/guard", "enabled")
			}
			u.SetLoad(metrics.Load{MilliCPU: 200, MemoryBytes: tc.memory << 20, External: map[string]float64{"jobs": 77}})
			u.Apply(pluginWorkload("Deployment", "web", 4) + "  minReadySeconds: 500\n  strategy: {rollingUpdate: {maxSurge: " + tc.surge + ", maxUnavailable: 0}}\n")
			u.WaitForReadyPods("app=web", 4)
			u.Apply(strings.Replace(pluginHPA("web", pluginDeploymentRef, tc.metric), "minReplicas: 1", "minReplicas: 4", 1))
			u.Kubectl("wait", "hpa/web", "--for=condition=ScalingActive", "--timeout="+clustertest.Patience.String())
			u.reports(fmt.Sprintf(`"Unguarded":%d,"Guarded":4,`, tc.unguarded), fmt.Sprint(`"Protected":`, tc.label))
			foretold := u.exposure("web", true)
			if foretold.String() != u.exposure("web", false).String() {
				t.Fatalf("-A says otherwise: %s", foretold)
			}
			stop := *foretold.Unguarded
			if tc.label {
				stop = *foretold.Guarded
				pluginWantText(t, strings.Join(strings.Fields(u.must("report").Stdout), " "), "web 4 12 4 800m 800Mi", "guard: yes (label)", "inflate: 1 of 1 HPA", "extra replicas: 8, CPU: 800m")
			}

			u.Kubectl("set", "image", "deployment/web", "app="+tc.image)
			u.Kubectl("wait", "deployment/web", fmt.Sprint("--for=jsonpath={.spec.replicas}=", stop), "--timeout="+clustertest.Patience.String())
			clustertest.Eventually(t, func() error {
				if pods := len(u.Pods("app=web")); pods < int(stop)+2 {
					return fmt.Errorf("%d pods run", pods)
				}
				return nil
			})
			// While pods start, the Deployment's status changes, and a write of the HPA may conflict with that.
			audit := shared.Audit()
			clustertest.Eventually(t, func() error {
				requests, err := audit.Requests(cluster.HPAUser)
				polls := slices.DeleteFunc(requests, func(r cluster.Request) bool {
					return r.Namespace != u.Name || r.IsWrite() || !strings.Contains(r.URI, "/scale")
				})
				if err == nil && len(polls) <= 5 {
					return fmt.Errorf("the HPA has polled %d times", len(polls))
				}
				return err
			})
			if got := u.Kubectl("get", "deployment/web", "-o=jsonpath={.spec.replicas}"); got != fmt.Sprint(stop) {
				t.Fatalf("the count went on from %d to %s", stop, got)
			}
			if tc.label {
				// The HPA's repeated writes are held ones, and no sign of a reset.
				u.healthy("web")
			}
		})
	}
}
