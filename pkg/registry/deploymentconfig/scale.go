package deploymentconfig

import (
	"maps"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/scaling/bounds"
)

// The labels that the controller gives every pod.
const (
	configLabel   = "deploymentconfig"
	revisionLabel = "deployment"
)

var countPaths = managedfields.ResourcePathMappings{
	appsv1.SchemeGroupVersion.String():          fieldpath.MakePathOrDie("spec", "replicas"),
	openshiftappsv1.SchemeGroupVersion.String(): fieldpath.MakePathOrDie("spec", "replicas"),
}

var storedKind = scale.StoredKind{
	Kind: appsv1.SchemeGroupVersion.WithKind("DeploymentConfig"),
	Count: func(obj runtime.Object) scale.Count {
		config := obj.(*apps.DeploymentConfig)
		return scale.Count{
			Meta:     &config.ObjectMeta,
			Replicas: &config.Spec.Replicas,
			Log:      &config.Status.CountLog,
			Limits:   bounds.FromSpec(config.Spec.MinReplicas, config.Spec.MaxReplicas),
		}
	},
	Describe: func(obj runtime.Object, state *scale.State) error {
		config := obj.(*apps.DeploymentConfig)
		state.StatusReplicas = config.Status.Replicas
		state.Selector = podSelector(config)
		state.Rollout = scale.Rollout{Mode: config.Spec.RolloutGuard, RevisionLabels: []string{revisionLabel}, Window: config.Status.Rollout}
		return nil
	},
}

// podSelector matches the pods of every revision. The controller overwrites two labels of the
// template, so what a manifest says of those does not count.
func podSelector(config *apps.DeploymentConfig) labels.Selector {
	set := make(labels.Set, len(config.Spec.Selector)+1)
	maps.Copy(set, config.Spec.Selector)
	set[configLabel] = config.Name
	delete(set, revisionLabel)
	return labels.SelectorFromValidatedSet(set)
}
