package keepcount

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
)

const (
	// probePeriod is how long the webhook may go without a call before the server provokes one.
	probePeriod = time.Minute
	probeAnswer = "the keep-count webhook of Scalebridge was called"
)

// probe notices a webhook that is never called. kube-apiserver ignores one that it cannot reach and tells
// nobody, and the writes that it lets through leave no sign. So the server makes a dry run of its own.
func (k *Keeper) probe(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if k.Clock.Since(*k.called.Load()) < probePeriod {
			uncalled.Set(0)
			return
		}
		targets := k.probeTargets()
		if len(targets) == 0 {
			uncalled.Set(0)
			return
		}
		target := targets[rand.N(len(targets))]
		switch called, err := k.dryRun(ctx, target); {
		case err != nil:
			klog.FromContext(ctx).V(2).Info("Could not probe the keep-count webhook", "workload", target.ObjectName, "err", err)
		case called:
			k.called.Store(new(k.Clock.Now()))
			uncalled.Set(0)
		default:
			klog.FromContext(ctx).Info("A dry run did not pass the keep-count webhook, so counts are not kept", "kind", target.Kind, "workload", target.ObjectName)
			uncalled.Set(1)
		}
	}, probePeriod/4)
}

// probeTargets returns those of Kubernetes' own workloads that HPAs scale in labelled namespaces.
func (k *Keeper) probeTargets() (targets []autoscalers.Target) {
	for hpa := range k.workingHPAs {
		if target := k.Autoscalers.TargetOf(hpa); target.Group == appsv1.GroupName {
			targets = append(targets, target)
		}
	}
	return targets
}

// dryRun writes a Scale as it is, and reports whether the webhook of any replica has answered.
func (k *Keeper) dryRun(ctx context.Context, target autoscalers.Target) (called bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, definitionTimeout)
	defer cancel()
	resource, _ := meta.UnsafeGuessKindToResource(target.WithVersion("v1"))
	client := k.Host.AppsV1().RESTClient()
	var scale autoscalingv1.Scale
	if err := client.Get().Namespace(target.Namespace).Resource(resource.Resource).Name(target.Name).SubResource("scale").Do(ctx).Into(&scale); err != nil {
		return false, err
	}
	scale.ResourceVersion = ""
	result := client.Put().Namespace(target.Namespace).Resource(resource.Resource).Name(target.Name).SubResource("scale").
		Param("dryRun", metav1.DryRunAll).Param("fieldManager", FieldManager).WarningHandlerWithContext(rest.NoWarnings{}).Body(&scale).Do(ctx)
	return slices.ContainsFunc(result.Warnings(), func(w utilnet.WarningHeader) bool { return w.Text == probeAnswer }), result.Error()
}
