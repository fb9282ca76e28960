package keepcount

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	admissioninformers "k8s.io/client-go/informers/admissionregistration/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/loop"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/targets"
)

const (
	configurationName = "scalebridge"
	labelWebhook      = "keep-count.scalebridge.dev"
	revertWebhook     = "revert.scalebridge.dev"
	fieldManager      = "scalebridge-revert"

	// batchDelay keeps tenants from making every kube-apiserver recompile its webhooks in a loop.
	batchDelay = 250 * time.Millisecond
	// maxNames is how many objects a match condition lists. Beyond that, their kinds and namespaces have to do.
	maxNames = 500
)

// RevertRegistrar keeps one more webhook in the chart's configuration, for just the objects that
// ScaleTargets with externalChanges: Revert name. No label marks those, and a chart that asked for
// all of their possible kinds would send us every custom resource of the cluster.
type RevertRegistrar struct {
	keeper         *Keeper
	scaleTargets   informers.ScaleTargetInformer
	configurations admissioninformers.MutatingWebhookConfigurationInformer
	client         admissionclient.MutatingWebhookConfigurationInterface
	loop           *loop.Loop
}

// NewRevertRegistrar returns a RevertRegistrar on informers that have not started yet.
func NewRevertRegistrar(keeper *Keeper, scaleTargets informers.ScaleTargetInformer,
	configurations admissioninformers.MutatingWebhookConfigurationInformer, client admissionclient.MutatingWebhookConfigurationInterface,
) (*RevertRegistrar, error) {
	r := &RevertRegistrar{keeper: keeper, scaleTargets: scaleTargets, configurations: configurations, client: client}
	r.loop = loop.New("revert-webhook", 1, r.sync)
	queue := func(any) { r.loop.AddAfter(cache.NewObjectName("", configurationName), batchDelay) }
	handler := cache.ResourceEventHandlerFuncs{AddFunc: queue, DeleteFunc: queue, UpdateFunc: func(_, obj any) { queue(obj) }}
	_, targetsErr := scaleTargets.Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: func(obj any) bool {
			target, ok := obj.(*scalebridgev1.ScaleTarget)
			return !ok || reverts(target)
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: queue, DeleteFunc: queue},
	})
	_, configurationsErr := configurations.Informer().AddEventHandler(handler)
	return r, errors.Join(targetsErr, configurationsErr)
}

// reverts is false until a count has been read on the ScaleTarget's behalf, which proves its author's right to the object.
func reverts(target *scalebridgev1.ScaleTarget) bool {
	return target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert && target.Status.Source != nil
}

// Run works for one term of the Lease.
func (r *RevertRegistrar) Run(ctx context.Context) {
	r.loop.Add(cache.NewObjectName("", configurationName))
	r.loop.Run(ctx)
}

func (r *RevertRegistrar) sync(ctx context.Context, name cache.ObjectName) error {
	configuration, err := r.configurations.Lister().Get(name.Name)
	if err != nil {
		return nil //nolint:nilerr // The webhooks are turned off, and reverting afterwards is all there is.
	}
	named := func(name string) func(admissionregistrationv1.MutatingWebhook) bool {
		return func(w admissionregistrationv1.MutatingWebhook) bool { return w.Name == name }
	}
	wanted := configuration.DeepCopy()
	wanted.Webhooks = slices.DeleteFunc(wanted.Webhooks, named(revertWebhook))
	if model := slices.IndexFunc(wanted.Webhooks, named(labelWebhook)); model >= 0 {
		if hook, needed := r.webhookLike(ctx, wanted.Webhooks[model]); needed {
			if at := slices.IndexFunc(configuration.Webhooks, named(revertWebhook)); at >= 0 {
				wanted.Webhooks = slices.Insert(wanted.Webhooks, at, hook)
			} else {
				wanted.Webhooks = append(wanted.Webhooks, hook)
			}
		}
	}
	if equality.Semantic.DeepEqual(wanted.Webhooks, configuration.Webhooks) {
		return nil
	}
	_, err = r.client.Update(ctx, wanted, metav1.UpdateOptions{FieldManager: fieldManager})
	return err
}

// webhookLike takes from the label's webhook how the server is reached.
func (r *RevertRegistrar) webhookLike(ctx context.Context, hook admissionregistrationv1.MutatingWebhook) (_ admissionregistrationv1.MutatingWebhook, needed bool) {
	all, _ := r.scaleTargets.Lister().List(labels.Everything()) // A cache cannot fail.
	namespaces, names, resources := sets.New[string](), sets.New[string](), sets.New[schema.GroupResource]()
	for _, target := range all {
		if !reverts(target) {
			continue
		}
		if kind, err := r.keeper.Kinds.Resolve(ctx, targets.KindOf(target.Spec.TargetRef)); err == nil {
			namespaces.Insert(target.Namespace)
			names.Insert(target.Namespace + "/" + target.Spec.TargetRef.Name)
			resources.Insert(kind.Resource.GroupResource())
		}
	}

	hook.Name, hook.Rules = revertWebhook, nil
	for _, resource := range slices.SortedFunc(maps.Keys(resources), func(a, b schema.GroupResource) int { return cmp.Compare(a.String(), b.String()) }) {
		hook.Rules = append(hook.Rules, admissionregistrationv1.RuleWithOperations{
			Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Update},
			Rule: admissionregistrationv1.Rule{
				APIGroups: []string{resource.Group}, APIVersions: []string{"*"}, Resources: []string{resource.Resource, resource.Resource + "/scale"},
				Scope: new(admissionregistrationv1.NamespacedScope),
			},
		})
	}
	hook.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: sets.List(namespaces)},
	}}
	// JSON's strings and lists are CEL's too.
	self, _ := json.Marshal(r.keeper.Self)
	hook.MatchConditions = []admissionregistrationv1.MatchCondition{{
		Name:       "may-change-the-count",
		Expression: fmt.Sprintf("request.?subResource.orValue('') != '' || request.userInfo.username != %s && object.?spec != oldObject.?spec", self),
	}}
	if listed, _ := json.Marshal(sets.List(names)); len(names) <= maxNames {
		hook.MatchConditions = append(hook.MatchConditions, admissionregistrationv1.MatchCondition{
			Name: "is-a-target", Expression: fmt.Sprintf("request.namespace + '/' + request.name in %s", listed),
		})
	}
	return hook, len(resources) > 0
}
