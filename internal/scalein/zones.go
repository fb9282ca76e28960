package scalein

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
)

// Zones knows the zone of each node, and keeps nothing else of it.
type Zones struct{ nodes cache.SharedIndexInformer }

// NewZones returns a Zones that knows none until it is run.
func NewZones(client metadata.Interface) (*Zones, error) {
	nodes := metadatainformer.NewFilteredMetadataInformer(client, corev1.SchemeGroupVersion.WithResource("nodes"), metav1.NamespaceAll, 0, nil, nil).Informer()
	return &Zones{nodes}, nodes.SetTransform(func(obj any) (any, error) {
		if node, ok := obj.(*metav1.PartialObjectMetadata); ok {
			node.ObjectMeta = metav1.ObjectMeta{
				Name: node.Name, ResourceVersion: node.ResourceVersion, Labels: map[string]string{corev1.LabelTopologyZone: node.Labels[corev1.LabelTopologyZone]},
			}
		}
		return obj, nil
	})
}

// Run watches the nodes until ctx ends.
func (z *Zones) Run(ctx context.Context) { z.nodes.RunWithContext(ctx) }

// Of returns a node's zone, or "".
func (z *Zones) Of(node string) string {
	obj, found, _ := z.nodes.GetStore().GetByKey(node) // A cache cannot fail.
	if !found {
		return ""
	}
	return obj.(*metav1.PartialObjectMetadata).Labels[corev1.LabelTopologyZone]
}
