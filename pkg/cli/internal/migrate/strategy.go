package migrate

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/cli/internal/manifest"
)

var hookRemedies = map[string]string{
	"pre":  "run it as an init container, or as a Job before the rollout",
	"mid":  "run it as an init container",
	"post": "run it as a Job after the rollout",
}

func (m *migration) convertStrategy(config manifest.Object) {
	spec := config.Get("spec")
	old := spec.Get("strategy")
	if !old.Exists() {
		spec.Delete("strategy") // Both kinds default to rolling, with 25% of surge and of unavailable pods.
		return
	}
	strategy, paramsField := spec.Reset("strategy"), "rollingParams"
	switch kind := old.Get("type"); appsv1.DeploymentStrategyType(kind.Text()) {
	case appsv1.DeploymentStrategyTypeRecreate:
		strategy.SetText("type", "Recreate")
		paramsField = "recreateParams"
	case appsv1.DeploymentStrategyTypeRolling, "":
		strategy.SetText("type", "RollingUpdate")
		convertPace(old.Get(paramsField), strategy)
	default:
		strategy.SetText("type", "RollingUpdate")
		convertPace(old.Get(paramsField), strategy)
		m.note(config, kind, "spec.strategy.type %s has no equivalent; the Deployment uses RollingUpdate", kind.Text())
	}

	var lost []string
	for _, key := range old.Keys() {
		if key != "type" && key != paramsField && !old.Get(key).IsEmpty() {
			lost = append(lost, key)
		}
	}
	params := old.Get(paramsField)
	for _, key := range params.Keys() {
		switch value := params.Get(key); {
		case value.IsEmpty(), paramsField == "rollingParams" && (key == "maxSurge" || key == "maxUnavailable"):
		case key == "timeoutSeconds":
			spec.Set("progressDeadlineSeconds", value)
			m.note(config, value, "spec.strategy.%s.timeoutSeconds became progressDeadlineSeconds, after which a Deployment reports the failure but does not roll back", paramsField)
		case hookRemedies[key] != "":
			m.noteHook(config, paramsField, key, value)
		default:
			lost = append(lost, paramsField+"."+key)
		}
	}
	if len(lost) > 0 {
		m.note(config, old, "no equivalent, since a Deployment has no deployer pod: spec.strategy.%s", strings.Join(lost, ", spec.strategy."))
	}
}

func (m *migration) noteHook(config manifest.Object, paramsField, stage string, hook manifest.Node) {
	const lost = "the %[2]s hook (spec.strategy.%[1]s.%[2]s.%[3]s) has no equivalent: %[4]s"
	if hook.Get("tagImages").IsEmpty() || hook.Get("execNewPod").Exists() {
		m.note(config, hook, lost, paramsField, stage, "execNewPod", hookRemedies[stage])
	}
	if !hook.Get("tagImages").IsEmpty() {
		m.note(config, hook, lost, paramsField, stage, "tagImages", "tag the image in your pipeline")
	}
}

// convertPace writes out both limits if either is given: beside one limit, a config's default for
// the other is 0, and a Deployment's is 25%.
func convertPace(params, strategy manifest.Node) {
	surge, unavailable := params.Get("maxSurge"), params.Get("maxUnavailable")
	if !surge.Exists() && !unavailable.Exists() {
		return
	}
	defaulted := appsv1.RollingDeploymentStrategyParams{MaxSurge: limitOf(surge), MaxUnavailable: limitOf(unavailable)}
	appsv1.SetDefaults_RollingDeploymentStrategyParams(&defaulted)
	pace := strategy.Map("rollingUpdate")
	set := func(key string, written manifest.Node, limit *intstr.IntOrString) {
		switch {
		case limit.Type == intstr.Int:
			pace.SetInt(key, limit.IntValue())
		case written.Exists():
			pace.Set(key, written)
		default:
			pace.SetText(key, limit.StrVal)
		}
	}
	set("maxSurge", surge, defaulted.MaxSurge)
	set("maxUnavailable", unavailable, defaulted.MaxUnavailable)
}

func limitOf(node manifest.Node) *intstr.IntOrString {
	if !node.Exists() {
		return nil
	}
	return new(intstr.Parse(node.Text()))
}
