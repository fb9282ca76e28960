package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	pollInterval = 250 * time.Millisecond
	// serverTimeout bounds a request to our server that a command can do without.
	serverTimeout = 5 * time.Second
)

var errNoOwnCount = errors.New("no scale subresource of the workload holds that count")

// awaitScale waits until a ScaleTarget's Scale answers, and agrees with the workload's own if there is one.
func (c *clients) awaitScale(ctx context.Context, target *scalebridgev1.ScaleTarget, timeout time.Duration) (*autoscalingv1.Scale, error) {
	var scale *autoscalingv1.Scale
	var obstacle error
	// Only the controller finds out that the server may read but not write, and it is given a moment to.
	verdictDue := time.Now().Add(min(serverTimeout, timeout/2))
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(ctx context.Context) (bool, error) {
		var err error
		if scale, err = c.bridge.ScalebridgeV1().ScaleTargets(target.Namespace).GetScale(ctx, target.Name, metav1.GetOptions{}); err == nil {
			err = c.compareWithWorkload(ctx, target, scale.Spec.Replicas)
		}
		if err == nil {
			err = c.checkServerRights(ctx, target, verdictDue)
		}
		if ctx.Err() == nil || obstacle == nil {
			obstacle = err
		}
		if apierrors.IsForbidden(err) {
			return false, err
		}
		return err == nil, nil
	})
	if err != nil {
		if obstacle != nil {
			err = obstacle
		}
		return nil, fmt.Errorf("the Scale of ScaleTarget %s did not come to show the present count: %w", target.Name, err)
	}
	return scale, nil
}

// checkServerRights passes on the Ready condition's message, which has the chart value that grants the kind.
func (c *clients) checkServerRights(ctx context.Context, target *scalebridgev1.ScaleTarget, verdictDue time.Time) error {
	latest, err := c.bridge.ScalebridgeV1().ScaleTargets(target.Namespace).Get(ctx, target.Name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return nil // Adopting takes no right to read a ScaleTarget.
	} else if err != nil {
		return err
	}
	switch ready := meta.FindStatusCondition(latest.Status.Conditions, scalebridgev1.ConditionReady); {
	case ready == nil && time.Now().Before(verdictDue):
		return errors.New("the server has not checked its rights yet")
	case ready != nil && ready.Reason == "MissingPermission":
		return errors.New(ready.Message)
	}
	return nil
}

func (c *clients) compareWithWorkload(ctx context.Context, target *scalebridgev1.ScaleTarget, replicas int32) error {
	own, err := c.ownScale(ctx, target)
	switch {
	case errors.Is(err, errNoOwnCount):
		return nil // The server has just read the count from the one place that has it.
	case err == nil && own.Spec.Replicas != replicas:
		return fmt.Errorf("it says %d, and %s %s says %d", replicas, target.Spec.TargetRef.Kind, target.Spec.TargetRef.Name, own.Spec.Replicas)
	}
	return err
}

// ownScale reads the count that a ScaleTarget stands for from its workload's own scale subresource.
func (c *clients) ownScale(ctx context.Context, target *scalebridgev1.ScaleTarget) (*autoscalingv1.Scale, error) {
	if target.Spec.Component != "" {
		return nil, errNoOwnCount
	}
	workload := workloadOf(target)
	kind, err := kinds.NewResolver(c.kube.Discovery()).Resolve(ctx, kindOf(workload))
	if err != nil {
		return nil, fmt.Errorf("looking up %s: %w", workload.Kind, err)
	}
	if !kind.HasScale {
		return nil, errNoOwnCount
	}
	scale, err := scaleclient.Get(ctx, c.dynamic.Resource(kind.Resource).Namespace(target.Namespace), workload.Name)
	if apierrors.IsInternalError(err) {
		return nil, errNoOwnCount // This is how a CRD's Scale says that the field is absent.
	}
	return scale, err
}

func (c *clients) deleteScaleTarget(ctx context.Context, target *scalebridgev1.ScaleTarget, mode dryRun) error {
	if mode == dryRunClient {
		return nil
	}
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(target.UID)), DryRun: mode.options()}
	if err := c.bridge.ScalebridgeV1().ScaleTargets(target.Namespace).Delete(ctx, target.Name, options); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting ScaleTarget %s: %w", target.Name, err)
	}
	return nil
}
