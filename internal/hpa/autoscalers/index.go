// Package autoscalers finds the HorizontalPodAutoscalers that target an object.
package autoscalers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	autoscalinginformers "k8s.io/client-go/informers/autoscaling/v2"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
)

const (
	// FieldManager is the HPA controller's, on all but a few distributions.
	FieldManager = "kube-controller-manager"
	// StatusDelay is how long after its write an HPA may take to report it.
	StatusDelay = 10 * time.Second

	byTarget = "scaleTargetRef"
)

// Target identifies an object that an HPA can scale.
type Target struct {
	schema.GroupKind
	cache.ObjectName
}

// QueueKey packs a Target for a work queue, which takes turns by namespace.
func (t Target) QueueKey() cache.ObjectName {
	return cache.NewObjectName(t.Namespace, t.GroupKind.String()+"/"+t.Name)
}

// TargetAt undoes QueueKey.
func TargetAt(key cache.ObjectName) Target {
	kind, name, _ := strings.Cut(key.Name, "/")
	return Target{schema.ParseGroupKind(kind), cache.NewObjectName(key.Namespace, name)}
}

// key leaves out the kind, which a request for a resource does not name.
func (t Target) key() string {
	return strings.Join([]string{t.Group, t.Namespace, t.Name}, "/")
}

// Index looks up HPAs by their target. The HPAs are shared: callers must not change them.
type Index struct {
	informer autoscalinginformers.HorizontalPodAutoscalerIndexInformer
	aliases  map[string]string
}

// NewIndex indexes the HPAs of an informer. aliases maps an API group to another that serves the
// same objects, and by which they are looked up.
func NewIndex(hpas autoscalinginformers.HorizontalPodAutoscalerInformer, aliases map[string]string) (*Index, error) {
	i := &Index{informer: cache.NewTypedSharedIndexInformer[*autoscalingv2.HorizontalPodAutoscaler](hpas.Informer()), aliases: aliases}
	err := i.informer.AddTypedIndexers(autoscalinginformers.HorizontalPodAutoscalerIndexers{byTarget: func(hpa *autoscalingv2.HorizontalPodAutoscaler) ([]string, error) {
		return []string{i.TargetOf(hpa).key()}, nil
	}})
	if err != nil {
		return nil, fmt.Errorf("indexing HorizontalPodAutoscalers: %w", err)
	}
	return i, nil
}

// HasSynced reports whether the first list has arrived.
func (i *Index) HasSynced() bool { return i.informer.HasSynced() }

// OnUpdate calls listener with each HPA that changes, as it was and as it is.
func (i *Index) OnUpdate(listener func(old, hpa *autoscalingv2.HorizontalPodAutoscaler)) error {
	_, err := i.informer.AddTypedEventHandler(autoscalinginformers.HorizontalPodAutoscalerHandlerFuncs{UpdateFunc: listener})
	return err
}

// TargetOf returns what an HPA scales. Like the HPA controller, it ignores the version.
func (i *Index) TargetOf(hpa *autoscalingv2.HorizontalPodAutoscaler) Target {
	ref := hpa.Spec.ScaleTargetRef
	return i.Named(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), cache.NewObjectName(hpa.Namespace, ref.Name))
}

// Named returns the Target of an object, by whichever of its groups it is named.
func (i *Index) Named(kind schema.GroupKind, name cache.ObjectName) Target {
	if group, ok := i.aliases[kind.Group]; ok {
		kind.Group = group
	}
	return Target{kind, name}
}

// For returns the HPAs that scale target, by name.
func (i *Index) For(target Target) []*autoscalingv2.HorizontalPodAutoscaler {
	return slices.DeleteFunc(i.ofAnyKind(target), func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		return hpa.Spec.ScaleTargetRef.Kind != target.Kind
	})
}

// ForResource is For, for an object that is known by its resource.
func (i *Index) ForResource(ctx context.Context, resolver *kinds.Resolver, resource schema.GroupResource, name cache.ObjectName) []*autoscalingv2.HorizontalPodAutoscaler {
	target := Target{schema.GroupKind{Group: cmp.Or(i.aliases[resource.Group], resource.Group)}, name}
	return slices.DeleteFunc(i.ofAnyKind(target), func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		ref := hpa.Spec.ScaleTargetRef
		kind, err := resolver.Resolve(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		return err != nil || kind.Resource.Resource != resource.Resource
	})
}

func (i *Index) ofAnyKind(target Target) []*autoscalingv2.HorizontalPodAutoscaler {
	hpas, _ := i.informer.GetTypedIndexer().ByTypedIndex(byTarget, target.key()) // The only error is an unknown index.
	slices.SortFunc(hpas, func(a, b *autoscalingv2.HorizontalPodAutoscaler) int { return strings.Compare(a.Name, b.Name) })
	return hpas
}
