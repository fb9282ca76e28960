package registration

import (
	"context"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// inForce is the configuration as the host has it.
type inForce struct {
	hooks []admissionregistrationv1.MutatingWebhook
	// selectors has the namespaceSelector of each, by name.
	selectors map[string]labels.Selector
	// demands are those that the server's own were made for. They are nil if that is not known.
	demands map[string]*demand
}

func newInForce(hooks []admissionregistrationv1.MutatingWebhook, demands map[string]*demand) *inForce {
	f := &inForce{hooks: hooks, selectors: map[string]labels.Selector{}, demands: demands}
	for _, hook := range hooks {
		f.selectors[hook.Name] = labels.Everything()
		if selector, err := metav1.LabelSelectorAsSelector(hook.NamespaceSelector); err == nil && hook.NamespaceSelector != nil {
			f.selectors[hook.Name] = selector
		}
	}
	return f
}

func (f *inForce) sends(w Webhook, own []Webhook, resource schema.GroupResource, name cache.ObjectName, namespaceLabels labels.Set) bool {
	candidates := w.Objects.alternatives(f.hooks, own)
	if at, d := indexOf(f.hooks, w.Name), f.demands[w.Name]; at >= 0 && d != nil && d.names[name.Namespace].HasAny(name.Name, EveryName) {
		candidates = append(candidates, f.hooks[at])
	}
	return slices.ContainsFunc(candidates, func(hook admissionregistrationv1.MutatingWebhook) bool {
		return f.selectors[hook.Name].Matches(namespaceLabels) && covers(&hook, resource, w.Subresources[0])
	})
}

// Sends reports whether the host now sends an object's writes to a webhook that has [Objects], or to one
// that does its work. Only the holder of the Lease knows.
func (r *Registrar) Sends(ctx context.Context, w Webhook, kind schema.GroupVersionKind, name cache.ObjectName) bool {
	f := r.inForce.Load()
	namespace, err := r.config.Namespaces.Lister().Get(name.Namespace)
	if f == nil || err != nil {
		return false
	}
	resolved, err := r.config.Kinds.Resolve(ctx, kind)
	return err == nil && f.sends(w, r.webhooks, resolved.Resource.GroupResource(), name, namespace.Labels)
}
