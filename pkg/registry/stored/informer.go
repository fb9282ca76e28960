package stored

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/tools/cache"
)

// Source is a store that an informer can follow.
type Source interface {
	rest.Lister
	rest.Watcher
}

// NewListWatch feeds an informer with all objects of a store, in version, from within the process.
// Over loopback, each change would be encoded and decoded once more, and each object held twice.
// source is not called before the informer starts.
func NewListWatch(source func() Source, scheme *runtime.Scheme, version schema.GroupVersion) cache.ListerWatcher {
	everywhere := func(ctx context.Context) context.Context { return request.WithNamespace(ctx, metav1.NamespaceAll) }
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := source().List(everywhere(ctx), &internalversion.ListOptions{ResourceVersion: options.ResourceVersion})
			if err != nil {
				return nil, err
			}
			return scheme.UnsafeConvertToVersion(list, version)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := source().Watch(everywhere(ctx), &internalversion.ListOptions{ResourceVersion: options.ResourceVersion, AllowWatchBookmarks: true})
			if err != nil {
				return nil, err
			}
			return watch.Filter(events, func(event watch.Event) (watch.Event, bool) { return convertEvent(event, scheme, version), true }), nil
		},
	}, listsAtOnce{})
}

func convertEvent(event watch.Event, scheme *runtime.Scheme, version schema.GroupVersion) watch.Event {
	if event.Type == watch.Error {
		return event
	}
	obj := event.Object
	if shared, ok := obj.(runtime.CacheableObject); ok {
		// That is a deep copy.
		obj = shared.GetObject()
		shareTemplate(obj)
	}
	converted, err := scheme.UnsafeConvertToVersion(obj, version)
	if err != nil {
		// The informer then lists again.
		return watch.Event{Type: watch.Error, Object: &metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}}
	}
	return watch.Event{Type: event.Type, Object: converted}
}

// listsAtOnce tells the reflector not to stream its list, which within a process saves nothing.
type listsAtOnce struct{}

func (listsAtOnce) IsWatchListSemanticsUnSupported() bool { return true }
