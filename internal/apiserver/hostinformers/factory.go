// Package hostinformers keeps a resource that the host will not let us list from stopping the
// whole server. An APIService that is not ready blocks the deletion of every namespace, so only
// what needs that resource may fail.
package hostinformers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/admissionregistration"
	"k8s.io/client-go/informers/autoscaling"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/flowcontrol"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const pollPeriod = 50 * time.Millisecond

// Factory does not wait for an informer that the host has refused. That informer keeps trying.
type Factory struct {
	informers.SharedInformerFactory

	mu      sync.RWMutex
	refused map[reflect.Type]refusal
}

type refusal struct {
	resource  schema.GroupResource
	hasSynced func() bool
}

// New wraps a factory that has no informers yet.
func New(factory informers.SharedInformerFactory) *Factory {
	return &Factory{SharedInformerFactory: factory, refused: map[reflect.Type]refusal{}}
}

// Admissionregistration makes its informers through InformerFor, as do the other groups that the server reads.
func (f *Factory) Admissionregistration() admissionregistration.Interface {
	return admissionregistration.New(f, metav1.NamespaceAll, nil)
}

func (f *Factory) Autoscaling() autoscaling.Interface {
	return autoscaling.New(f, metav1.NamespaceAll, nil)
}

func (f *Factory) Core() core.Interface { return core.New(f, metav1.NamespaceAll, nil) }

func (f *Factory) Flowcontrol() flowcontrol.Interface {
	return flowcontrol.New(f, metav1.NamespaceAll, nil)
}

// InformerFor returns an informer that reports a refusal to the factory.
func (f *Factory) InformerFor(example runtime.Object, newInformer internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	return f.SharedInformerFactory.InformerFor(example, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		informer := newInformer(client, resync)
		// This fails only once an informer has started.
		_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
			if resource, refused := refusedBy(err); refused {
				f.mu.Lock()
				f.refused[reflect.TypeOf(example)] = refusal{resource, informer.HasSynced}
				f.mu.Unlock()
			}
			cache.DefaultWatchErrorHandler(ctx, reflector, Explain(err))
		})
		return informer
	})
}

// WaitForCacheSync waits until each informer has synced or has been refused. Readiness asks it.
func (f *Factory) WaitForCacheSync(stop <-chan struct{}) map[reflect.Type]bool {
	now := make(chan struct{})
	close(now)
	for {
		settled := f.SharedInformerFactory.WaitForCacheSync(now)
		f.mu.RLock()
		for kind := range f.refused {
			settled[kind] = true
		}
		f.mu.RUnlock()
		if !slices.Contains(slices.Collect(maps.Values(settled)), false) {
			return settled
		}
		select {
		case <-stop:
			return settled
		case <-time.After(pollPeriod):
		}
	}
}

// Lacks names the right to grant, if the cache of one of the resources is empty for want of it.
func (f *Factory) Lacks(resources ...string) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, r := range f.refused {
		if slices.Contains(resources, r.resource.Resource) && !r.hasSynced() {
			return missingRight(r.resource)
		}
	}
	return nil
}

// Explain adds the right to grant to the host's refusal of a list, and leaves any other error as it is.
func Explain(err error) error {
	if resource, refused := refusedBy(err); refused {
		return fmt.Errorf("%w: %w", missingRight(resource), err)
	}
	return err
}

func refusedBy(err error) (schema.GroupResource, bool) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsForbidden(err) || status.ErrStatus.Details == nil {
		return schema.GroupResource{}, false
	}
	return schema.GroupResource{Group: status.ErrStatus.Details.Group, Resource: status.ErrStatus.Details.Kind}, true
}

func missingRight(resource schema.GroupResource) error {
	return fmt.Errorf("the Scalebridge server may not list %s; add to the ClusterRole scalebridge:server the rule {apiGroups: [%q], resources: [%q], verbs: [list, watch]}",
		resource, resource.Group, resource.Resource)
}
