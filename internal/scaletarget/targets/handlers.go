package targets

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/loop"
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
	scaleTargets := informers.ScaleTargets().TypedInformer()
	c.named = scaleTargets.GetTypedIndexer()
	err := scaleTargets.AddTypedIndexers(cache.TypedIndexers[*scalebridgev1.ScaleTarget]{
		byKind: func(t *scalebridgev1.ScaleTarget) ([]string, error) {
			kind := KindOf(t.Spec.TargetRef).GroupKind()
			return []string{kindKey(kind, t.Namespace), kindKey(kind, metav1.NamespaceAll)}, nil
		},
		byTarget: func(t *scalebridgev1.ScaleTarget) ([]string, error) {
			return []string{targetKey(KindOf(t.Spec.TargetRef).GroupKind(), cache.NewObjectName(t.Namespace, t.Spec.TargetRef.Name))}, nil
		},
		byName: func(t *scalebridgev1.ScaleTarget) ([]string, error) {
			return []string{t.Namespace + "/" + t.Spec.TargetRef.Name}, nil
		},
		byProfile: func(t *scalebridgev1.ScaleTarget) ([]string, error) { return []string{t.Spec.Profile}, nil },
	})
	if err != nil {
		return fmt.Errorf("indexing ScaleTargets: %w", err)
	}

	_, targetsErr := scaleTargets.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { c.watches.Recheck() }})
	profilesErr := loop.OnChange(informers.ScaleProfiles().TypedInformer(), loop.SameGeneration, func(profile *scalebridgev1.ScaleProfile) { c.notify(byProfile, profile.Name) })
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
	for _, target := range c.indexed(index, key) {
		for _, listener := range listeners {
			listener(cache.MetaObjectToName(target))
		}
	}
}

func (c *Client) indexed(index, key string) []*scalebridgev1.ScaleTarget {
	targets, _ := c.named.ByTypedIndex(index, key) // The only error is an unknown index.
	return targets
}
