package deploymentconfig

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
)

var countPaths = managedfields.ResourcePathMappings{
	appsv1.SchemeGroupVersion.String():          fieldpath.MakePathOrDie("spec", "replicas"),
	openshiftappsv1.SchemeGroupVersion.String(): fieldpath.MakePathOrDie("spec", "replicas"),
}

var kind = subject.DeploymentConfig

func storedKind(cache *pods.Cache) scale.StoredKind {
	return scale.StoredKind{
		Kind: kind,
		Count: func(obj runtime.Object) scale.Count {
			config := obj.(*apps.DeploymentConfig)
			return scale.Count{
				Meta:     &config.ObjectMeta,
				Replicas: &config.Spec.Replicas,
				Log:      &config.Status.CountLog,
				Limits:   subject.Limits(config),
			}
		},
		State: func(ctx context.Context, obj runtime.Object) (*scale.State, error) {
			config := obj.(*apps.DeploymentConfig)
			state := subject.Of(config)
			state.Selector = revisions.PodSelector(ctx, config.Namespace, config.Name, config.Spec.Selector, cache)
			return state, nil
		},
	}
}
