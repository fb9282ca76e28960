package deploymentconfig

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

var revisionPath = field.NewPath("spec", "revision")

// rollbackREST answers with the config as an earlier revision had it, and stores nothing.
type rollbackREST struct {
	configs rest.Getter
	host    corev1client.CoreV1Interface
}

var _ rest.NamedCreater = &rollbackREST{}

func (*rollbackREST) New() runtime.Object { return &apps.DeploymentConfigRollback{} }

func (*rollbackREST) Destroy() {}

func (r *rollbackREST) Create(ctx context.Context, name string, obj runtime.Object, admit rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	request := obj.(*apps.DeploymentConfigRollback)
	if err := admitRequest(ctx, name, request.Name, obj, admit); err != nil {
		return nil, err
	}
	current, err := r.configs.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	config := external(current.(*apps.DeploymentConfig))
	existing, err := listRevisions(ctx, r.host, config)
	if err != nil {
		return nil, err
	}
	target, problem := rollbackTarget(config, existing, request.Spec.Revision)
	if problem != "" {
		return nil, invalid(ctx, "DeploymentConfigRollback", name, field.Invalid(revisionPath, request.Spec.Revision, problem))
	}
	earlier, err := revisions.Decode(target)
	if err != nil {
		return nil, invalid(ctx, "DeploymentConfigRollback", name, field.Invalid(revisionPath, request.Spec.Revision, err.Error()))
	}
	rollBack(config, &earlier.Spec, request)
	return internal(config), nil
}

// rollbackTarget returns the revision to go back to, or why there is none.
func rollbackTarget(config *appsv1.DeploymentConfig, existing []corev1.ReplicationController, wanted int64) (*corev1.ReplicationController, string) {
	latest := config.Status.LatestVersion
	switch {
	case wanted < 0:
		return nil, "must not be negative"
	case latest == 0:
		return nil, "cannot roll back a config that was never rolled out"
	case latest == 1:
		return nil, fmt.Sprintf("no previous deployment exists for %q", config.Name)
	case wanted == latest:
		return nil, fmt.Sprintf("version %d is already the latest", latest)
	}

	target := findRevision(existing, wanted)
	if wanted == 0 {
		for i := range slices.Backward(existing) {
			rc := &existing[i]
			if number, _ := revisions.Number(rc); number >= latest {
				continue
			}
			if appsv1.WasHealthy(rc.Annotations) {
				return rc, ""
			}
			if target == nil {
				target = rc
			}
		}
	}
	switch {
	case target == nil:
		return nil, "there is no such earlier revision; `oc rollout history` lists those that revisionHistoryLimit has kept"
	case !appsv1.WasHealthy(target.Annotations) && config.Annotations[appsv1.AllowUnhealthyRollbackAnnotation] != "true":
		return nil, fmt.Sprintf("%s was never healthy; to go back to it anyway, annotate the config with %s=true", target.Name, appsv1.AllowUnhealthyRollbackAnnotation)
	}
	return target, ""
}

// rollBack gives config the requested parts of an earlier spec, and asks for a revision.
func rollBack(config *appsv1.DeploymentConfig, earlier *appsv1.DeploymentConfigSpec, request *apps.DeploymentConfigRollback) {
	spec := &config.Spec
	if request.Spec.IncludeTemplate {
		spec.Template = earlier.Template
		// The answer has to be valid, and the selector may have changed together with the template.
		if !labels.SelectorFromValidatedSet(spec.Selector).Matches(labels.Set(spec.Template.Labels)) {
			spec.Selector = earlier.Selector
		}
	}
	if request.Spec.IncludeReplicationMeta {
		spec.Replicas, spec.Selector = earlier.Replicas, earlier.Selector
	}
	if request.Spec.IncludeTriggers {
		spec.Triggers = earlier.Triggers
	}
	if request.Spec.IncludeStrategy {
		spec.Strategy = earlier.Strategy
	}
	// An automatic trigger would put the newer image straight back.
	for _, trigger := range spec.Triggers {
		if params := trigger.ImageChangeParams; params != nil {
			params.Automatic = false
		}
	}
	config.Annotations = labels.Merge(config.Annotations, request.UpdatedAnnotations)
	config.Status.LatestVersion++
}
