package hostinformers

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
)

// Admission goes before the other plugins. No write may pass while the cluster's rules are unknown;
// it says so at once and names the right, where they would wait 10 s and say "not yet ready".
type Admission struct{ Informers *Factory }

var _ admission.MutationInterface = Admission{}

func (Admission) Handles(admission.Operation) bool { return true }

func (a Admission) Admit(context.Context, admission.Attributes, admission.ObjectInterfaces) error {
	if err := a.Informers.Lacks("namespaces", "mutatingwebhookconfigurations", "validatingwebhookconfigurations",
		"mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "validatingadmissionpolicies", "validatingadmissionpolicybindings"); err != nil {
		return apierrors.NewServiceUnavailable("cannot admit a write: " + err.Error())
	}
	return nil
}
