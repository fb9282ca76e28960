package registration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	admissioninformers "k8s.io/client-go/informers/admissionregistration/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
)

const (
	// name is that of the configuration, of the server's Service, and of the field manager.
	name = "scalebridge"

	// Past a burst, tenants cause one write in each changePeriod, and whoever undoes ours one in each repairPeriod.
	writeBurst   = 10
	changePeriod = 3 * time.Second
	repairPeriod = time.Second
	limitedRetry = 200 * time.Millisecond
	// forbiddenRetry spares the audit log where the server is not meant to write.
	forbiddenRetry = time.Minute
)

var configurationKey = cache.NewObjectName("", name)

// Config is what a Registrar needs.
type Config struct {
	Client     kubernetes.Interface
	Namespaces coreinformers.NamespaceInformer
	Kinds      *kinds.Resolver
	// Namespace is that of the server's Service.
	Namespace string
	// BundleRestored is called after the configuration has lost its CA bundle, and got it back.
	BundleRestored func(ctx context.Context, bundle []byte) error
}

// Registrar keeps the server's own webhooks, and the CA bundle, in the configuration.
type Registrar struct {
	config   Config
	webhooks []Webhook
	needs    *tracker
	loop     *loop.Loop
	bundle   atomic.Pointer[[]byte]
	inForce  atomic.Pointer[inForce]

	// The rest is for sync alone.
	configurations   cache.Store
	changes, repairs *rate.Limiter
	// settled are the webhooks as they were last written, or found to be right.
	settled []admissionregistrationv1.MutatingWebhook
}

// New returns a Registrar on an informer that has not started yet.
func New(config Config) (*Registrar, error) {
	r := &Registrar{
		config:  config,
		changes: rate.NewLimiter(rate.Every(changePeriod), writeBurst),
		repairs: rate.NewLimiter(rate.Every(repairPeriod), writeBurst),
	}
	r.loop = loop.New("webhook-configuration", 1, r.sync)
	r.needs = newTracker(config.Namespaces.Lister(), config.Kinds, func() { r.loop.Add(configurationKey) })
	_, err := cache.NewTypedSharedIndexInformer[*corev1.Namespace](config.Namespaces.Informer()).AddTypedEventHandler(coreinformers.NamespaceHandlerFuncs{
		AddFunc: func(namespace *corev1.Namespace) { r.needs.queue(namespace.Name) },
		UpdateFunc: func(old, namespace *corev1.Namespace) {
			if !maps.Equal(old.Labels, namespace.Labels) {
				r.needs.queue(namespace.Name)
			}
		},
	})
	return r, err
}

// Feed has the webhook sent what source asks for. A webhook can have several sources, and comes
// after those that were fed before it. Feed must be called before Run.
func (r *Registrar) Feed(webhook Webhook, source Source) {
	if !slices.ContainsFunc(r.webhooks, func(known Webhook) bool { return known.Name == webhook.Name }) {
		r.webhooks = append(r.webhooks, webhook)
	}
	r.needs.feeds = append(r.needs.feeds, feed{webhook.Name, source})
}

// Follow asks a namespace's sources again when one of an informer's objects comes or goes there, or
// when the part of it that they read changes.
func Follow[T cache.Object, Part comparable](r *Registrar, informer cache.SharedIndexInformer, part func(T) Part) error {
	_, err := cache.NewTypedSharedIndexInformer[T](informer).AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc:    func(obj T) { r.needs.queue(obj.GetNamespace()) },
		DeleteFunc: func(obj cache.DeletedObject[T]) { r.needs.queue(obj.GetNamespace()) },
		UpdateFunc: func(old, obj T) {
			if part(old) != part(obj) {
				r.needs.queue(obj.GetNamespace())
			}
		},
	})
	return err
}

// Run works for one term of the Lease.
func (r *Registrar) Run(ctx context.Context) {
	// With this selector, a right to the one name is enough for a watch.
	informer := admissioninformers.NewFilteredMutatingWebhookConfigurationInformer(r.config.Client, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	})
	queue := func(any) { r.loop.Add(configurationKey) }
	// This fails only once an informer has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: queue, UpdateFunc: func(_, obj any) { queue(obj) }, DeleteFunc: queue})
	r.configurations = informer.GetStore()
	r.needs.reset()

	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	running.Go(func() { r.needs.run(ctx) })
	running.Go(func() { r.loop.Run(ctx) })
	running.Wait()
	r.inForce.Store(nil)
}

// sync works from memory, so that a configuration which was replaced is whole again after one write.
func (r *Registrar) sync(ctx context.Context, _ cache.ObjectName) error {
	obj, exists, err := r.configurations.GetByKey(name)
	if !exists {
		// The webhooks are turned off.
		r.inForce.Store(nil)
		return err
	}
	current := obj.(*admissionregistrationv1.MutatingWebhookConfiguration)
	wanted := current.DeepCopy()
	restored := r.restoreBundle(wanted.Webhooks)
	demands, complete := r.needs.demands()
	if complete {
		wanted.Webhooks = withOwn(wanted.Webhooks, r.webhooks, demands)
	}
	if equality.Semantic.DeepEqual(wanted.Webhooks, current.Webhooks) {
		r.settled = current.Webhooks
		r.inForce.Store(newInForce(current.Webhooks, demands))
		return nil
	}

	limiter := r.repairs
	if equality.Semantic.DeepEqual(current.Webhooks, r.settled) {
		limiter = r.changes
	}
	if !limiter.Allow() {
		r.loop.AddAfter(configurationKey, limitedRetry)
		return nil
	}
	written, err := r.update(ctx, wanted)
	if apierrors.IsForbidden(err) {
		utilruntime.HandleErrorWithContext(ctx, err, "Cannot add to the webhooks, so some kinds are not protected in place; name them in the chart's value targets",
			"resources", resourcesOf(wanted.Webhooks).Difference(resourcesOf(current.Webhooks)).UnsortedList())
		r.inForce.Store(newInForce(current.Webhooks, nil))
		r.loop.AddAfter(configurationKey, forbiddenRetry)
		return nil
	} else if err != nil {
		return fmt.Errorf("updating the MutatingWebhookConfiguration: %w", err)
	}
	r.settled = written.Webhooks
	r.inForce.Store(newInForce(written.Webhooks, demands))
	klog.FromContext(ctx).V(2).Info("Updated the webhook configuration", "generation", written.Generation, "bundleRestored", restored)
	if err := r.disown(ctx, written); err != nil || !restored {
		return err
	}
	return r.config.BundleRestored(ctx, *r.bundle.Load())
}

func (r *Registrar) update(ctx context.Context, configuration *admissionregistrationv1.MutatingWebhookConfiguration) (*admissionregistrationv1.MutatingWebhookConfiguration, error) {
	return r.config.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Update(ctx, configuration, metav1.UpdateOptions{FieldManager: name})
}

// disown keeps what the server has written from conflicting with an apply of the chart.
func (r *Registrar) disown(ctx context.Context, configuration *admissionregistrationv1.MutatingWebhookConfiguration) (err error) {
	if ownership.Drop(configuration, name) {
		_, err = r.update(ctx, configuration)
	}
	return err
}
