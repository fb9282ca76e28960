package watches

import "k8s.io/client-go/tools/cache"

// OnChange calls changed with each object of an informer as it was and as it is. One of the two
// is nil for an object that has come or gone.
func OnChange[T cache.Object](informer cache.SharedIndexInformer, changed func(old, obj T)) (cache.ResourceEventHandlerRegistration, error) {
	var none T
	return cache.NewTypedSharedIndexInformer[T](informer).AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc:    func(obj T) { changed(none, obj) },
		UpdateFunc: changed,
		DeleteFunc: func(deleted cache.DeletedObject[T]) {
			if deleted.OptionalObj != none {
				changed(deleted.OptionalObj, none)
			}
		},
	})
}
