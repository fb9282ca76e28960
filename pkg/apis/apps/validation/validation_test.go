package validation

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	"scalebridge.dev/scalebridge/pkg/apis/install"
)

var decoder = serializer.NewCodecFactory(install.NewScheme(), serializer.EnableStrict).UniversalDecoder()

// config decodes and defaults a valid config that has these further fields, in flow YAML.
func config(t *testing.T, group, metadata, spec string) *apps.DeploymentConfig {
	t.Helper()
	obj, err := runtime.Decode(decoder, []byte(`
apiVersion: `+group+`/v1
kind: DeploymentConfig
metadata: {name: web, namespace: shop, `+metadata+`}
spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app}]}}, `+spec+`}`))
	if err != nil {
		t.Fatal(err)
	}
	return obj.(*apps.DeploymentConfig)
}

func TestEachFaultIsReportedOnceAtItsField(t *testing.T) {
	const hook = `strategy: {type: Recreate, recreateParams: {mid: `
	for spec, want := range map[string]string{
		``: "",
		`strategy: {type: Recreate, rollingParams: {maxSurge: nonsense}}`: "",
		hook + `{failurePolicy: Abort, execNewPod: {command: [x]}}}}`:     "",
		`replicas: -1`:                                                                   "spec.replicas",
		`revisionHistoryLimit: -1`:                                                       "spec.revisionHistoryLimit",
		`minReplicas: 3, maxReplicas: 2`:                                                 "spec.minReplicas",
		`rolloutGuard: Sometimes`:                                                        "spec.rolloutGuard",
		`minReadySeconds: 600`:                                                           "spec.minReadySeconds",
		`selector: {app: other}`:                                                         "spec.template.metadata.labels",
		`triggers: [{}]`:                                                                 "spec.triggers[0].type",
		`triggers: [{type: ImageChange}]`:                                                "spec.triggers[0].imageChangeParams",
		`strategy: {type: Custom}`:                                                       "spec.strategy.type",
		`strategy: {type: BlueGreen}`:                                                    "spec.strategy.type",
		`strategy: {activeDeadlineSeconds: 0}`:                                           "spec.strategy.activeDeadlineSeconds",
		`strategy: {rollingParams: {timeoutSeconds: 0}}`:                                 "spec.strategy.rollingParams.timeoutSeconds",
		`strategy: {rollingParams: {maxSurge: "5"}}`:                                     "spec.strategy.rollingParams.maxSurge",
		`strategy: {rollingParams: {maxUnavailable: 101%}}`:                              "spec.strategy.rollingParams.maxUnavailable",
		`strategy: {rollingParams: {maxSurge: 0%, maxUnavailable: 0}}`:                   "spec.strategy.rollingParams.maxUnavailable",
		hook + `{failurePolicy: Abort}}}`:                                                "spec.strategy.recreateParams.mid",
		hook + `{failurePolicy: Shrug, execNewPod: {command: [x]}}}}`:                    "spec.strategy.recreateParams.mid.failurePolicy",
		hook + `{failurePolicy: Abort, execNewPod: {command: []}}}}`:                     "spec.strategy.recreateParams.mid.execNewPod.command",
		hook + `{failurePolicy: Abort, execNewPod: {command: [x], containerName: db}}}}`: "spec.strategy.recreateParams.mid.execNewPod.containerName",
	} {
		errs := ValidateDeploymentConfig(config(t, apps.GroupName, "", spec), apps.GroupName)
		if want == "" && len(errs) > 0 || want != "" && (len(errs) != 1 || errs[0].Field != want) {
			t.Errorf("with {%s} got %v, want one error at %q", spec, errs, want)
		}
	}
}

func TestAnAnnotationIsTakenOnlyInOpenShiftsGroupAndOnlyWellFormed(t *testing.T) {
	for _, test := range []struct{ group, annotation, want string }{
		{apps.OpenShiftGroupName, `min-replicas: "2"`, ""},
		{apps.OpenShiftGroupName, `rollout-guard: Observe`, ""},
		{apps.OpenShiftGroupName, `min-replicas: "02"`, "whole number"},
		{apps.OpenShiftGroupName, `max-replicas: "-1"`, "whole number"},
		{apps.OpenShiftGroupName, `max-replicas: "2147483648"`, "whole number"},
		{apps.OpenShiftGroupName, `max-replicas: ""`, "whole number"},
		{apps.OpenShiftGroupName, `rollout-guard: observe`, "Enabled, Observe or Disabled"},
		{apps.GroupName, `min-replicas: "2"`, "set spec.minReplicas instead"},
	} {
		errs := ValidateDeploymentConfig(config(t, test.group, "annotations: {scalebridge.dev/"+test.annotation+"}", ""), test.group)
		if test.want == "" && len(errs) > 0 || test.want != "" && (len(errs) != 1 || !strings.Contains(errs[0].Detail, test.want)) {
			t.Errorf("%s in %s: got %v, want %q", test.annotation, test.group, errs, test.want)
		}
	}
}

func TestTheDefaultsLeaveARolloutRoomToMove(t *testing.T) {
	for params, want := range map[string][2]string{
		``:                   {"25%", "25%"},
		`maxSurge: 2`:        {"2", "0"},
		`maxSurge: 0`:        {"0", "25%"},
		`maxUnavailable: 1`:  {"0", "1"},
		`maxUnavailable: 0%`: {"25%", "0%"},
	} {
		for _, group := range []string{apps.GroupName, apps.OpenShiftGroupName} {
			got := config(t, group, "", `strategy: {rollingParams: {`+params+`}}`).Spec.Strategy.RollingParams
			if *got.MaxSurge != intstr.Parse(want[0]) || *got.MaxUnavailable != intstr.Parse(want[1]) {
				t.Errorf("{%s} in %s: maxSurge is %s and maxUnavailable %s, want %v", params, group, got.MaxSurge, got.MaxUnavailable, want)
			}
		}
	}
}
