// Package registration keeps the APIServices that point the host cluster at this server. It changes
// none that points anywhere else.
package registration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"scalebridge.dev/scalebridge/internal/kube/ownership"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

const (
	// name is that of the Service, and of the field manager.
	name = "scalebridge"

	appsAPIService      = "v1." + apps.GroupName
	openShiftAPIService = "v1." + apps.OpenShiftGroupName
)

// Registrar keeps the registrations of the server whose Service is in Namespace.
type Registrar struct {
	APIServices apiregistrationclient.APIServiceInterface
	Namespace   string
	// Groups are those whose APIServices may lead to the server. It has no right on others.
	Groups []string
}

// Host is the name that the host cluster expects in the server's certificate.
func (r *Registrar) Host() string { return name + "." + r.Namespace + ".svc" }

// PublishCABundle puts a bundle into each of the server's APIServices that exists.
func (r *Registrar) PublishCABundle(ctx context.Context, bundle []byte) error {
	var errs []error
	for _, group := range r.Groups {
		errs = append(errs, retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.publishToAPIService(ctx, "v1."+group, bundle) }))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("publishing the CA bundle: %w", err)
	}
	return nil
}

func (r *Registrar) publishToAPIService(ctx context.Context, apiService string, bundle []byte) error {
	current, err := r.get(ctx, apiService)
	if err != nil || !r.owns(current) {
		return err
	}
	if !bytes.Equal(current.Spec.CABundle, bundle) {
		patch, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"resourceVersion": current.ResourceVersion},
			"spec":     map[string]any{"caBundle": bundle, "insecureSkipTLSVerify": false},
		})
		if err != nil {
			return err
		}
		if current, err = r.APIServices.Patch(ctx, current.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: name}); err != nil {
			return err
		}
	}
	if apiService == openShiftAPIService {
		return nil
	}
	return ownership.Disown(ctx, r.APIServices, current, name)
}

// Withdraw removes a group's APIService if it is this server's. Left behind, it
// would be unavailable, and no namespace could be deleted.
func (r *Registrar) Withdraw(ctx context.Context, group string) error {
	current, err := r.get(ctx, "v1."+group)
	if err != nil || !r.owns(current) {
		return err
	}
	return r.APIServices.Delete(ctx, current.Name, *metav1.NewRVDeletionPrecondition(current.ResourceVersion))
}

// get returns nil for an APIService that does not exist.
func (r *Registrar) get(ctx context.Context, apiService string) (*apiregistrationv1.APIService, error) {
	current, err := r.APIServices.Get(ctx, apiService, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return current, err
}

func (r *Registrar) owns(apiService *apiregistrationv1.APIService) bool {
	if apiService == nil || apiService.Spec.Service == nil {
		return false
	}
	return apiService.Spec.Service.Name == name && apiService.Spec.Service.Namespace == r.Namespace
}
