package keepcount

import (
	"context"
	"encoding/json"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	autoscalinglisters "k8s.io/client-go/listers/autoscaling/v2"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const workers = 4

// Config is what a Keeper needs.
type Config struct {
	Host    kubernetes.Interface
	Dynamic dynamic.Interface
	// Loopback returns the client of the server's own kinds.
	Loopback    func() dynamic.Interface
	Namespaces  corelisters.NamespaceLister
	HPAs        autoscalinglisters.HorizontalPodAutoscalerLister
	Autoscalers *autoscalers.Index
	Kinds       *kinds.Resolver
	// Targets yields the ScaleTargets that may write to an object, each with its Field, or nil for that of the object's own Scale.
	Targets func(context.Context, schema.GroupResource, cache.ObjectName) iter.Seq2[*scalebridgev1.ScaleTarget, Field]
	Groups  func(namespace string) []*scalebridgev1.ScaleGroup
	// FieldAt returns nil for what is no path.
	FieldAt func(path string) Field
	Events  interface {
		Warn(kind schema.GroupVersionKind, object metav1.Object, reason, message string)
	}
	Clock clock.PassiveClock
	// Setters are the field managers whose writes are never kept.
	Setters []string
	// Self is the user as whom the server writes, and Namespace its own.
	Self, Namespace string
}

// Keeper keeps counts, and gives them back.
type Keeper struct {
	Config
	definitions *definitions
	loop        *loop.Loop
	claims      claims
	ledger      *ledger
	// reported has the records that have had their Event.
	reported *utilcache.Expiring
	// orphans has, by the name of a ledger's entry, the first sight of its count without an HPA.
	orphans sync.Map
	// called is when the webhook was last called.
	called atomic.Pointer[time.Time]
}

// New returns a Keeper that answers at once, and acts once it is run.
func New(config Config) (*Keeper, error) {
	k := &Keeper{Config: config, reported: utilcache.NewExpiring()}
	k.definitions, k.loop = newDefinitions(&k.Config), loop.New("keep-count", workers, k.sync)
	k.called.Store(new(k.Clock.Now()))
	var err error
	k.ledger, err = newLedger(config.Host, config.Namespace, k.loop.Add)
	return k, err
}

// Run works until ctx ends, on every replica, since any may have answered a write. The caches of the Config must have synced.
func (k *Keeper) Run(ctx context.Context) {
	defer k.loop.ShutDown()
	// Without the HPAs, each count would seem to have lost its own.
	if cache.WaitForCacheSync(ctx.Done(), k.Autoscalers.HasSynced) {
		go k.ledger.informer.RunWithContext(ctx)
		go wait.UntilWithContext(ctx, k.readAhead, readAheadPeriod)
		go k.probe(ctx)
		k.loop.Run(ctx)
	}
}

// workload names an object that has counts.
type workload struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

func (w workload) kind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(w.APIVersion, w.Kind)
}

func (w workload) resource() schema.GroupVersionResource {
	return w.kind().GroupVersion().WithResource(w.Resource)
}

func (w workload) target() autoscalers.Target {
	return autoscalers.Target{GroupKind: w.kind().GroupKind(), ObjectName: cache.NewObjectName(w.Namespace, w.Name)}
}

func (k *Keeper) clientOf(w workload) dynamic.ResourceInterface {
	client := k.Dynamic
	if subject.IsOwn(w.kind().GroupKind()) {
		client = k.Loopback()
	}
	return client.Resource(w.resource()).Namespace(w.Namespace)
}

// modeIn returns the label's value, or "".
func (k *Keeper) modeIn(name string) string {
	namespace, _ := k.Namespaces.Get(name) // It is nil with an error.
	return optin.KeepCount.On(namespace)
}

// workingHPAs yields those in labelled namespaces that have found their targets.
func (k *Keeper) workingHPAs(yield func(*autoscalingv2.HorizontalPodAutoscaler) bool) {
	for _, namespace := range optin.KeepCount.Namespaces(k.Namespaces) {
		hpas, _ := k.HPAs.HorizontalPodAutoscalers(namespace).List(labels.Everything()) // A cache cannot fail.
		for _, hpa := range hpas {
			if autoscalers.Condition(hpa, autoscalingv2.AbleToScale).Status == corev1.ConditionTrue && !yield(hpa) {
				return
			}
		}
	}
}

// Admit is the webhook, for workloads and for their scale subresources.
func (k *Keeper) Admit(ctx context.Context, request *admissionv1.AdmissionRequest) webhook.Mutation {
	var options metav1.UpdateOptions
	_ = json.Unmarshal(request.Options.Raw, &options) // Without options, the managed fields name the manager.
	w := &write{
		workload: workload{schema.GroupVersionResource(request.Resource).GroupVersion().String(), request.Kind.Kind, request.Resource.Resource, request.Namespace, request.Name},
		user:     request.UserInfo.Username, manager: options.FieldManager, dryRun: ptr.Deref(request.DryRun, false),
		next: &unstructured.Unstructured{},
	}
	if request.SubResource != "" {
		return k.admitScale(ctx, w, request)
	}
	mode := k.modeIn(w.Namespace)
	if mode != "" {
		k.called.Store(new(k.Clock.Now()))
	}
	if subject.IsOwn(w.kind().GroupKind()) {
		// The label keeps these as they are served, so only Revert has them sent.
		mode = ""
	}
	if w.user == k.Self {
		return webhook.Mutation{}
	}
	counts := k.countsOf(ctx, w.workload)
	if request.Operation == admissionv1.Update {
		if w.old = new(unstructured.Unstructured); w.old.UnmarshalJSON(request.OldObject.Raw) != nil {
			return webhook.Mutation{}
		}
	} else if !counts[0].isSetElsewhere() {
		return webhook.Mutation{}
	}
	if mode == "" && !counts[0].reverts() || w.next.UnmarshalJSON(request.Object.Raw) != nil {
		return webhook.Mutation{}
	}
	return k.review(ctx, w, mode, counts, k.definitions.of(ctx, w.resource(), counts[0].isSetElsewhere())).mutation(w)
}
