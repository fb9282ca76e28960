package apiserver

import (
	"context"
	"iter"

	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"scalebridge.dev/scalebridge/internal/keepcount"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// wireInPlace adds what the labels of a namespace ask for.
func wireInPlace(ctx context.Context, w *wiring) (err error) {
	namespaces, hpas := w.host.informers.Core().V1().Namespaces(), w.host.informers.Autoscaling().V2().HorizontalPodAutoscalers()
	w.keeper, err = keepcount.New(keepcount.Config{
		Host: w.host.client, Dynamic: w.host.dynamic, Loopback: func() dynamic.Interface { return w.scales.Loopback },
		Namespaces: namespaces.Lister(), HPAs: hpas.Lister(), Autoscalers: w.autoscalers, Kinds: w.kinds,
		Targets: noTargets, Groups: func(string) []*scalebridgev1.ScaleGroup { return nil }, FieldAt: fieldAt,
		Events: w.events, Clock: clock.RealClock{}, Setters: w.options.countSetters, Self: w.ownUser(ctx), Namespace: w.options.namespace,
	})
	if err != nil {
		return err
	}
	keepcount.RegisterMetrics()
	w.tasks = append(w.tasks, func(ctx context.Context) {
		select {
		case <-w.synced:
			w.keeper.Run(ctx)
		case <-ctx.Done():
		}
	})
	w.controllers = append(w.controllers,
		optin.MistakeReporter(w.events.Warn, corev1.SchemeGroupVersion.WithKind("Namespace"), namespaces.Informer()),
		optin.MistakeReporter(w.events.Warn, autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"), hpas.Informer()))
	return nil
}

// wireKeptKinds has the label keep the counts behind ScaleTargets and ScaleGroups too.
func wireKeptKinds(w *apiWiring) error {
	scaleTargets, groups := w.informers.Scalebridge().V1().ScaleTargets(), w.informers.Scalebridge().V1().ScaleGroups()
	lister := groups.Lister()
	w.keeper.Targets, w.keeper.Groups = w.targetsOf, func(namespace string) []*scalebridgev1.ScaleGroup {
		all, _ := lister.ScaleGroups(namespace).List(labels.Everything()) // A cache cannot fail.
		return all
	}
	w.hooks.Feed(keepcount.OtherKinds, w.inPlaceUnder(optin.KeepCount, w.keeper.Members))
	w.controllers = append(w.controllers,
		optin.MistakeReporter(w.events.Warn, subject.ScaleTarget, scaleTargets.Informer()), optin.MistakeReporter(w.events.Warn, subject.ScaleGroup, groups.Informer()))
	return keepcount.FollowScaleGroups(w.hooks, groups)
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

func (f mappedField) String() string { return f.Path(f.component) }

func (f mappedField) Steps() []string {
	for _, field := range f.Fields(f.component) {
		if field.IsCount {
			return field.Steps
		}
	}
	return nil
}
