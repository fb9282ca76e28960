package autoscaling

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Scale is the hub of the Scale versions. Unlike client-go's it keeps the selector as text, so
// that no conversion can fail on it or respell it.
type Scale struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	// Replicas is spec.replicas.
	Replicas int32
	// StatusReplicas is status.replicas.
	StatusReplicas int32
	// Selector is status.selector.
	Selector string
}
