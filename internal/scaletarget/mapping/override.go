package mapping

import (
	"encoding/json"
	"reflect"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Override returns base with each field that a ScaleTarget overrides. A list is replaced as a whole,
// unless it is empty. What base says about its own count or its own pods is dropped with them.
// overrides may be nil.
func Override(base scalebridgev1.Mapping, overrides *scalebridgev1.Mapping) scalebridgev1.Mapping {
	if overrides == nil {
		return base
	}
	if overrides.ReplicasPath != "" || overrides.ReplicasExpression != "" {
		base.AlsoSet, base.EffectiveReplicas, base.SafeToScaleDown = nil, "", ""
	}
	if overrides.Selector != "" {
		base.PodsPerReplica = ""
	}
	return overlay(base, overrides)
}

// overlay goes field by field. The path and the expression are two ways to say one thing, so setting either replaces both.
func overlay(base scalebridgev1.Mapping, overrides *scalebridgev1.Mapping) scalebridgev1.Mapping {
	if overrides.ReplicasPath != "" || overrides.ReplicasExpression != "" {
		base.ReplicasPath, base.ReplicasExpression = "", ""
	}
	// An inherited expression would lift a Deny that was meant to hold.
	if overrides.ScaleDown != "" {
		base.SafeToScaleDown = ""
	}
	from, to := reflect.ValueOf(overrides).Elem(), reflect.ValueOf(&base).Elem()
	for i := range from.NumField() {
		value := from.Field(i)
		if emptyList := value.Kind() == reflect.Slice && value.Len() == 0; !value.IsZero() && !emptyList {
			to.Field(i).Set(value)
		}
	}
	return base
}

// Key identifies a mapping by all of its fields, for a cache of compiled ones.
func Key(spec scalebridgev1.Mapping) string {
	key, err := json.Marshal(&spec)
	utilruntime.Must(err) // A mapping is stored as JSON.
	return string(key)
}
