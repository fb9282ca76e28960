package rules

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

// KindOf returns the kind in a reference. Its version is a hint.
func KindOf(ref *policyv1.WorkloadReference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
}

// NamesTheSame reports whether two references name one workload, in whichever version, or both the whole namespace.
func NamesTheSame(a, b *policyv1.WorkloadReference) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Name == b.Name && KindOf(a).GroupKind() == KindOf(b).GroupKind()
}
