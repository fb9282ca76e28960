package hold

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hold/rules"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/kube/webhook/registration"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

// Webhook sends the pipeline the writes to the workloads that are held, where no label of their namespace does.
var Webhook = registration.Webhook{
	Name: "holds.scalebridge.dev", Model: registration.Guard, Subresources: []string{"scale"},
	Objects: &registration.Objects{Besides: []string{registration.Guard, registration.ScaleIn}},
}

// Needs returns what a namespace's holds need of the Webhook. One that has not begun is included, so that it begins on time.
func (h *Holds) Needs(namespace *corev1.Namespace) (needs []registration.Need) {
	need := func(hpa *autoscalingv2.HorizontalPodAutoscaler, name string) {
		ref := hpa.Spec.ScaleTargetRef
		// The HPA's books are wrong for as long as its policies remember a held write.
		needs = append(needs, registration.Need{Kind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), Name: name, IfScalable: true, Retention: behavior.Period(hpa)})
	}
	for _, hold := range h.indexed(cache.NamespaceIndex, namespace.Name) {
		switch ref := hold.Spec.TargetRef; {
		case rules.IsSpent(hold):
		case ref != nil:
			// A pause of KEDA's, or a new HPA, then leaves no gap.
			needs = append(needs, registration.Need{Kind: rules.KindOf(ref), Name: ref.Name, IfScalable: true})
			for _, hpa := range h.Autoscalers.For(h.targetOf(hold)) {
				need(hpa, ref.Name)
			}
		default:
			for _, kind := range []string{"Deployment", "StatefulSet"} {
				needs = append(needs, registration.Need{Kind: appsv1.SchemeGroupVersion.WithKind(kind), Name: registration.EveryName})
			}
			for _, hpa := range h.hpasIn(namespace.Name) {
				need(hpa, registration.EveryName)
			}
		}
	}
	return needs
}

// Inform has a Registrar ask for a namespace's Needs again whenever its holds change them.
func (h *Holds) Inform(registrar *registration.Registrar) error {
	type part struct {
		target policyv1.WorkloadReference
		spent  bool
	}
	return errors.Join(registration.Follow(registrar, h.HPAs.Informer(), behavior.Period), registration.Follow(registrar, h.informer, func(hold *policyv1.ScaleHold) part {
		return part{ptr.Deref(hold.Spec.TargetRef, policyv1.WorkloadReference{}), rules.IsSpent(hold)}
	}))
}
