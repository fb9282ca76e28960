package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"scalebridge.dev/scalebridge/internal/cli/gather"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func addStrictFlag(cmd *cobra.Command, strict *bool) {
	cmd.Flags().BoolVar(strict, "strict", false, "Exit with 1 if an HPA is stranded: it cannot scale without the Scalebridge server.")
}

// stranded returns those of the HPAs that were looked at which still need our server. That includes
// one that has just been pointed back at a DeploymentConfig.
func (o *releaseOptions) stranded(ctx context.Context, releases []release) []autoscalingv2.HorizontalPodAutoscaler {
	hpas := slices.Clone(o.seen)
	for _, r := range releases {
		hpas[slices.IndexFunc(hpas, func(hpa autoscalingv2.HorizontalPodAutoscaler) bool { return hpa.UID == r.hpa.UID })] = *r.hpa
	}
	groupOf := func(hpa autoscalingv2.HorizontalPodAutoscaler) string { return kindOf(hpa.Spec.ScaleTargetRef).Group }
	ours := []string{scalebridgev1.GroupName, appsv1.GroupName}
	asksOpenShift := func(hpa autoscalingv2.HorizontalPodAutoscaler) bool { return groupOf(hpa) == openshiftappsv1.GroupName }
	if slices.ContainsFunc(hpas, asksOpenShift) && !o.onOpenShift(ctx) {
		ours = append(ours, openshiftappsv1.GroupName)
	}
	return slices.DeleteFunc(hpas, func(hpa autoscalingv2.HorizontalPodAutoscaler) bool { return !slices.Contains(ours, groupOf(hpa)) })
}

// onOpenShift reports whether someone else serves OpenShift's group.
func (o *releaseOptions) onOpenShift(ctx context.Context) bool {
	all, err := gather.ListAPIServices(ctx, o.dynamic)
	if err != nil {
		o.warn("taking %s to be served by Scalebridge, which on OpenShift it is not: %v", openshiftappsv1.GroupName, err)
	}
	return slices.ContainsFunc(all, func(api gather.APIService) bool {
		return api.Group == openshiftappsv1.GroupName && !leadsToUs(api, all)
	})
}

func leadsToUs(api gather.APIService, all []gather.APIService) bool {
	return api.Service != "" && slices.ContainsFunc(all, func(own gather.APIService) bool {
		return own.Service == api.Service && (own.Group == scalebridgev1.GroupName || own.Group == appsv1.GroupName)
	})
}

func (e *environment) listStranded(hpas []autoscalingv2.HorizontalPodAutoscaler) {
	if len(hpas) == 0 {
		return
	}
	fmt.Fprintln(e.ErrOut, "These HPAs are stranded: they cannot scale without the Scalebridge server. Point each at a workload that it does not serve, or delete it.")
	for _, hpa := range hpas {
		ref := hpa.Spec.ScaleTargetRef
		fmt.Fprintln(e.ErrOut, " ", printable(fmt.Sprintf("hpa/%s in %s scales %s %s", hpa.Name, hpa.Namespace, ref.Kind, ref.Name)))
	}
}
