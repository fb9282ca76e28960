package apiserver

import (
	"context"
	"iter"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/keepcount"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// wireInPlace adds what the labels of a namespace ask for.
func wireInPlace(ctx context.Context, w *wiring) error {
	w.keeper = &keepcount.Keeper{
		Namespaces: w.host.informers.Core().V1().Namespaces().Lister(), Autoscalers: w.autoscalers, Kinds: w.kinds, Self: w.ownUser(ctx),
		ScaleField: keepcount.ScaleFields(w.host.dynamic, fieldAt), Targets: noTargets,
	}
	return nil
}

// ownUser is the chart's ServiceAccount, unless the host says otherwise.
func (w *wiring) ownUser(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	review, err := w.host.client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return serviceaccount.MakeUsername(w.options.namespace, "scalebridge")
	}
	return review.Status.UserInfo.Username
}

// noTargets stands until the API is added.
func noTargets(context.Context, schema.GroupResource, cache.ObjectName) iter.Seq2[*scalebridgev1.ScaleTarget, keepcount.Field] {
	return func(func(*scalebridgev1.ScaleTarget, keepcount.Field) bool) {}
}

func (w *apiWiring) targetsOf(ctx context.Context, resource schema.GroupResource, name cache.ObjectName) iter.Seq2[*scalebridgev1.ScaleTarget, keepcount.Field] {
	return func(yield func(*scalebridgev1.ScaleTarget, keepcount.Field) bool) {
		for target, m := range w.targets.Mapped(ctx, resource, name) {
			var field keepcount.Field
			if !m.UsesOwnCount() {
				field = mappedField{m, target.Spec.Component}
			}
			if !m.ReadOnly() && !yield(target, field) {
				return
			}
		}
	}
}

// mappedField is a ScaleTarget's mapping, as keepcount needs it.
type mappedField struct {
	*mapping.Mapping
	component string
}

func fieldAt(path string) keepcount.Field {
	if m, err := mapping.Compile(scalebridgev1.Mapping{ReplicasPath: path}, nil); err == nil && path != "" {
		return mappedField{Mapping: m}
	}
	return nil
}

func (f mappedField) Locate(object *unstructured.Unstructured) (keepcount.Place, error) {
	return f.Mapping.Locate(object, f.component)
}

func (f mappedField) SamePath(other keepcount.Field) bool {
	mapped, ok := other.(mappedField)
	return ok && f.Mapping.SamePath(mapped.Mapping, mapped.component)
}
