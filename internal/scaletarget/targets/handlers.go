package targets

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
)

// The indexes of ScaleTargets, by what they name.
const (
	byKind    = "targetKind"
	byTarget  = "target"
	byName    = "targetName"
	byProfile = "profile"
)

func kindKey(kind schema.GroupKind, namespace string) string { return kind.String() + "/" + namespace }

func targetKey(kind schema.GroupKind, name cache.ObjectName) string {
	return kind.String() + "/" + name.String()
}

func (c *Client) addHandlers(informers informers.Interface) error {
	index := func(key func(*scalebridgev1.ScaleTarget) string) cache.IndexFunc {
		return func(obj any) ([]string, error) { return []string{key(obj.(*scalebridgev1.ScaleTarget))}, nil }
	}
	scaleTargets := informers.ScaleTargets().Informer()
	c.named = scaleTargets.GetIndexer()
	err := scaleTargets.AddIndexers(cache.Indexers{
		byKind: func(obj any) ([]string, error) {
			t := obj.(*scalebridgev1.ScaleTarget)
			kind := KindOf(t.Spec.TargetRef).GroupKind()
			return []string{kindKey(kind, t.Namespace), kindKey(kind, metav1.NamespaceAll)}, nil
		},
		byTarget: index(func(t *scalebridgev1.ScaleTarget) string {
			return targetKey(KindOf(t.Spec.TargetRef).GroupKind(), cache.NewObjectName(t.Namespace, t.Spec.TargetRef.Name))
		}),
		byName:    index(func(t *scalebridgev1.ScaleTarget) string { return t.Namespace + "/" + t.Spec.TargetRef.Name }),
		byProfile: index(func(t *scalebridgev1.ScaleTarget) string { return t.Spec.Profile }),
	})
	if err != nil {
		return fmt.Errorf("indexing ScaleTargets: %w", err)
	}

	_, targetsErr := scaleTargets.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(any) {
		select {
		case c.unnamed <- struct{}{}:
		default:
		}
	}})
	profileChanged := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			c.notify(byProfile, name.Name)
		}
	}
	_, profilesErr := informers.ScaleProfiles().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: profileChanged, UpdateFunc: func(_, obj any) { profileChanged(obj) }, DeleteFunc: profileChanged,
	})
	return errors.Join(targetsErr, profilesErr)
}

// OnChange calls listener for each ScaleTarget whose target or profile may have changed. The
// listener must not block.
func (c *Client) OnChange(listener func(cache.ObjectName)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

func (c *Client) notify(index, key string) {
	c.mu.RLock()
	listeners := c.listeners
	c.mu.RUnlock()
	// The only error is an unknown index.
	affected, _ := c.named.ByIndex(index, key)
	for _, target := range affected {
		for _, listener := range listeners {
			listener(cache.MetaObjectToName(target.(*scalebridgev1.ScaleTarget)))
		}
	}
}
