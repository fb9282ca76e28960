package gather

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"scalebridge.dev/scalebridge/internal/cli/crd"
	"scalebridge.dev/scalebridge/internal/cli/draft"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// Workload reads an object, its schema and the pods of its namespace. Only the object is a must:
// warn is told what else could not be read.
func Workload(ctx context.Context, client dynamic.Interface, mapper meta.RESTMapper, resource schema.GroupVersionResource, name types.NamespacedName, warn func(error)) (draft.Workload, error) {
	object, err := client.Resource(resource).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return draft.Workload{}, err
	}
	s := draft.Workload{Object: object, Resource: resource.Resource}

	definitions := client.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	if found, err := definitions.Get(ctx, resource.GroupResource().String(), metav1.GetOptions{}); err == nil {
		if definition, ok := convert[apiextensionsv1.CustomResourceDefinition](found); ok && crd.Schema(definition, resource.Version) != nil {
			s.Schema, s.Scale = *crd.Schema(definition, resource.Version), crd.Scale(definition, resource.Version)
		}
	} else if !apierrors.IsNotFound(err) {
		warn(fmt.Errorf("without the schema, only the counts that the object sets are found: %w", err))
	}

	family := &family{client: client, mapper: mapper, root: object, warn: warn, listed: map[schema.GroupKind]bool{}, owners: map[types.UID][]metav1.OwnerReference{}}
	err = eachItem(ctx, client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(name.Namespace).List, func(object *unstructured.Unstructured) {
		switch pod, _ := convert[corev1.Pod](object); {
		case !pods.Live(pod):
		case family.leadsToRoot(ctx, pod.OwnerReferences, map[types.UID]bool{}):
			s.Pods = append(s.Pods, pod.Labels)
		default:
			s.Others = append(s.Others, pod.Labels)
		}
	})
	if err != nil {
		warn(fmt.Errorf("listing pods: %w", err))
	}
	return s, ctx.Err()
}

// family follows owner references within a namespace. It lists each kind of owner once.
type family struct {
	client dynamic.Interface
	mapper meta.RESTMapper
	root   *unstructured.Unstructured
	warn   func(error)
	listed map[schema.GroupKind]bool
	owners map[types.UID][]metav1.OwnerReference
}

func (f *family) leadsToRoot(ctx context.Context, refs []metav1.OwnerReference, seen map[types.UID]bool) bool {
	for _, ref := range refs {
		if ref.UID == f.root.GetUID() {
			return true
		}
		if seen[ref.UID] {
			continue
		}
		seen[ref.UID] = true
		if kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(); !f.listed[kind] {
			f.listed[kind] = true
			if err := f.list(ctx, kind); err != nil {
				f.warn(fmt.Errorf("pods that it owns through a %s are not found: %w", kind.Kind, err))
			}
		}
		if f.leadsToRoot(ctx, f.owners[ref.UID], seen) {
			return true
		}
	}
	return false
}

func (f *family) list(ctx context.Context, kind schema.GroupKind) error {
	served, err := f.mapper.RESTMapping(kind)
	if err != nil || served.Scope.Name() != meta.RESTScopeNameNamespace {
		return err
	}
	return eachItem(ctx, f.client.Resource(served.Resource).Namespace(f.root.GetNamespace()).List, func(owner *unstructured.Unstructured) {
		f.owners[owner.GetUID()] = owner.GetOwnerReferences()
	})
}
