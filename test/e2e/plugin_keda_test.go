package e2e

import "testing"

// No KEDA runs here, so there is no HPA, as with a scaler that KEDA cannot build.
func TestExplainFindsAKEDAScalerThatNeedsAnEnvironment(t *testing.T) {
	u := newPluginUser(t)
	u.Apply(targetCRD("keda.sh", "ScaledObject", "scaledobjects",
		"{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}"))
	u.Apply(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web}, spec: {
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web}, triggers: [{type: redis, metadata: {addressFromEnv: REDIS}}]}}`)
	u.finds("keda-hpa-web", "ScalerEnvUnresolved", "addressFromEnv", "spec.template")
	pluginWantText(t, u.run("explain").Stdout, "hpa/keda-hpa-web", "secretTargetRef")
	if result := u.run("explain", "hpa/other"); result.ExitCode != 2 {
		t.Errorf("want exit code 2 for an HPA that is not there: %s", result)
	}
}
