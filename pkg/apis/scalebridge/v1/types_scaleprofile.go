package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleProfile says how to scale one foreign kind, so that a ScaleTarget need only name its target.
type ScaleProfile struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the kind and says where its count is.
	Spec ScaleProfileSpec `json:"spec"`
}

// ScaleProfileSpec names a kind and says where its count is.
type ScaleProfileSpec struct {
	// group is the API group of the kind.
	Group string `json:"group"`
	// kind is the kind that the profile describes.
	Kind string `json:"kind"`
	// mapping says how to read and write the kind's count.
	Mapping Mapping `json:"mapping"`
	// variants override the mapping, field by field, for the components that differ from the others.
	// +optional
	// +listType=atomic
	Variants []MappingVariant `json:"variants,omitempty"`
}

// MappingVariant overrides a profile's mapping for some components.
type MappingVariant struct {
	// components are the components that it is for. None may be in two variants.
	// +listType=atomic
	Components []string `json:"components"`
	// mapping has the fields that differ.
	Mapping Mapping `json:"mapping"`
}

// FieldValue is a field that is written together with a count.
type FieldValue struct {
	// path leads to the field, in the syntax of replicasPath.
	Path string `json:"path"`
	// value gives an int, a string or a bool. The variable `replicas` is the count that is written.
	Value string `json:"value"`
}

// Mapping says how to read a Scale out of an object and where to write its count. Expressions are
// CEL, with the variables `self` (the target) and `component` (a string). A plain number is an expression too.
type Mapping struct {
	// replicasPath is a JSONPath to the one field under .spec that holds the count. It may use
	// names, ['a.b'], [2] and [?(@.key=="value" && @.other=="value")]; $(component) stands for the component, as text.
	// If it and replicasExpression are left out, the target's own scale subresource is used.
	// +optional
	ReplicasPath string `json:"replicasPath,omitempty"`
	// replicasExpression gives the count of a read-only target, instead of replicasPath.
	// +optional
	ReplicasExpression string `json:"replicasExpression,omitempty"`
	// defaultReplicas gives the count while the field is absent. Without it, an absent count is unknown.
	// +optional
	DefaultReplicas string `json:"defaultReplicas,omitempty"`
	// statusReplicas gives the number of replicas that exist. If it is left out, the selected pods
	// that are neither terminating nor finished are counted.
	// +optional
	StatusReplicas string `json:"statusReplicas,omitempty"`
	// selector gives a selector string, a map of labels or a LabelSelector that matches the pods of the
	// replicas. If it is left out, the selector of the target's own scale subresource is used.
	// +optional
	Selector string `json:"selector,omitempty"`
	// minReplicas gives the target's own lower bound. The tighter of it and the ScaleTarget's wins.
	// +optional
	MinReplicas string `json:"minReplicas,omitempty"`
	// maxReplicas gives the target's own upper bound. The tighter of it and the ScaleTarget's wins.
	// +optional
	MaxReplicas string `json:"maxReplicas,omitempty"`
	// revisionLabels are the pod labels that tell revisions apart. Defaults to pod-template-hash,
	// controller-revision-hash, rollouts-pod-template-hash and deployment. They may hold $(component).
	// +optional
	// +listType=atomic
	RevisionLabels []string `json:"revisionLabels,omitempty"`
	// alsoSet are further fields, which are written in the same patch as replicasPath.
	// +optional
	// +listType=atomic
	AlsoSet []FieldValue `json:"alsoSet,omitempty"`
	// effectiveReplicas gives the count that the operator makes of `replicas`, the stored value. Null
	// means that there is no count: the observed count is shown, until a write takes over.
	// +optional
	EffectiveReplicas string `json:"effectiveReplicas,omitempty"`
	// podsPerReplica gives the number of selected pods that make one replica. Defaults to 1.
	// +optional
	PodsPerReplica string `json:"podsPerReplica,omitempty"`
	// allowedReplicas says whether the count `replicas` may be written. An autoscaler's write goes to
	// the next allowed count above; anyone else's is refused.
	// +optional
	AllowedReplicas string `json:"allowedReplicas,omitempty"`
	// components gives the list of the components that exist. Any other has no Scale.
	// +optional
	Components string `json:"components,omitempty"`
	// scaleDown is the default of spec.scaleDown in the ScaleTargets that use the mapping.
	// +optional
	ScaleDown ScaleDownPolicy `json:"scaleDown,omitempty"`
	// safeToScaleDown says whether the target, as it is now, loses no data by a decrease. Unless scaleDown
	// is Allow, it decides that default: Allow while it gives true, and otherwise Deny.
	// +optional
	SafeToScaleDown string `json:"safeToScaleDown,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleProfileList is a list of ScaleProfiles.
type ScaleProfileList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// items are the ScaleProfiles.
	Items []ScaleProfile `json:"items"`
}
