package cli

import (
	"context"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/cli/gather"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// warnOfOwners says what will become of the adoption of an HPA that something else renders.
func (o *adoptOptions) warnOfOwners(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, target *scalebridgev1.ScaleTarget) {
	const undone = "the old reference back, which ends the guard"
	owner, tool := metav1.GetControllerOf(hpa), diagnose.DeployedBy(hpa)
	printsForGit := o.dryRun == dryRunClient && o.output != formatText
	var fate string
	switch canary := o.canaryOf(ctx, hpa); {
	case canary != "":
		fate = fmt.Sprintf("is copied by Flagger for Canary %s, and its copy, for the primary workload, will point at a ScaleTarget that does not exist, and stop scaling", canary)
	case owner != nil && owner.Kind == "ScaledObject":
		fate = fmt.Sprintf("is owned by ScaledObject %s, and within seconds KEDA will put %s", owner.Name, undone)
	case owner != nil && owner.Kind == "Canary":
		fate = fmt.Sprintf("is owned by Canary %s, and Flagger is likely to put %s", owner.Name, undone)
	case owner != nil:
		fate = fmt.Sprintf("is owned by %s %s, whose controller is likely to put %s", owner.Kind, owner.Name, undone)
	case tool == "", printsForGit:
		return
	default:
		when := map[bool]string{true: "upgrade or rollback", false: "sync"}[tool == "Helm"]
		fate = fmt.Sprintf("is deployed by %s, whose next %s will put %s, unless you commit the output of this command with --dry-run=client -o yaml", tool, when, undone)
	}
	o.warn("%s%s", printable("hpa/"+hpa.Name+" "+fate), o.labelOffer(ctx, target))
}

var canaries = schema.GroupVersionResource{Group: "flagger.app", Version: "v1beta1", Resource: "canaries"}

// canary has the field by which Flagger finds an HPA.
type canary struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		AutoscalerRef reference `json:"autoscalerRef"`
	} `json:"spec"`
}

// canaryOf names the Flagger Canary that copies an HPA, reference and all, for its primary workload.
func (o *adoptOptions) canaryOf(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler) string {
	all, _ := gather.List[canary](ctx, o.dynamic.Resource(canaries).Namespace(hpa.Namespace)) // Most clusters have no Flagger.
	for _, c := range all {
		if ref := c.Spec.AutoscalerRef; ref.Name == hpa.Name && ref.Kind != "ScaledObject" {
			return c.Name
		}
	}
	// For a user who may not list Canaries, the copy tells, once it has been made.
	if primary, err := o.kube.AutoscalingV2().HorizontalPodAutoscalers(hpa.Namespace).Get(ctx, hpa.Name+"-primary", metav1.GetOptions{}); err == nil {
		if owner := metav1.GetControllerOf(primary); owner != nil && owner.Kind == "Canary" {
			return owner.Name
		}
	}
	return ""
}

// labelOffer ends a message. It is empty unless the workload's own Scale is all that an HPA needs.
func (o *adoptOptions) labelOffer(ctx context.Context, target *scalebridgev1.ScaleTarget) string {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	scale, err := o.ownScale(ctx, target)
	if err != nil || scale.Status.Selector == "" || target.Spec.Mapping != nil || target.Spec.Profile != "" {
		return ""
	}
	return "\nThe namespace's label guards it with no change to the HPA:\n  " + diagnose.LabelCommand(target.Namespace, scalebridgev1.GuardLabel)
}
