package policyparams

import (
	"fmt"

	celtypes "github.com/google/cel-go/common/types"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// unreadable stands for a parameter that could not be read, and is an error in CEL. The library
// would refuse a request for a failed lookup before it looked at the policy. This way a false
// matchCondition still exempts the request, and failurePolicy and validationActions still decide.
type unreadable struct {
	metav1.PartialObjectMetadata
	err error
}

func newUnreadable(kind schema.GroupVersionKind, cause error) runtime.Object {
	u := &unreadable{err: fmt.Errorf("the Scalebridge server needs this policy's parameter, of the kind %s in %s, but %w", kind.Kind, kind.GroupVersion(), cause)}
	u.SetGroupVersionKind(kind)
	return u
}

// ToUnstructured and MarshalJSON are how the library turns an object into a CEL value.
func (u *unreadable) ToUnstructured() any          { return celtypes.WrapErr(u.err) }
func (u *unreadable) MarshalJSON() ([]byte, error) { return nil, u.err }

// needsParams is true of every parameter but an unreadable one. It keeps a policy from passing
// or mutating on a stand-in that its own expressions happen not to look at.
var needsParams = admissionregistrationv1.MatchCondition{Name: "scalebridge.dev/params", Expression: "params == null || params != null"}

// requireParams is the transform of the policies' informers.
func requireParams(obj any) (any, error) {
	switch policy := obj.(type) {
	case *admissionregistrationv1.ValidatingAdmissionPolicy:
		if policy.ManagedFields = nil; policy.Spec.ParamKind != nil {
			policy.Spec.MatchConditions = append(policy.Spec.MatchConditions, needsParams)
		}
	case *admissionregistrationv1.MutatingAdmissionPolicy:
		if policy.ManagedFields = nil; policy.Spec.ParamKind != nil {
			policy.Spec.MatchConditions = append(policy.Spec.MatchConditions, needsParams)
		}
	}
	return obj, nil
}
