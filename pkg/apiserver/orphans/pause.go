package orphans

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/revisions"
)

// pauseIfBehind stops a restored config from rolling its old template out over a newer revision.
// A revision's number is stored before its ReplicationController is made, so only a config that
// went back in time has a lower one; or one that has just adopted, and has no number yet.
func (s Sweep) pauseIfBehind(ctx context.Context, config *apps.DeploymentConfig, rc metav1.Object) error {
	number, ok := revisions.Number(rc)
	if stored := config.Status.LatestVersion; !ok || stored == 0 || stored >= number || config.Spec.Paused {
		return nil
	}
	pause := rest.DefaultUpdatedObjectInfo(nil, func(_ context.Context, _, current runtime.Object) (runtime.Object, error) {
		paused := current.(*apps.DeploymentConfig).DeepCopy()
		paused.Spec.Paused = true
		return paused, nil
	})
	if _, _, err := s.Configs.Update(ctx, config.Name, pause, nil, nil, false, &metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("pausing DeploymentConfig %s, which is older than its revisions: %w", klog.KObj(config), err)
	}
	klog.FromContext(ctx).Info("Paused a DeploymentConfig that is older than its revisions", "deploymentConfig", klog.KObj(config))
	subject := &corev1.ObjectReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "DeploymentConfig",
		Namespace: config.Namespace, Name: config.Name, UID: config.UID,
	}
	s.Recorder.Eventf(subject, corev1.EventTypeWarning, "PausedAfterRestore",
		"The store has this config as it was at revision %d, but there are later ones. It is paused so that its pods keep running; apply its present manifest, then set spec.paused to false.",
		config.Status.LatestVersion)
	return nil
}
