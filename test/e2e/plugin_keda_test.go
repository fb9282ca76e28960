package e2e

import (
	"strings"
	"testing"
)

// No KEDA runs here, so there is no HPA, as with a scaler that KEDA cannot build.
func TestExplainFindsAKEDAScalerThatNeedsAnEnvironment(t *testing.T) {
	u := newPluginUser(t)
	// Another test has a kind of the same name.
	const scaledObject = "scaledobject.keda.sh/web"
	u.Apply(targetCRD("keda.sh", "ScaledObject", "scaledobjects", pluginOpenVersion))
	u.Apply(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web}, spec: {
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web}, triggers: [{type: redis, metadata: {addressFromEnv: REDIS}}]}}`)
	finding := u.finds("keda-hpa-web", "ScalerEnvUnresolved", "addressFromEnv", "spec.template")
	pluginWantText(t, u.run("explain").Stdout, "hpa/keda-hpa-web", "secretTargetRef")
	if result := u.run("explain", "hpa/other"); result.ExitCode != 2 {
		t.Errorf("want exit code 2 for an HPA that is not there: %s", result)
	}
	u.findsOn(scaledObject, "ScalerEnvUnresolved")
	u.followsByEditing(scaledObject, finding, "s/addressFromEnv: REDIS/address: redis:6379/")

	u.findsOn(scaledObject, "NoAutoscaler", "KEDA has not looked at it")
	u.Kubectl("patch", scaledObject, "--type=merge", "-p", `{"spec":{"scaleTargetRef":{"apiVersion":null,"kind":null}},
  "status":{"conditions":[{"type":"Ready","status":"False","reason":"ScaledObjectCheckFailed","message":"no such host"}]}}`)
	u.loadFor(1)
	u.Apply(pluginWorkload("Deployment", "web", 1))
	// A second autoscaler is no remedy.
	u.looks(u.findsOn("deployment/web", "NoAutoscaler", "ScaledObject web", "no such host"))

	// KEDA would write its HPA anew from the ScaledObject, so that is what the advice changes.
	u.Apply(strings.Replace(pluginHPA("keda-hpa-web", "{apiVersion: apps/v1, kind: Deployment, name: wbe}", pluginCPU), "{name: keda-hpa-web}",
		"{name: keda-hpa-web, ownerReferences: [{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: web, controller: true, uid: "+
			u.Kubectl("patch", scaledObject, "--type=merge", "-p", `{"spec":{"scaleTargetRef":{"name":"wbe"}}}`, "-o=jsonpath={.metadata.uid}")+"}]}", 1))
	u.explains(scaledObject, "keda-hpa-web")
	finding = u.finds("keda-hpa-web", "TargetNotFound")
	u.cures("keda-hpa-web", finding, func() {
		u.paste(finding.Commands[0])
		u.Kubectl("patch", "hpa/keda-hpa-web", "-p", `{"spec":{"scaleTargetRef":`+u.Kubectl("get", scaledObject, "-o=jsonpath={.spec.scaleTargetRef}")+"}}")
	})
}
