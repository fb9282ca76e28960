package mapping

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestADecreaseThatDependsOnTheObjectIsDeniedUnlessKnownToBeSafe(t *testing.T) {
	const allow, deny = scalebridgev1.ScaleDownAllow, scalebridgev1.ScaleDownDeny
	type spec = scalebridgev1.Mapping
	object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"stateless": true, "durable": false, "role": "proxy"}}}
	safe := spec{ScaleDown: deny, SafeToScaleDown: "self.spec.stateless"}
	for name, test := range map[string]struct {
		profile, own spec
		object       *unstructured.Unstructured
		want         scalebridgev1.ScaleDownPolicy
	}{
		"nothing said":       {spec{}, spec{}, nil, allow},
		"always denied":      {spec{ScaleDown: deny}, spec{}, object, deny},
		"safe":               {safe, spec{}, object, allow},
		"no object":          {safe, spec{}, nil, deny},
		"unsafe":             {spec{SafeToScaleDown: "self.spec.durable"}, spec{}, object, deny},
		"an absent field":    {spec{SafeToScaleDown: "self.spec.absent"}, spec{}, object, deny},
		"no value":           {spec{SafeToScaleDown: "self.spec.?absent"}, spec{}, object, deny},
		"no bool":            {spec{SafeToScaleDown: "self.spec.role"}, spec{}, object, deny},
		"no CEL":             {spec{SafeToScaleDown: "(("}, spec{}, object, deny},
		"by the component":   {spec{SafeToScaleDown: "self.spec.role == component"}, spec{}, object, allow},
		"an own Allow":       {spec{SafeToScaleDown: "self.spec.durable"}, spec{ScaleDown: allow}, object, allow},
		"an own Deny":        {safe, spec{ScaleDown: deny}, object, deny},
		"an own expression":  {spec{ScaleDown: deny}, spec{SafeToScaleDown: "self.spec.stateless"}, object, allow},
		"some other count":   {safe, spec{ReplicasPath: ".spec.other"}, object, deny},
		"Allow and a reason": {spec{ScaleDown: allow, SafeToScaleDown: "self.spec.durable"}, spec{}, object, allow},
	} {
		if got := ScaleDownOf(Override(test.profile, &test.own)).For(test.object, "proxy"); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
