package hold

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	autoscalinginformers "k8s.io/client-go/informers/autoscaling/v2"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hold/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/kube/watches"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
	policyinformers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/policy/v1"
)

// The indexes of holds. The first two are by a Target's QueueKey, and the last by namespace.
const (
	byTarget   = "targetRef"
	byFollowed = "minReplicasOf"
	needsPods  = "needsPods"
)

// Config is what Holds need. All of it is required.
type Config struct {
	Host        versioned.Interface
	HPAs        autoscalinginformers.HorizontalPodAutoscalerInformer
	Autoscalers *autoscalers.Index
	Pods        *pods.Cache
	Scales      ScaleReader
	Events      *events.Reporter
	// DefaultWindow is the scale-down stabilization window of an HPA that names none.
	DefaultWindow time.Duration
	// IsSent reports whether the writes to a workload's Scale reach the pipeline.
	IsSent func(ctx context.Context, kind schema.GroupVersionKind, name cache.ObjectName) bool
	// Enqueue has Settle called for a workload, once delay has passed.
	Enqueue func(target autoscalers.Target, delay time.Duration)
}

// ScaleReader reads a workload's Scale.
type ScaleReader interface {
	Get(ctx context.Context, kind schema.GroupVersionKind, name cache.ObjectName) (*subject.Subject, error)
}

// Holds keeps the cluster's ScaleHolds.
type Holds struct {
	Config
	informer cache.TypedSharedIndexInformer[*policyv1.ScaleHold]
	// unavailable is set once the host has said that it has no such kind, or none for the server.
	unavailable atomic.Bool
	// leading is set while this replica holds the Lease.
	leading atomic.Bool
	// namespaces has those with a hold that names no target.
	namespaces *loop.Loop
	counts     *counts
	// told has the held writes that have an Event.
	told *utilcache.Expiring

	mu     sync.Mutex
	raises map[autoscalers.Target]raises
	// unsentSince has the targets whose writes do not reach the server.
	unsentSince map[autoscalers.Target]time.Time
}

var _ pipeline.Settler = &Holds{}

// New returns Holds on informers that have not started yet.
func New(config Config) (*Holds, error) {
	h := &Holds{Config: config, told: utilcache.NewExpiring(), raises: map[autoscalers.Target]raises{}, unsentSince: map[autoscalers.Target]time.Time{}}
	h.namespaces = loop.New("holds", 1, h.settleNamespace)
	h.counts = &counts{
		scales: h.Scales, autoscalers: h.Autoscalers, pods: h.Pods, changed: h.enqueueFollowers, readings: map[autoscalers.Target]reading{},
		interests: h.Pods.NewInterests(func(key cache.ObjectName) { h.workloadChanged(autoscalers.TargetAt(key)) }),
	}
	informer := policyinformers.NewScaleHoldInformer(h.Host, "", 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	h.informer = cache.NewTypedSharedIndexInformer[*policyv1.ScaleHold](informer)
	_, holdsErr := watches.OnChange(informer, h.holdChanged)
	_, hpasErr := watches.OnChange(h.HPAs.Informer(), h.hpaChanged)
	return h, errors.Join(holdsErr, hpasErr,
		h.informer.AddTypedIndexers(policyinformers.ScaleHoldIndexers{byTarget: h.targetKeys, byFollowed: h.followedKeys, needsPods: podKeys}),
		informer.SetTransform(func(obj any) (any, error) {
			if hold, ok := obj.(*policyv1.ScaleHold); ok {
				hold.ManagedFields = nil
			}
			return obj, nil
		}),
		informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
			if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
				h.unavailable.Store(true)
				err = errors.Join(errors.New("no ScaleHold is kept until the chart's CustomResourceDefinition and its ClusterRole scalebridge:holds are installed"), err)
			}
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}))
}

// Run follows the holds until ctx ends.
func (h *Holds) Run(ctx context.Context) {
	defer h.namespaces.ShutDown()
	h.informer.RunWithContext(ctx)
}

// Ready fails until the holds have been listed, or cannot be. Before that, a decrease would pass every floor.
func (h *Holds) Ready(*http.Request) error {
	if !h.informer.HasSynced() && !h.unavailable.Load() {
		return errors.New("the ScaleHolds have not been listed")
	}
	return nil
}

// Lead adds the duties of the Lease's holder until ctx ends.
func (h *Holds) Lead(ctx context.Context) {
	h.leading.Store(true)
	h.enqueueAll()
	h.namespaces.Run(ctx)
	h.leading.Store(false)
	// That makes Settle forget them.
	h.enqueueAll()
}

// NamespacesInUse returns those whose pods must stay watched.
func (h *Holds) NamespacesInUse() []string {
	if !h.leading.Load() {
		return nil
	}
	return h.informer.GetIndexer().ListIndexFuncValues(needsPods)
}

// wholeNamespace stands for the target of a hold that names none.
func wholeNamespace(namespace string) autoscalers.Target {
	return autoscalers.Target{ObjectName: cache.NewObjectName(namespace, "")}
}

func (h *Holds) named(hold *policyv1.ScaleHold, ref *policyv1.WorkloadReference) autoscalers.Target {
	if ref == nil {
		return wholeNamespace(hold.Namespace)
	}
	return h.Autoscalers.Named(rules.KindOf(ref).GroupKind(), cache.NewObjectName(hold.Namespace, ref.Name))
}

