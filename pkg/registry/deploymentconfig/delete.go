package deploymentconfig

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
)

// configREST is the store, with a deletion that reaches the config's revisions. See revisions.Anchor.
type configREST struct {
	*registry.Store
	host corev1client.ReplicationControllersGetter
}

var _ rest.StandardStorage = configREST{}

func (r configREST) Delete(ctx context.Context, name string, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	return r.Store.Delete(ctx, name, r.unanchorAfter(admit, options), options)
}

func (r configREST) DeleteCollection(ctx context.Context, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions, list *internalversion.ListOptions) (runtime.Object, error) {
	return r.Store.DeleteCollection(ctx, r.unanchorAfter(admit, options), options, list)
}

// unanchorAfter acts once the preconditions and admission have passed, and before the garbage collector can see the deletion.
func (r configREST) unanchorAfter(admit rest.ValidateObjectFunc, options *metav1.DeleteOptions) rest.ValidateObjectFunc {
	if options == nil {
		options = &metav1.DeleteOptions{}
	}
	return func(ctx context.Context, obj runtime.Object) error {
		if err := admit(ctx, obj); err != nil || dryrun.IsDryRun(options.DryRun) {
			return err
		}
		config := obj.(metav1.Object)
		// An earlier deletion has done it, and its policy may have been carried out since.
		if config.GetDeletionTimestamp() != nil {
			return nil
		}
		if err := revisions.Unanchor(ctx, r.host, config, orphans(config, options)); err != nil {
			// The host's own code would be taken for a statement about the config.
			return apierrors.NewServiceUnavailable(fmt.Sprintf("DeploymentConfig %s was not deleted, since its pods would stay: %v", config.GetName(), err))
		}
		return nil
	}
}

// orphans reports whether a deletion spares the config's dependents, by the library's order of precedence.
func orphans(config metav1.Object, options *metav1.DeleteOptions) bool {
	//nolint:staticcheck // Old clients still send it.
	if legacy := options.OrphanDependents; legacy != nil {
		return *legacy
	}
	if options.PropagationPolicy != nil {
		return *options.PropagationPolicy == metav1.DeletePropagationOrphan
	}
	return slices.Contains(config.GetFinalizers(), metav1.FinalizerOrphanDependents)
}
