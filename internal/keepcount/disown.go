package keepcount

import (
	"context"
	"errors"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	autoscalinginformers "k8s.io/client-go/informers/autoscaling/v2"
	coreinformers "k8s.io/client-go/informers/core/v1"
	autoscalinglisters "k8s.io/client-go/listers/autoscaling/v2"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/loop"
	"scalebridge.dev/scalebridge/internal/scaleclient"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/kinds"
)

// Disowner frees the counts that an HPA came to own before its namespace was labelled, or while the
// webhook was down. A server-side apply would conflict on them until the HPA's next write.
type Disowner struct {
	keeper   *Keeper
	hpas     autoscalinglisters.HorizontalPodAutoscalerLister
	dynamic  dynamic.Interface
	metadata metadata.Interface
	loop     *loop.Loop
}

// NewDisowner returns a Disowner on informers that have not started yet.
func NewDisowner(keeper *Keeper, hpas autoscalinginformers.HorizontalPodAutoscalerInformer, namespaces coreinformers.NamespaceInformer,
	client dynamic.Interface, objects metadata.Interface,
) (*Disowner, error) {
	d := &Disowner{keeper: keeper, hpas: hpas.Lister(), dynamic: client, metadata: objects}
	d.loop = loop.New("keep-count", 1, d.sync)
	// An HPA's status changes at every poll.
	handler := d.loop.Handler()
	_, hpaErr := hpas.Informer().AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: handler.OnAdd, DeleteFunc: handler.OnDelete,
		UpdateFunc: func(old, obj any) {
			key := scalebridgev1.KeepCountLabel
			if old.(metav1.Object).GetAnnotations()[key] != obj.(metav1.Object).GetAnnotations()[key] {
				handler.OnUpdate(old, obj)
			}
		},
	})
	_, namespaceErr := namespaces.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(old, obj any) {
		if namespace := obj.(*corev1.Namespace); namespace.Labels[scalebridgev1.KeepCountLabel] != old.(*corev1.Namespace).Labels[scalebridgev1.KeepCountLabel] {
			all, _ := d.hpas.HorizontalPodAutoscalers(namespace.Name).List(labels.Everything()) // A cache cannot fail.
			for _, hpa := range all {
				d.loop.Add(cache.MetaObjectToName(hpa))
			}
		}
	}})
	return d, errors.Join(hpaErr, namespaceErr)
}

// Run works for one term of the Lease.
func (d *Disowner) Run(ctx context.Context) { d.loop.Run(ctx) }

func (d *Disowner) sync(ctx context.Context, name cache.ObjectName) error {
	hpa, err := d.hpas.HorizontalPodAutoscalers(name.Namespace).Get(name.Name)
	if err == nil && d.keeper.labelled(name.Namespace, nil, []*autoscalingv2.HorizontalPodAutoscaler{hpa}) {
		err = d.disown(ctx, hpa)
	}
	// With no right on the workload, or no workload, it is left to the HPA's next write.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || errors.Is(err, kinds.ErrNotInstalled) {
		return nil
	}
	return err
}

// disown writes the Scale as it is, so that the webhook can do to it what it does to an HPA's write.
func (d *Disowner) disown(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler) error {
	ref := hpa.Spec.ScaleTargetRef
	kind, err := d.keeper.Kinds.Resolve(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	if err != nil || !kind.HasScale || !kind.Namespaced {
		return err
	}
	owned := func() (bool, error) {
		workload, err := d.metadata.Resource(kind.Resource).Namespace(hpa.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return err == nil && workload.Annotations[scalebridgev1.KeepCountLabel] != scalebridgev1.LabelDisabled &&
			slices.ContainsFunc(workload.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "scale" }), err
	}
	if before, err := owned(); !before {
		return err
	}
	if err := scaleclient.Touch(ctx, d.dynamic.Resource(kind.Resource).Namespace(hpa.Namespace), ref.Name); err != nil {
		return err
	}
	if after, err := owned(); !after {
		return err
	}
	return fmt.Errorf("an autoscaler still owns the count of %s %s/%s, so the host has not called the webhook keep-count", ref.Kind, hpa.Namespace, ref.Name)
}
