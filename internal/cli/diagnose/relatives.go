package diagnose

import (
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Relatives are the objects around an HPA that decide which advice can work.
type Relatives struct {
	// Controllers are the workload's controller, that one's controller, and so on. HPAControllers are the same of
	// the HPA, and are read only if there are Controllers.
	Controllers, HPAControllers []Relative
	// OwnerUngranted is set if the server is known to have no right on the kind of the last of the Controllers.
	OwnerUngranted bool
	// Neighbours are the facts of all HPAs in the namespace, also of this one.
	Neighbours []*Facts
	// Bypassed is a ScaleTarget for the count that the HPA writes directly.
	Bypassed *scalebridgev1.ScaleTarget
}

// Relative is an object, as far as it could be read.
type Relative struct {
	Ref metav1.OwnerReference
	// Kind is nil unless the kind is served and namespaced.
	Kind   *Kind
	Object *unstructured.Unstructured
	Scale  *autoscalingv1.Scale
}

func (r Relative) String() string { return r.Ref.Kind + " " + r.Ref.Name }

func (r Relative) groupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.Ref.APIVersion, r.Ref.Kind).GroupKind()
}

func (r Relative) kubectlName() string { return kubectlName(r.groupKind(), r.Ref.Name) }

func among(relatives []Relative, uid types.UID) bool {
	return slices.ContainsFunc(relatives, func(r Relative) bool { return r.Ref.UID == uid })
}

func (j *judge) neighbour(name string) *Facts {
	if i := slices.IndexFunc(j.Neighbours, func(other *Facts) bool { return other.HPA.Name == name }); i >= 0 {
		return j.Neighbours[i]
	}
	return nil
}
