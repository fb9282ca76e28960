package v1

// The labels by which a namespace asks for its workloads to be protected where they stand. Each is
// also an annotation, which exempts one HorizontalPodAutoscaler or workload with the value Disabled.
const (
	// GuardLabel puts the rollout guard in front of every scale subresource. It is LabelEnabled or LabelObserve.
	GuardLabel = "scalebridge.dev/guard"
	// KeepCountLabel keeps a write from resetting a count that an autoscaler sets. It is LabelEnabled or LabelObserve.
	KeepCountLabel = "scalebridge.dev/keep-count"
	// ScaleInLabel has an autoscaler's decrease take idle pods, and spare busy ones. It is LabelEnabled or LabelObserve.
	ScaleInLabel = "scalebridge.dev/scale-in"
	// KnativeLabel takes the pods from Knative Revisions that are superseded and failing. It is LabelRetire.
	KnativeLabel = "scalebridge.dev/knative"
)

// The values of those labels and annotations.
const (
	LabelEnabled  = "enabled"
	LabelObserve  = "observe"
	LabelRetire   = "retire"
	LabelDisabled = "disabled"
)

// KeptCountsAnnotation is where the server notes, on a workload, what the last write to each kept count asked for.
const KeptCountsAnnotation = "scalebridge.dev/kept-counts"

// AdoptedForAnnotation names the HorizontalPodAutoscaler for which the plugin's adopt made a ScaleTarget.
const AdoptedForAnnotation = "scalebridge.dev/adopted-for"

// ConditionHPALost is true on a ScaleTarget that a HorizontalPodAutoscaler did target, while none does.
const ConditionHPALost = "HPALost"

// GuardRaisesAnnotation, with the value LabelEnabled, lets the rollout guard raise a count for a revision that is above
// target while the HorizontalPodAutoscaler is silent. It is read from the scaled object of this API, its autoscaler, or else its namespace.
const GuardRaisesAnnotation = "scalebridge.dev/guard-raises"

// WarmupAnnotation says, on a pod or else on its namespace, for how long after turning ready a
// pod's metrics mean nothing.
const WarmupAnnotation = "scalebridge.dev/warmup"

// The annotations of a pod that safe scale-in reads.
const (
	// BusyAnnotation is "true" while the pod has work. The application or a sidecar sets it.
	BusyAnnotation = "scalebridge.dev/busy"
	// BusyAboveAnnotation, such as cpu=100m, makes the pod busy while that resource, or Pods metric, is above the value.
	BusyAboveAnnotation = "scalebridge.dev/busy-above"
	// BusyTimeoutAnnotation is how long a decrease waits for the pod. The default is 1h.
	BusyTimeoutAnnotation = "scalebridge.dev/busy-timeout"
)
