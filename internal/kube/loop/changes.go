package loop

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// OnChange calls act for an object that is added or deleted, and for both versions of one that is no
// longer the same. The first list does not count, since a Loop starts each term with all its objects.
func OnChange[T cache.Object](informer cache.TypedSharedIndexInformer[T], same func(old, updated T) bool, act func(T)) error {
	_, err := informer.AddTypedEventHandler(cache.TypedResourceEventHandlerDetailedFuncs[T]{
		AddFunc: func(obj T, inFirstList bool) {
			if !inFirstList {
				act(obj)
			}
		},
		UpdateFunc: func(old, updated T) {
			if !same(old, updated) {
				act(old)
				act(updated)
			}
		},
		DeleteFunc: func(deleted cache.DeletedObject[T]) {
			if deleted.OptionalObj != *new(T) {
				act(deleted.OptionalObj)
			}
		},
	})
	return err
}

// SameGeneration reports whether an object's spec is as it was.
func SameGeneration[T metav1.Object](old, updated T) bool {
	return old.GetUID() == updated.GetUID() && old.GetGeneration() == updated.GetGeneration()
}
