// Package knative retires Knative Revisions that are superseded and failing, and restores them when
// they are wanted again. Knative leaves such a Revision its pods until its progress deadline, or with
// the HPA class for as long as it exists.
//
// The pods and namespaces that the server caches anyway say where to look. Knative is asked nothing
// until a labelled namespace has a Revision with no ready pod, so its CRDs may come at any time.
package knative

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	autoscalinglisters "k8s.io/client-go/listers/autoscaling/v2"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	eventrecord "k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/knative/serving"
	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/kube/watches"
)

const workers, sweepPeriod = 4, time.Minute

// Controller needs its exported fields, and then a call of Start.
type Controller struct {
	Host     kubernetes.Interface
	Dynamic  dynamic.Interface
	Pods     *pods.Cache
	HPAs     autoscalinglisters.HorizontalPodAutoscalerLister
	Recorder eventrecord.EventRecorder
	// Namespace is the server's own.
	Namespace string

	namespaces corelisters.NamespaceLister
	records    records
	loop       *loop.Loop
	// watches follow the Revisions of labelled namespaces.
	watches watches.Set[schema.GroupVersionResource, revisionInformer]
	// recorded has the records' ConfigMaps. It is nil while another replica holds the Lease.
	recorded atomic.Pointer[corelisters.ConfigMapLister]
}

type revisionInformer = cache.TypedSharedIndexInformer[*serving.Revision]

// Start listens to an informer that has not started yet.
func (c *Controller) Start(namespaces coreinformers.NamespaceInformer) error {
	c.namespaces, c.records = namespaces.Lister(), records{c.Host.CoreV1().ConfigMaps(c.Namespace)}
	c.loop = loop.New("knative", workers, c.sync)
	c.watches = watches.Set[schema.GroupVersionResource, revisionInformer]{
		Open: c.watchRevisions, HasSynced: revisionInformer.HasSynced,
		InUse:  func(context.Context, schema.GroupVersionResource) sets.Set[string] { return c.labelledNamespaces() },
		Closed: func(_ schema.GroupVersionResource, namespace string, _ revisionInformer) { c.queueNamespace(namespace) },
	}
	c.Pods.OnChange(c.queuePod)
	_, err := watches.OnChange(namespaces.Informer(), func(old, namespace *corev1.Namespace) {
		if isLabelled(old) != isLabelled(namespace) {
			c.watches.Recheck()
			c.queueNamespace(cmp.Or(namespace, old).Name)
		}
	})
	return err
}

// Run works for one term of the Lease.
func (c *Controller) Run(ctx context.Context) {
	informer := coreinformers.NewFilteredConfigMapInformer(c.Host, c.Namespace, 0, cache.Indexers{}, func(options *metav1.ListOptions) { options.LabelSelector = recordLabel })
	_, err := watches.OnChange(informer, func(old, configMap *corev1.ConfigMap) { c.loop.Add(revisionOf(cmp.Or(configMap, old))) })
	utilruntime.Must(err) // It has not stopped.
	go informer.RunWithContext(ctx)

	c.watches.Start(ctx, sweepPeriod)
	c.recorded.Store(new(corelisters.NewConfigMapLister(informer.GetIndexer())))
	defer c.recorded.Store(nil)
	for namespace := range c.labelledNamespaces() {
		c.queueNamespace(namespace)
	}
	c.loop.Run(ctx)
}

func (c *Controller) labelledNamespaces() sets.Set[string] {
	return sets.New(optin.Knative.Namespaces(c.namespaces)...)
}

func isLabelled(namespace *corev1.Namespace) bool { return optin.Knative.On(namespace) != "" }

func (c *Controller) labelled(name string) bool {
	namespace, _ := c.namespaces.Get(name) // It is nil if there is none.
	return isLabelled(namespace)
}

func (c *Controller) queuePod(pod *corev1.Pod) {
	if name := pod.Labels[serving.RevisionLabel]; name != "" && c.labelled(pod.Namespace) && c.recorded.Load() != nil {
		c.loop.Add(cache.NewObjectName(pod.Namespace, name))
	}
}

// queueNamespace queues the Revisions that have a pod or a record.
func (c *Controller) queueNamespace(namespace string) {
	recorded := c.recorded.Load()
	if recorded == nil || namespace == metav1.NamespaceAll {
		return
	}
	all, _ := c.Pods.Select(pods.NoWait(context.Background()), namespace, labels.Everything()) // Pods that are listed later are queued then.
	for _, pod := range all {
		c.queuePod(pod)
	}
	configMaps, _ := (*recorded).List(labels.Everything()) // A cache cannot fail.
	for _, configMap := range configMaps {
		if name := revisionOf(configMap); name.Namespace == namespace {
			c.loop.Add(name)
		}
	}
}

// worthReading keeps healthy Revisions, and those that are starting to serve, from costing a request.
func (c *Controller) worthReading(ctx context.Context, name cache.ObjectName) bool {
	if _, err := (*c.recorded.Load()).ConfigMaps(c.Namespace).Get(recordName(name)); err == nil {
		return true
	}
	if !c.labelled(name.Namespace) {
		return false
	}
	if watch, watched := c.watches.Lookup(serving.Revisions, name.Namespace); watched {
		if r, exists, _ := watch.GetStore().GetByKey(name.String()); exists && !r.(*serving.Revision).Reserve {
			return false
		}
	}
	own, _ := c.Pods.Select(ctx, name.Namespace, labels.SelectorFromValidatedSet(labels.Set{serving.RevisionLabel: name.Name}))
	return slices.ContainsFunc(own, pods.Live) && !slices.ContainsFunc(own, pods.Ready)
}

func (c *Controller) watchRevisions(ctx context.Context, resource schema.GroupVersionResource, namespace string) revisionInformer {
	informer := cache.NewTypedSharedIndexInformer[*serving.Revision](
		dynamicinformer.NewFilteredDynamicInformer(c.Dynamic, resource, namespace, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}, nil).Informer())
	utilruntime.Must(informer.SetTransform(func(obj any) (any, error) { // It has not started.
		if u, ok := obj.(*unstructured.Unstructured); ok {
			return serving.NewRevision(u), nil
		}
		return obj, nil
	}))
	_, err := watches.OnChange(informer, func(old, r *serving.Revision) {
		if old != nil && r != nil && old.UID == r.UID && old.State == r.State {
			return
		}
		c.loop.Add(cache.MetaObjectToName(cmp.Or(r, old)))
		if r == nil {
			return
		}
		for _, other := range revisionsIn(informer, r.Namespace) {
			if other.Reserve && r.Supersedes(other) {
				c.loop.Add(cache.MetaObjectToName(other))
			}
		}
	})
	utilruntime.Must(err)
	go informer.RunWithContext(ctx)
	return informer
}

func revisionsIn(informer revisionInformer, namespace string) []*serving.Revision {
	revisions, _ := informer.GetTypedIndexer().ByTypedIndex(cache.NamespaceIndex, namespace) // The only error is an unknown index.
	return revisions
}
