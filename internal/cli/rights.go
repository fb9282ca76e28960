package cli

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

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
