package mapping

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// ScaleDown is what a mapping says of decreases, for the ScaleTargets that say nothing.
type ScaleDown struct {
	policy scalebridgev1.ScaleDownPolicy
	safe   *expression
}

// ScaleDownOf compiles that part of a mapping alone. If it does not compile, it denies.
func ScaleDownOf(spec scalebridgev1.Mapping) ScaleDown {
	compiled, errs := Compile(scalebridgev1.Mapping{ScaleDown: spec.ScaleDown, SafeToScaleDown: spec.SafeToScaleDown}, nil)
	if len(errs) > 0 {
		return ScaleDown{policy: scalebridgev1.ScaleDownDeny}
	}
	return compiled.scaleDown
}

// Varies reports whether the policy depends on the object.
func (s ScaleDown) Varies() bool { return s.safe != nil && s.policy != scalebridgev1.ScaleDownAllow }

// For returns the policy for an object, which may be nil. Where it varies, whatever is not known to be
// safe is denied. An expression that fails is no error, since that would also stop the increases.
func (s ScaleDown) For(object *unstructured.Unstructured, component string) scalebridgev1.ScaleDownPolicy {
	if !s.Varies() {
		return cmp.Or(s.policy, scalebridgev1.ScaleDownAllow)
	}
	if object != nil {
		if safe, err := s.safe.holds(variablesOf(object, component)); err == nil && safe {
			return scalebridgev1.ScaleDownAllow
		}
	}
	return scalebridgev1.ScaleDownDeny
}
