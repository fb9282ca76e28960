package targets

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/watches"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// sweepPeriod bounds how long the watch of a version that was withdrawn goes on trying.
const sweepPeriod = 10 * time.Second

// servedKind is a kind in one of the versions that the host serves.
type servedKind struct {
	kind     schema.GroupKind
	resource schema.GroupVersionResource
}

func (c *Client) newWatches() *watches.Set[servedKind, *kindWatch] {
	return &watches.Set[servedKind, *kindWatch]{
		Open: func(ctx context.Context, k servedKind, namespace string) *kindWatch {
			return startWatch(ctx, c.host.Resource(k.resource).Namespace(namespace), k.kind,
				func(name cache.ObjectName) { c.notify(byTarget, targetKey(k.kind, name)) },
				func() { c.notify(byKind, kindKey(k.kind, namespace)) })
		},
		InUse:     c.namespacesWith,
		HasSynced: (*kindWatch).healthy,
		// A ScaleTarget that is too new for the informer may have started the watch.
		Closed: func(k servedKind, namespace string, _ *kindWatch) { c.notify(byKind, kindKey(k.kind, namespace)) },
	}
}

// Run lets reads start watches, and stops each watch that no ScaleTarget needs, until ctx ends.
func (c *Client) Run(ctx context.Context) {
	c.watches.Start(ctx, sweepPeriod)
	<-ctx.Done()
}

// namespacesWith returns those that have a ScaleTarget for a kind, or may have while discovery fails.
func (c *Client) namespacesWith(ctx context.Context, k servedKind) sets.Set[string] {
	namespaces := sets.New[string]()
	scaleTargets, _ := c.named.ByIndex(byKind, kindKey(k.kind, metav1.NamespaceAll))
	for _, obj := range scaleTargets {
		target := obj.(*scalebridgev1.ScaleTarget)
		served, err := c.kinds.Resolve(ctx, KindOf(target.Spec.TargetRef))
		if unknown := err != nil && !errors.Is(err, kinds.ErrNotInstalled); unknown || served.Resource == k.resource {
			namespaces.Insert(target.Namespace)
		}
	}
	return namespaces
}
