package scalebridge

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleProfile says how to scale one foreign kind, so that a ScaleTarget need only name its target.
type ScaleProfile struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	Spec ScaleProfileSpec
}

// ScaleProfileSpec names a kind and says where its count is.
type ScaleProfileSpec struct {
	Group    string
	Kind     string
	Mapping  Mapping
	Variants []MappingVariant
}

// MappingVariant overrides a profile's mapping for some components.
type MappingVariant struct {
	Components []string
	Mapping    Mapping
}

// FieldValue is a field that is written together with a count.
type FieldValue struct {
	Path  string
	Value string
}

// Mapping says how to read a Scale out of an object and where to write its count. Expressions are
// CEL, with the variables `self` (the target) and `component` (a string).
type Mapping struct {
	ReplicasPath       string
	ReplicasExpression string
	DefaultReplicas    string
	StatusReplicas     string
	Selector           string
	MinReplicas        string
	MaxReplicas        string
	RevisionLabels     []string
	AlsoSet            []FieldValue
	EffectiveReplicas  string
	PodsPerReplica     string
	AllowedReplicas    string
	Components         string
	ScaleDown          ScaleDownPolicy
	SafeToScaleDown    string
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleProfileList is a list of ScaleProfiles.
type ScaleProfileList struct {
	metav1.TypeMeta
	metav1.ListMeta

	Items []ScaleProfile
}
