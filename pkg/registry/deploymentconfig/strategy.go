package deploymentconfig

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/apps/validation"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

const defaultRevisionHistoryLimit int32 = 10

// strategy governs writes of the whole object. The scale package's hooks have already settled the
// count and its log by the time it runs.
type strategy struct {
	stored.Strategy
	autoscalers   *autoscalers.Index
	host          corev1client.CoreV1Interface
	imageRegistry string
}

var (
	_ rest.CreateUpdateResetFieldsStrategy = strategy{}
	_ rest.UpdateResetFieldsStrategy       = statusStrategy{}
)

func (strategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return stored.ResetField("status", appsv1.SchemeGroupVersion, openshiftappsv1.SchemeGroupVersion)
}

func (s strategy) PrepareForCreate(ctx context.Context, obj runtime.Object) {
	config := obj.(*apps.DeploymentConfig)
	config.Generation = 1
	config.Status = apps.DeploymentConfigStatus{CountLog: config.Status.CountLog}
	spec := &config.Spec
	if spec.Replicas == nil {
		spec.Replicas = new(s.firstCount(ctx, config))
	}
	if spec.RevisionHistoryLimit == nil {
		spec.RevisionHistoryLimit = new(defaultRevisionHistoryLimit)
	}
	defaultTriggerNamespaces(config)
	s.resolveImages(ctx, config)
}

// firstCount is the count of a new config that names none. One that is applied again over its
// orphaned revisions keeps theirs, or adopting them would delete all pods but one.
func (s strategy) firstCount(ctx context.Context, config *apps.DeploymentConfig) int32 {
	spec := &config.Spec
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	// A host that does not answer is reported by the trial of the template.
	if running, err := revisions.OrphanedCount(ctx, s.host, config); err == nil && running > 0 {
		count, _ := subject.Limits(config).Clamp(running)
		return count
	}
	return ptr.Deref(spec.MinReplicas, min(1, ptr.Deref(spec.MaxReplicas, 1)))
}

func (s strategy) PrepareForUpdate(ctx context.Context, obj, oldObj runtime.Object) {
	config, old := obj.(*apps.DeploymentConfig), oldObj.(*apps.DeploymentConfig)
	defaultTriggerNamespaces(config)
	s.resolveImages(ctx, config)

	sent := config.Status
	config.Status = old.Status
	config.Status.CountLog = sent.CountLog
	requested := asksForRevision(&sent, &old.Status)
	if requested {
		config.Status.LatestVersion = sent.LatestVersion
		config.Status.Details = internalDetails(revisions.Manual())
	} else if sent.LatestVersion > old.Status.LatestVersion {
		warning.AddWarning(ctx, "", fmt.Sprintf(
			"status.latestVersion: %d is ignored; a client asks for a revision by raising it by one, from %d, and changing nothing else of the status",
			sent.LatestVersion, old.Status.LatestVersion))
	}
	if requested || !equality.Semantic.DeepEqual(config.Spec, old.Spec) {
		config.Generation++
	}
}

// asksForRevision tells OpenShift's clients, which raise latestVersion by one, from a manifest that
// was exported with the status of another cluster. Applying that again must not restart pods.
func asksForRevision(sent, current *apps.DeploymentConfigStatus) bool {
	numbers := func(s *apps.DeploymentConfigStatus) [4]int64 {
		return [...]int64{s.ObservedGeneration, int64(s.Replicas), int64(s.UpdatedReplicas), int64(s.AvailableReplicas)}
	}
	isExported := numbers(sent) != numbers(current) && numbers(sent) != [4]int64{}
	return sent.LatestVersion == current.LatestVersion+1 && !isExported
}

// resolveImages runs on every write, so that applying a manifest with a blank image again changes nothing.
func (s strategy) resolveImages(ctx context.Context, config *apps.DeploymentConfig) {
	if s.imageRegistry == "" || config.Spec.Template == nil {
		return
	}
	resolved := external(config)
	if !revisions.ResolveImages(&resolved.Spec, s.imageRegistry, false) {
		return
	}
	written := slices.Collect(revisions.Containers(config.Spec.Template))
	for i, container := range slices.Collect(revisions.Containers(resolved.Spec.Template)) {
		if image := written[i].Image; image != container.Image && !revisions.Blank(image) {
			warning.AddWarning(ctx, "", fmt.Sprintf(
				"the ImageChange trigger of container %q sets its image to %q; to run %q, remove the trigger or set automatic: false", container.Name, container.Image, image))
		}
	}
	config.Spec = internal(resolved).Spec
}

// defaultTriggerNamespaces is no part of defaulting, which runs before a body has its namespace.
func defaultTriggerNamespaces(config *apps.DeploymentConfig) {
	for _, trigger := range config.Spec.Triggers {
		if params := trigger.ImageChangeParams; params != nil && params.From.Namespace == "" {
			params.From.Namespace = config.Namespace
		}
	}
}

func (s strategy) Validate(ctx context.Context, obj runtime.Object) field.ErrorList {
	config := obj.(*apps.DeploymentConfig)
	if errs := validation.ValidateDeploymentConfig(config, stored.Resource(ctx).Group); len(errs) > 0 {
		return errs
	}
	return validateTemplateOnHost(ctx, s.host, config)
}

func (s strategy) ValidateUpdate(ctx context.Context, obj, oldObj runtime.Object) field.ErrorList {
	config, old := obj.(*apps.DeploymentConfig), oldObj.(*apps.DeploymentConfig)
	errs := validation.ValidateDeploymentConfig(config, stored.Resource(ctx).Group)
	if len(errs) > 0 || equality.Semantic.DeepEqual(config.Spec.Template, old.Spec.Template) {
		return errs
	}
	return validateTemplateOnHost(ctx, s.host, config)
}

func (s strategy) WarningsOnCreate(_ context.Context, obj runtime.Object) []string {
	return specWarnings(external(obj.(*apps.DeploymentConfig)), s.imageRegistry)
}

// WarningsOnUpdate speaks of what the update brings, so that a scaling or a pause is not told old news.
func (s strategy) WarningsOnUpdate(_ context.Context, obj, oldObj runtime.Object) []string {
	config, old := obj.(*apps.DeploymentConfig), oldObj.(*apps.DeploymentConfig)
	known := specWarnings(external(old), s.imageRegistry)
	warnings := slices.DeleteFunc(specWarnings(external(config), s.imageRegistry), func(w string) bool { return slices.Contains(known, w) })
	if *config.Spec.Replicas != 0 || *old.Spec.Replicas == 0 {
		return warnings
	}
	for _, hpa := range s.autoscalers.For(autoscalers.Target{GroupKind: kind.GroupKind(), ObjectName: cache.MetaObjectToName(config)}) {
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
