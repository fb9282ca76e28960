package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Object is something other than an HPA whose scaling is in question.
type Object struct {
	Relative
	// Err says why it could not be read.
	Err error
	// Fronts are what its count may be set through, the outermost last: its owners, and the ScaleTargets,
	// ScaleGroups and ScaledObjects that lead to it or to them.
	Fronts []Relative
	// Scaler is set if the object is a ScaledObject.
	Scaler *ScaledObject
}

// Outermost returns what an autoscaler for the object would have to scale, or be.
func (o *Object) Outermost() *Relative {
	if len(o.Fronts) == 0 {
		return &o.Relative
	}
	return &o.Fronts[len(o.Fronts)-1]
}

// Includes reports whether a UID is that of the object, or of one of its fronts.
func (o *Object) Includes(uid types.UID) bool { return o.Ref.UID == uid || among(o.Fronts, uid) }

// Names reports whether a reference is to an object. A DeploymentConfig is the same in either of its groups.
func Names(ref scalebridgev1.TargetReference, object *unstructured.Unstructured) bool {
	return ref.Name == object.GetName() && ref.Kind == object.GetKind() &&
		(ref.Kind == "DeploymentConfig" || schema.FromAPIVersionAndKind(ref.APIVersion, "").Group == object.GroupVersionKind().Group)
}

// Autoscalers returns the facts of those HPAs that scale the object, or are meant to.
func (o *Object) Autoscalers(all []*Facts) []*Facts {
	keep := func(wanted func(*Facts) bool) []*Facts {
		return slices.DeleteFunc(slices.Clone(all), func(f *Facts) bool { return !wanted(f) })
	}
	if found := keep(o.scaledBy); len(found) > 0 || o.Object == nil {
		return found
	}
	// What stands behind a ScaleTarget or ScaleGroup that cannot be read may be this object.
	return keep(func(f *Facts) bool {
		return f.Target == nil && !apierrors.IsNotFound(f.TargetErr) && strings.HasPrefix(f.HPA.Spec.ScaleTargetRef.APIVersion, scalebridgev1.GroupName+"/")
	})
}

func (o *Object) scaledBy(f *Facts) bool {
	ref, owner := f.HPA.Spec.ScaleTargetRef, metav1.GetControllerOf(f.HPA)
	switch {
	case owner != nil && owner.Kind == autoscalers.ScaledObject.Kind && o.Includes(owner.UID), o.Scaler != nil && o.Scaler.HPAName() == f.HPA.Name:
		return true
	case f.Target == nil:
		return slices.ContainsFunc(append([]Relative{o.Relative}, o.Fronts...), func(r Relative) bool {
			sameKind := strings.EqualFold(ref.Kind, r.Ref.Kind) || strings.EqualFold(ref.Kind+"s", r.Ref.Kind)
			return ref.Name == r.Ref.Name && sameKind
		})
	case o.Object == nil:
		return ref.Name == o.Ref.Name && ref.Kind == o.Ref.Kind
	case o.Scale != nil && f.Scale != nil && f.Scale.Status.Selector != "" && f.Scale.Status.Selector == o.Scale.Status.Selector:
		return true
	}
	uid := o.Object.GetUID()
	isBypassed := f.Bypassed != nil && f.Bypassed.UID == uid
	return o.Includes(f.Target.GetUID()) || among(f.Controllers, uid) || partOf(f.Workload, o.Object) || isBypassed
}

// JudgeUnscaled says why an object that exists has no HPA.
func JudgeUnscaled(o *Object) Report {
	top, namespace := o.Outermost(), o.Object.GetNamespace()
	finding := Finding{Code: "NoAutoscaler", Cause: "no HPA scales " + o.String(), Commands: []string{kubectlIn(namespace, "describe", top.kubectlName())}}
	if top != &o.Relative {
		finding.Cause += fmt.Sprintf(", or %s, which sets its count", top)
	}
	conditions := ConditionsOf(top.Object)
	ready := meta.FindStatusCondition(conditions, scalebridgev1.ConditionReady)
	if ready != nil && ready.Status == metav1.ConditionFalse {
		finding.Cause += fmt.Sprintf("; %s is not ready (%s): %s", top, ready.Reason, ready.Message)
	}
	switch keda := top.groupKind() == autoscalers.ScaledObject; {
	case top.Object == nil:
		finding.Remedy = fmt.Sprintf("see whether %s, which is not in this namespace or could not be read, can be autoscaled", top)
		finding.Commands = []string{kubectlIn(namespace, "describe", o.kubectlName())}
	case keda && meta.IsStatusConditionTrue(conditions, "Paused"):
		finding.Cause += "; KEDA has paused it"
		finding.Remedy = "when the pause is over, remove its annotation autoscaling.keda.sh/paused or paused-replicas"
	case keda && ready == nil:
		finding.Cause += "; KEDA has not looked at it"
		finding.Remedy = "check that KEDA's operator runs, and watches this namespace"
	case keda:
		finding.Remedy = "KEDA makes the HPA once it finds the target and can build every trigger; mend what its conditions and events name"
	case top.Kind.ScaleVersion == "":
		finding.Cause += fmt.Sprintf("; %s has no scale subresource", top.Ref.Kind)
		finding.Remedy = "if it holds a count, create a ScaleTarget for that, and point an HPA at the ScaleTarget"
	case top.Scale == nil || top.Scale.Status.Selector == "" || top.Scale.Spec.Replicas == 0:
		finding.Remedy = "an HPA needs a Scale that answers, with a selector and a count above 0; see to that, and run explain again"
	default:
		// The present count as the minimum takes no pod away.
		replicas := int64(top.Scale.Spec.Replicas)
		finding.Remedy = "create one; this one keeps the present count as its minimum, and aims at 80% of the CPU requests"
		finding.Commands = []string{kubectlIn(namespace, "autoscale", top.kubectlName(), fmt.Sprint("--min=", replicas), fmt.Sprint("--max=", min(2*replicas, math.MaxInt32)))}
	}
	report := Report{
		Namespace: namespace, Kind: o.Ref.Kind, Name: o.Ref.Name, Target: top.Ref.Kind + "/" + top.Ref.Name, Status: Broken,
		Links: []Link{{Name: "autoscaler", Status: Broken, Findings: []Finding{finding}}},
	}
	if o.Scale != nil {
		report.Replicas = &o.Scale.Spec.Replicas
	}
	return report
}
