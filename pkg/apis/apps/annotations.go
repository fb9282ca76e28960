package apps

// The annotations that carry, in the OpenShift view, the spec fields which OpenShift lacks.
// Conversion moves a well-formed one into the spec, so one that remains on an internal object is a mistake.
const (
	MinReplicasAnnotation  = "scalebridge.dev/min-replicas"
	MaxReplicasAnnotation  = "scalebridge.dev/max-replicas"
	RolloutGuardAnnotation = "scalebridge.dev/rollout-guard"
)
