package deploymentconfig

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/apps/validation"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	"scalebridge.dev/scalebridge/pkg/autoscalers"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

const defaultRevisionHistoryLimit int32 = 10

// strategy governs writes of the whole object. The scale package's hooks have already settled the
// count and its log by the time it runs.
type strategy struct {
	runtime.ObjectTyper
	names.NameGenerator
	autoscalers *autoscalers.Index
}

var (
	_ rest.CreateUpdateResetFieldsStrategy = strategy{}
	_ rest.UpdateResetFieldsStrategy       = statusStrategy{}
)

func newStrategy(config Config) strategy {
	return strategy{ObjectTyper: config.Typer, NameGenerator: names.SimpleNameGenerator, autoscalers: config.Autoscalers}
}

func (strategy) NamespaceScoped() bool                         { return true }
func (strategy) AllowCreateOnUpdate(context.Context) bool      { return false }
func (strategy) AllowUnconditionalUpdate(context.Context) bool { return false }
func (strategy) Canonicalize(runtime.Object)                   {}

func (strategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return stored.ResetField("status", appsv1.SchemeGroupVersion, openshiftappsv1.SchemeGroupVersion)
}

func (strategy) PrepareForCreate(_ context.Context, obj runtime.Object) {
	config := obj.(*apps.DeploymentConfig)
	config.Generation = 1
	config.Status = apps.DeploymentConfigStatus{CountLog: config.Status.CountLog}
	spec := &config.Spec
	if spec.Replicas == nil {
		spec.Replicas = new(ptr.Deref(spec.MinReplicas, min(1, ptr.Deref(spec.MaxReplicas, 1))))
	}
	if spec.RevisionHistoryLimit == nil {
		spec.RevisionHistoryLimit = new(defaultRevisionHistoryLimit)
	}
	defaultTriggerNamespaces(config)
}

func (strategy) PrepareForUpdate(_ context.Context, obj, oldObj runtime.Object) {
	config, old := obj.(*apps.DeploymentConfig), oldObj.(*apps.DeploymentConfig)
	defaultTriggerNamespaces(config)

	// OpenShift's clients ask for a revision by raising latestVersion. A lower one comes from a
	// manifest, and means nothing.
	sent := config.Status
	config.Status = old.Status
	config.Status.CountLog = sent.CountLog
	config.Status.LatestVersion = max(sent.LatestVersion, old.Status.LatestVersion)
	if config.Status.LatestVersion != old.Status.LatestVersion || !equality.Semantic.DeepEqual(config.Spec, old.Spec) {
		config.Generation++
	}
}

// defaultTriggerNamespaces is no part of defaulting, which runs before a body has its namespace.
func defaultTriggerNamespaces(config *apps.DeploymentConfig) {
	for _, trigger := range config.Spec.Triggers {
		if params := trigger.ImageChangeParams; params != nil && params.From.Namespace == "" {
			params.From.Namespace = config.Namespace
		}
	}
}

func (strategy) Validate(ctx context.Context, obj runtime.Object) field.ErrorList {
	return validation.ValidateDeploymentConfig(obj.(*apps.DeploymentConfig), stored.Resource(ctx).Group)
}

func (strategy) ValidateUpdate(ctx context.Context, obj, old runtime.Object) field.ErrorList {
	return validation.ValidateDeploymentConfigUpdate(obj.(*apps.DeploymentConfig), old.(*apps.DeploymentConfig), stored.Resource(ctx).Group)
}

func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (s strategy) WarningsOnUpdate(_ context.Context, obj, oldObj runtime.Object) []string {
	config, old := obj.(*apps.DeploymentConfig), oldObj.(*apps.DeploymentConfig)
	if *config.Spec.Replicas != 0 || *old.Spec.Replicas == 0 {
		return nil
	}
	var warnings []string
	for _, hpa := range s.autoscalers.For(autoscalers.Target{GroupKind: storedKind.Kind.GroupKind(), ObjectName: cache.MetaObjectToName(config)}) {
		warnings = append(warnings, fmt.Sprintf(
			"spec.replicas: 0 removes all pods and stops HorizontalPodAutoscaler %q; leave replicas out of the manifest to keep the present count", hpa.Name))
	}
	return warnings
}

// statusStrategy governs writes of the status subresource.
type statusStrategy struct {
	strategy
}

func (statusStrategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return stored.ResetField("spec", appsv1.SchemeGroupVersion, openshiftappsv1.SchemeGroupVersion)
}

func (statusStrategy) PrepareForUpdate(ctx context.Context, obj, oldObj runtime.Object) {
	config, old := obj.(*apps.DeploymentConfig), oldObj.(*apps.DeploymentConfig)
	metav1.ResetObjectMetaForStatus(config, old)
	config.Spec = old.Spec
	config.Status.CountLog = old.Status.CountLog
	if !stored.ByServer(ctx) {
		config.Status.Rollout = old.Status.Rollout
	}
}

func (statusStrategy) ValidateUpdate(_ context.Context, obj, old runtime.Object) field.ErrorList {
	return validation.ValidateDeploymentConfigStatusUpdate(obj.(*apps.DeploymentConfig), old.(*apps.DeploymentConfig))
}

func (statusStrategy) WarningsOnUpdate(context.Context, runtime.Object, runtime.Object) []string {
	return nil
}
