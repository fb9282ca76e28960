package deploymentconfig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

var errNotTriggered = errors.New("no trigger fires")

// instantiateREST starts a revision on request.
type instantiateREST struct {
	update        rest.Updater
	admission     updateAdmission
	host          corev1client.CoreV1Interface
	imageRegistry string
}

var _ rest.NamedCreater = &instantiateREST{}

func (*instantiateREST) New() runtime.Object { return &apps.DeploymentRequest{} }

func (*instantiateREST) Destroy() {}

func (r *instantiateREST) Create(ctx context.Context, name string, obj runtime.Object, admit rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	request := obj.(*apps.DeploymentRequest)
	if err := admitRequest(ctx, name, request.Name, obj, admit); err != nil {
		return nil, err
	}
	update := &metav1.UpdateOptions{
		TypeMeta: metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "UpdateOptions"},
		DryRun:   options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
	}
	next := rest.DefaultUpdatedObjectInfo(nil, func(ctx context.Context, _, old runtime.Object) (runtime.Object, error) {
		config := external(old.(*apps.DeploymentConfig))
		if err := r.revise(ctx, config, request); err != nil {
			return nil, err
		}
		revised := internal(config)
		// As in any update, the status is not admission's to change.
		status := *revised.Status.DeepCopy()
		err := r.admission.mutate(ctx, revised, old, update)
		revised.Status = status
		return revised, err
	})
	validate := func(ctx context.Context, config, old runtime.Object) error {
		return r.admission.validate(ctx, config, old, update)
	}
	config, _, err := r.update.Update(ctx, name, next, rest.ValidateAllObjectFunc, validate, false, update)
	if errors.Is(err, errNotTriggered) {
		return &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusNoContent, Message: fmt.Sprintf("deployment config %q cannot be instantiated: %v", name, err)}, nil
	}
	return config, err
}

// revise gives config its next version.
func (r *instantiateREST) revise(ctx context.Context, config *appsv1.DeploymentConfig, request *apps.DeploymentRequest) error {
	if config.Spec.Paused {
		return invalid(ctx, "DeploymentRequest", config.Name, field.Invalid(field.NewPath("name"), config.Name, "the config is paused; resume it first"))
	}
	if request.Latest && !slices.Contains(request.ExcludeTriggers, apps.DeploymentTriggerOnImageChange) {
		revisions.ResolveImages(&config.Spec, r.imageRegistry, true)
	}
	if container, blank := revisions.BlankImage(config.Spec.Template); blank {
		return apierrors.NewBadRequest(fmt.Sprintf("cannot start a revision of %q because it contains unresolved images: set an image for container %q", config.Name, container))
	}
	details := revisions.Manual()
	if !request.Force {
		var err error
		if details, err = r.triggered(ctx, config, request); err != nil {
			return err
		}
	}
	config.Status.LatestVersion++
	config.Status.Details = details
	return nil
}

func (r *instantiateREST) triggered(ctx context.Context, config *appsv1.DeploymentConfig, request *apps.DeploymentRequest) (*appsv1.DeploymentDetails, error) {
	existing, err := listRevisions(ctx, r.host, config)
	if err != nil {
		return nil, err
	}
	var latest *revisions.Fingerprint
	if config.Status.LatestVersion > 0 {
		rc := findRevision(existing, config.Status.LatestVersion)
		if rc == nil {
			// It is about to be made, and from this very template.
			return nil, errNotTriggered
		}
		latest = revisions.FingerprintOfRevision(rc)
	}
	triggers := slices.DeleteFunc(config.Spec.DeepCopy().Triggers, func(trigger appsv1.DeploymentTriggerPolicy) bool {
		return slices.Contains(request.ExcludeTriggers, apps.DeploymentTriggerType(trigger.Type))
	})
	for _, trigger := range triggers {
		if params := trigger.ImageChangeParams; params != nil && request.Latest {
			params.Automatic = true
		}
	}
	if details := revisions.Triggered(triggers, config.Spec.Template, latest); details != nil {
		return details, nil
	}
	return nil, errNotTriggered
}

// instantiateStrategy stores what revise and admission have made. The client has sent none of it.
type instantiateStrategy struct {
	strategy
}

func (s instantiateStrategy) PrepareForUpdate(ctx context.Context, obj, _ runtime.Object) {
	config := obj.(*apps.DeploymentConfig)
	defaultTriggerNamespaces(config)
	s.resolveImages(ctx, config)
	config.Generation++
}

// admitRequest checks the body of a subresource. The caller was authorized for the name in the
// path, so a body cannot choose another.
func admitRequest(ctx context.Context, name, nameInBody string, body runtime.Object, admit rest.ValidateObjectFunc) error {
	if nameInBody != "" && nameInBody != name {
		return apierrors.NewBadRequest(fmt.Sprintf("the name in the body (%s) does not match the name in the URL (%s)", nameInBody, name))
	}
	return admit(ctx, body.DeepCopyObject())
}

func invalid(ctx context.Context, kind, name string, err *field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: stored.Resource(ctx).Group, Kind: kind}, name, field.ErrorList{err})
}

// listRevisions never passes on the host's status code, which would be taken for one about the config.
func listRevisions(ctx context.Context, host corev1client.CoreV1Interface, config metav1.Object) ([]corev1.ReplicationController, error) {
	existing, err := revisions.List(ctx, host, config)
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("cannot list the revisions of %q: %v", config.GetName(), err))
	}
	return existing, nil
}

func findRevision(existing []corev1.ReplicationController, number int64) *corev1.ReplicationController {
	for i := range existing {
		if n, _ := revisions.Number(&existing[i]); n == number {
			return &existing[i]
		}
	}
	return nil
}