func (h *Holds) targetOf(hold *policyv1.ScaleHold) autoscalers.Target {
	return h.named(hold, hold.Spec.TargetRef)
}

func (h *Holds) targetKeys(hold *policyv1.ScaleHold) ([]string, error) {
	return []string{h.targetOf(hold).QueueKey().String()}, nil
}

func (h *Holds) followedKeys(hold *policyv1.ScaleHold) ([]string, error) {
	if hold.Spec.MinReplicasOf == nil || rules.IsSpent(hold) {
		return nil, nil
	}
	return []string{h.named(hold, &hold.Spec.MinReplicasOf.WorkloadReference).QueueKey().String()}, nil
}

// watchesPods reports whether an HPA's next poll would be too late for a hold, or would not tell it enough.
func watchesPods(hold *policyv1.ScaleHold) bool {
	return (hold.Spec.MinReplicasOf != nil || hold.Spec.WhileMetricsMissingFor != nil) && !rules.IsSpent(hold)
}

func podKeys(hold *policyv1.ScaleHold) ([]string, error) {
	if !watchesPods(hold) {
		return nil, nil
	}
	return []string{hold.Namespace}, nil
}

// indexed returns holds by name. They are shared: callers must not change them.
func (h *Holds) indexed(index, key string) []*policyv1.ScaleHold {
	holds, _ := h.informer.GetTypedIndexer().ByTypedIndex(index, key) // The only error is an unknown index.
	slices.SortFunc(holds, func(a, b *policyv1.ScaleHold) int { return cmp.Compare(a.Name, b.Name) })
	return holds
}

func (h *Holds) on(target autoscalers.Target) []*policyv1.ScaleHold {
	return h.indexed(byTarget, target.QueueKey().String())
}

func (h *Holds) following(target autoscalers.Target) []*policyv1.ScaleHold {
	return h.indexed(byFollowed, target.QueueKey().String())
}

// binding returns the HPAs under which holds apply.
func binding(hpas []*autoscalingv2.HorizontalPodAutoscaler) []*autoscalingv2.HorizontalPodAutoscaler {
	return slices.DeleteFunc(hpas, autoscalers.IsPaused)
}

func (h *Holds) enqueue(target autoscalers.Target, delay time.Duration) {
	switch {
	case target.Name != "":
		h.Enqueue(target, delay)
	case h.leading.Load():
		h.namespaces.AddAfter(target.ObjectName, delay)
	}
}

func (h *Holds) enqueueNamed(hold *policyv1.ScaleHold) {
	h.enqueue(h.targetOf(hold), 0)
	if of := hold.Spec.MinReplicasOf; of != nil {
		h.enqueue(h.named(hold, &of.WorkloadReference), 0)
	}
}

func (h *Holds) enqueueAll() {
	for _, obj := range h.informer.GetStore().List() {
		h.enqueueNamed(obj.(*policyv1.ScaleHold))
	}
}

func (h *Holds) enqueueFollowers(target autoscalers.Target) {
	for _, hold := range h.following(target) {
		h.enqueue(h.targetOf(hold), 0)
	}
}

func (h *Holds) workloadChanged(target autoscalers.Target) {
	if len(h.on(target)) > 0 {
		h.enqueue(target, 0)
	}
	h.enqueueFollowers(target)
}

func (h *Holds) holdChanged(old, hold *policyv1.ScaleHold) {
	if !h.leading.Load() {
		return
	}
	if hold != nil && (old == nil || old.Generation != hold.Generation) {
		// Whoever writes a hold may just have mended what it lacked.
		h.counts.retry(h.targetOf(hold))
		if of := hold.Spec.MinReplicasOf; of != nil {
			h.counts.retry(h.named(hold, &of.WorkloadReference))
		}
	}
	for _, version := range []*policyv1.ScaleHold{old, hold} {
		if version != nil {
			h.enqueueNamed(version)
		}
	}
	if hold == nil && rules.HasLimits(old) {
		h.tellTarget(old, rules.EventEnded, rules.Say(old, "was deleted"))
	}
}

func (h *Holds) hpaChanged(old, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if !h.leading.Load() || old != nil && hpa != nil && meanTheSame(old, hpa) {
		return
	}
	for _, version := range []*autoscalingv2.HorizontalPodAutoscaler{old, hpa} {
		if version != nil {
			h.workloadChanged(h.Autoscalers.TargetOf(version))
			h.workloadChanged(wholeNamespace(version.Namespace))
		}
	}
}

// meanTheSame is true of most polls, which change only the metrics' values, or repeat a held write.
func meanTheSame(old, hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	type hpas = []*autoscalingv2.HorizontalPodAutoscaler
	return signsOf(hpas{old}, nil) == signsOf(hpas{hpa}, nil) && autoscalers.IsPaused(old) == autoscalers.IsPaused(hpa) &&
		autoscalers.Condition(old, autoscalingv2.ScalingActive) == autoscalers.Condition(hpa, autoscalingv2.ScalingActive) &&
		autoscalers.Wakes(old) == autoscalers.Wakes(hpa) && equality.Semantic.DeepEqual(old.Spec, hpa.Spec)
}
