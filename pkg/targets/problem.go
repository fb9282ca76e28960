package targets

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// The reasons of a Ready condition that is False.
const (
	reasonProfileNotFound   = "ProfileNotFound"
	reasonProfileMismatch   = "ProfileMismatch"
	reasonKindNotInstalled  = "KindNotInstalled"
	reasonClusterScoped     = "ClusterScopedKind"
	reasonAccessNotChecked  = "AccessNotChecked"
	reasonMissingPermission = "MissingPermission"
	reasonTargetNotFound    = "TargetNotFound"
	reasonNoScale           = "NoScaleSubresource"
	reasonMappingFailed     = "MappingFailed"
	reasonUnreachable       = "Unreachable"
)

// Problem says why a ScaleTarget has no Scale. To a client it is 503.
type Problem struct {
	Reason, Message string
}

var _ apierrors.APIStatus = &Problem{}

func problemf(reason, format string, args ...any) error {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// AsProblem returns the Problem in err. Any other error is taken for a failure to reach the host.
func AsProblem(err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	return &Problem{Reason: reasonUnreachable, Message: err.Error()}
}

func (p *Problem) Error() string { return p.Message }

// Status returns the answer to a request.
func (p *Problem) Status() metav1.Status {
	status := apierrors.NewServiceUnavailable(p.Message).Status()
	if p.Reason == reasonTargetNotFound || p.Reason == reasonKindNotInstalled {
		status.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: scalebridgev1.CauseTargetGone, Field: "spec.targetRef", Message: p.Message}}}
	}
	return status
}

// EndsUnannounced reports whether the problem can end with no change of the ScaleTarget, its
// profile or its target, so that only another try will tell.
func (p *Problem) EndsUnannounced() bool {
	switch p.Reason {
	case reasonProfileNotFound, reasonProfileMismatch, reasonAccessNotChecked, reasonTargetNotFound, reasonMappingFailed:
		return false
	}
	return true
}
