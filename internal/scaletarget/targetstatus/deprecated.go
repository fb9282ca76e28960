package targetstatus

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	scalebridgeclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/scalebridge/v1"
)

// Through serves the released constructors, which are given a client and no store.
func Through(client scalebridgeclient.ScaleTargetsGetter) Writer {
	return func(ctx context.Context, target *scalebridgev1.ScaleTarget, change func(*scalebridgev1.ScaleTarget) error) error {
		targets := client.ScaleTargets(target.Namespace)
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			latest, err := targets.Get(ctx, target.Name, metav1.GetOptions{})
			if err != nil || latest.UID != target.UID {
				return err
			}
			if err = change(latest); err == nil {
				_, err = targets.UpdateStatus(ctx, latest, metav1.UpdateOptions{})
			}
			return err
		})
	}
}
