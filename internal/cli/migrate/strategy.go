package migrate

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// convertStrategy converts the strategy in a field, and returns its timeout, which a Deployment has
// elsewhere. A patch has only a part of one, to which no default may be added.
func (m *migration) convertStrategy(config manifest.Object, holder manifest.Node, field string, patch bool) (timeout manifest.Node) {
	old := holder.Get(field)
	if !old.Exists() {
		if !patch {
			holder.Delete(field) // Both kinds default to rolling, with 25% of surge and of unavailable pods.
		}
		return timeout
	}
	strategy, paramsField := holder.Reset(field), paramsOf(old)
	if patch && !old.Get("type").Exists() && !old.Get(paramsField).Exists() {
		paramsField = "recreateParams"
	}
	strategy.CopyFields(old, patchDirective)
	switch kind := old.Get("type"); appsv1.DeploymentStrategyType(kind.Text()) {
	case appsv1.DeploymentStrategyTypeRecreate:
		if strategy.SetText("type", "Recreate"); patch {
			strategy.SetNull("rollingUpdate")
		}
	case appsv1.DeploymentStrategyTypeRolling, "":
		if !patch || kind.Exists() {
			strategy.SetText("type", "RollingUpdate")
		}
	default:
		strategy.SetText("type", "RollingUpdate")
		m.note(config, kind, "spec.strategy.type %s has no equivalent; the Deployment uses RollingUpdate", kind.Text())
	}
	if paramsField == "rollingParams" {
		convertPace(old.Get(paramsField), strategy, patch)
	}

	var lost []string
	for _, key := range old.Keys() {
		if key != "type" && key != patchDirective && key != paramsField && !old.Get(key).IsEmpty() {
			lost = append(lost, key)
		}
	}
	params := old.Get(paramsField)
	for _, key := range params.Keys() {
		switch value := params.Get(key); {
		case value.IsEmpty(), paramsField == "rollingParams" && (key == "maxSurge" || key == "maxUnavailable"):
		case key == "timeoutSeconds":
			timeout = value
			m.note(config, value, "spec.strategy.%s.timeoutSeconds became progressDeadlineSeconds, after which a Deployment reports the failure but does not roll back", paramsField)
		case hookRemedies[key] != "" && patch:
			m.note(config, value, "the change of the %s hook is dropped; patch its Job instead", key)
		case hookRemedies[key] != "":
		default:
			lost = append(lost, paramsField+"."+key)
		}
	}
	if len(lost) > 0 {
		m.note(config, old, "no equivalent, since a Deployment has no deployer pod: spec.strategy.%s", strings.Join(lost, ", spec.strategy."))
	}
	if strategy.IsEmpty() {
		holder.Delete(field)
	}
	return timeout
}

// paramsOf names the field that a strategy heeds.
func paramsOf(strategy manifest.Node) string {
	kind := appsv1.DeploymentStrategyType(strategy.Get("type").Text())
	if kind == appsv1.DeploymentStrategyTypeRecreate {
		return "recreateParams"
	}
	return "rollingParams"
}

// convertPace writes out both limits if either is given: beside one limit, a config's default for
// the other is 0, and a Deployment's is 25%.
func convertPace(params, strategy manifest.Node, patch bool) {
	surge, unavailable := params.Get("maxSurge"), params.Get("maxUnavailable")
	if !surge.Exists() && !unavailable.Exists() {
		return
	}
	if patch {
		strategy.Map("rollingUpdate").CopyFields(params, "maxSurge", "maxUnavailable")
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
