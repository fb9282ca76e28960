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

// NotReadyError says why a ScaleTarget has no Scale. To a client it is 503.
type NotReadyError struct {
	Reason, Message string
}

var _ apierrors.APIStatus = &NotReadyError{}

func notReadyf(reason, format string, args ...any) error {
	return &NotReadyError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// AsNotReady returns the NotReadyError in err. Any other error is taken for a failure to reach the host.
func AsNotReady(err error) *NotReadyError {
	if notReady, ok := errors.AsType[*NotReadyError](err); ok {
		return notReady
	}
	return &NotReadyError{Reason: reasonUnreachable, Message: err.Error()}
}

func (e *NotReadyError) Error() string { return e.Message }

// Status returns the answer to a request.
func (e *NotReadyError) Status() metav1.Status {
	status := apierrors.NewServiceUnavailable(e.Message).Status()
	if e.Reason == reasonTargetNotFound || e.Reason == reasonKindNotInstalled {
		status.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: scalebridgev1.CauseTargetGone, Field: "spec.targetRef", Message: e.Message}}}
	}
	return status
}

// NeedsRequeue reports whether the error can end with no change of the ScaleTarget, its
// profile or its target, so that only another try will tell.
func (e *NotReadyError) NeedsRequeue() bool {
	switch e.Reason {
	case reasonProfileNotFound, reasonProfileMismatch, reasonAccessNotChecked, reasonTargetNotFound, reasonMappingFailed:
		return false
	}
	return true
}
