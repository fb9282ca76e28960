package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"scalebridge.dev/scalebridge/internal/cli/gather"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
)

func addStrictFlag(cmd *cobra.Command, strict *bool) {
	cmd.Flags().BoolVar(strict, "strict", false, "Exit with 1 if an HPA is stranded: it cannot scale without the Scalebridge server.")
}

// stranded returns those of the HPAs that were looked at which still need our server. That includes
// one that has just been pointed back at a DeploymentConfig.
func (o *releaseOptions) stranded(ctx context.Context) []autoscalingv2.HorizontalPodAutoscaler {
	onOpenShift := sync.OnceValue(func() bool { return o.onOpenShift(ctx) })
	return slices.DeleteFunc(slices.Clone(o.seen), func(hpa autoscalingv2.HorizontalPodAutoscaler) bool {
		group := kindOf(hpa.Spec.ScaleTargetRef).Group
		if group == openshiftappsv1.GroupName {
			return onOpenShift()
		}
		return !isOurs(group)
	})
}

// onOpenShift reports whether someone else serves OpenShift's group.
func (o *releaseOptions) onOpenShift(ctx context.Context) bool {
	all, err := gather.List[apiregistrationv1.APIService](ctx, o.dynamic.Resource(gather.APIServices))
	if err != nil {
		o.warn("taking %s to be served by Scalebridge, which on OpenShift it is not: %v", openshiftappsv1.GroupName, err)
	}
	return slices.ContainsFunc(all, func(api apiregistrationv1.APIService) bool {
		return api.Spec.Group == openshiftappsv1.GroupName && !leadsToUs(api.Spec.Service, all)
	})
}

func leadsToUs(service *apiregistrationv1.ServiceReference, all []apiregistrationv1.APIService) bool {
	return service != nil && slices.ContainsFunc(all, func(api apiregistrationv1.APIService) bool {
		own := api.Spec.Service
		return isOurs(api.Spec.Group) && own != nil && own.Namespace == service.Namespace && own.Name == service.Name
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
