package deploymentconfig

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// updateAdmission judges a write through a subresource as the same user's UPDATE of the config. The
// library admits it only under the subresource's name, which policies on configs do not match.
type updateAdmission struct {
	chain   admission.Interface
	objects admission.ObjectInterfaces
}

func (a updateAdmission) mutate(ctx context.Context, config, old runtime.Object, options *metav1.UpdateOptions) error {
	if mutator, ok := a.chain.(admission.MutationInterface); ok && mutator.Handles(admission.Update) {
		return mutator.Admit(ctx, updateAttributes(ctx, config, old, options), a.objects)
	}
	return nil
}

func (a updateAdmission) validate(ctx context.Context, config, old runtime.Object, options *metav1.UpdateOptions) error {
	return rest.AdmissionToValidateObjectUpdateFunc(a.chain, updateAttributes(ctx, config, old, options), a.objects)(ctx, config, old)
}

func updateAttributes(ctx context.Context, config, old runtime.Object, options *metav1.UpdateOptions) admission.Attributes {
	version := kind.GroupVersion()
	version.Group = stored.Resource(ctx).Group
	user, _ := request.UserFrom(ctx)
	current := old.(*apps.DeploymentConfig)
	return admission.NewAttributesRecord(config, old, version.WithKind(kind.Kind), current.Namespace, current.Name,
		version.WithResource(resource), "", admission.Update, options, dryrun.IsDryRun(options.DryRun), user)
}

// statusREST is the status subresource, through which a raised latestVersion starts a revision.
type statusREST struct {
	*stored.Status
	admission updateAdmission
}

func (r *statusREST) Update(ctx context.Context, name string, objInfo rest.UpdatedObjectInfo, admitCreate rest.ValidateObjectFunc,
	admitStatus rest.ValidateObjectUpdateFunc, forceCreate bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	admit := func(ctx context.Context, config, old runtime.Object) error {
		if !stored.ByServer(ctx) && config.(*apps.DeploymentConfig).Status.LatestVersion > old.(*apps.DeploymentConfig).Status.LatestVersion {
			// A mutating webhook may refuse. What it changes is dropped, as is all but the status.
			if err := r.admission.mutate(ctx, config.DeepCopyObject(), old, options); err != nil {
				return err
			}
			if err := r.admission.validate(ctx, config, old, options); err != nil {
				return err
			}
		}
		return admitStatus(ctx, config, old)
	}
	return r.Status.Update(ctx, name, objInfo, admitCreate, admit, forceCreate, options)
}
