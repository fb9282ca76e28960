package cli

import (
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/cli/gather"
)

func TestExplainNamesAKEDAScalerThatNeedsAnEnvironment(t *testing.T) {
	const (
		bridged = "{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web}"
		auth    = `
---
{apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, metadata: {namespace: ns, name: env}, spec: {env: [{parameter: host, name: HOST}]}}
---
{apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, metadata: {namespace: ns, name: secret}, spec: {secretTargetRef: [{parameter: host}]}}
---
{apiVersion: keda.sh/v1alpha1, kind: ClusterTriggerAuthentication, metadata: {name: shared}, spec: {env: [{parameter: host, name: HOST}]}}`
	)
	for _, tc := range []struct{ target, trigger, want string }{
		{bridged, "metadata: {hostFromEnv: HOST}", "uses hostFromEnv"},
		{"{apiVersion: scalebridge.dev/v1, kind: ScaleGroup, name: web}", "metadata: {hostFromEnv: HOST}", "a ScaleGroup lacks"},
		{bridged, "authenticationRef: {name: env}", "the env of TriggerAuthentication env"},
		{bridged, "authenticationRef: {name: shared, kind: ClusterTriggerAuthentication}", "the env of ClusterTriggerAuthentication shared"},
		{bridged, "authenticationRef: {name: secret}", ""},
		{bridged, "metadata: {host: queue, hostFromEnv: HOST}", ""},
		{"{name: web}", "metadata: {hostFromEnv: HOST}", ""},
	} {
		client, _ := fakeCluster(t, "{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {namespace: ns, name: web}, spec: {scaleTargetRef: "+tc.target+", triggers: [{"+tc.trigger+"}]}}"+auth)
		if others := gather.Scalers(t.Context(), client, gather.Scope{Namespace: "ns", Name: "other"}); len(others) > 0 {
			t.Errorf("%+v: it was taken for another HPA's", tc)
		}
		scalers := gather.Scalers(t.Context(), client, gather.Scope{})
		for _, before := range [][]diagnose.Report{nil, {{Namespace: "ns", Name: "keda-hpa-web", Status: diagnose.OK}}} {
			reports := diagnose.JudgeScalers(before, scalers)
			if tc.want == "" {
				if len(reports) != len(before) || verdict(reports) != nil {
					t.Errorf("%+v: got %+v", tc, reports)
				}
				continue
			}
			if len(reports) != 1 || reports[0].Name != "keda-hpa-web" || reports[0].Status != diagnose.Broken {
				t.Fatalf("%+v: got %+v", tc, reports)
			}
			if f := reports[0].Findings()[0]; f.Code != "ScalerEnvUnresolved" || !strings.Contains(f.Cause, tc.want) || !strings.Contains(f.Remedy, "secretTargetRef") {
				t.Errorf("%+v: got %+v", tc, f)
			}
		}
	}
}
