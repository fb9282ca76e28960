package scalein

import (
	"context"
	"slices"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scalein/rules"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Config is what a Step needs. All of it is required.
type Config struct {
	Namespaces  corelisters.NamespaceLister
	Pods        *pods.Cache
	Autoscalers *autoscalers.Index
	Metrics     MetricsReader
	Workloads   WorkloadReader
	Policies    Policies
	Marks       *Marks
	Events      *events.Reporter
	// ZoneOf returns "" for a node whose zone is not known.
	ZoneOf func(node string) string
	// Enqueue has Settle called for a workload, once delay has passed.
	Enqueue func(target autoscalers.Target, delay time.Duration)
}

// MetricsReader reads all of an HPA's metrics, for the pods that a selector matches.
type MetricsReader interface {
	Read(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, pods labels.Selector) hpametrics.Evidence
}

// WorkloadReader reads a workload's live Scale, and the metadata of one that is protected in place.
type WorkloadReader interface {
	Get(ctx context.Context, kind schema.GroupVersionKind, name cache.ObjectName) (*subject.Subject, error)
	Metadata(ctx context.Context, kind schema.GroupVersionKind, name cache.ObjectName) (metav1.Object, error)
}

// Policies tells how far an HPA's scaleDown policies will let a count fall, so that no more pods are marked than can go.
type Policies interface {
	Lowest(s *subject.Subject, at time.Time) int32
}

// Step is safe scale-in.
type Step struct {
	Config
	decreases decreases
	// unwritable has the workloads whose count the server has lately been unable to read or write.
	unwritable *utilcache.Expiring
	// observed has, for a moment, the read of metrics for a decrease that is only observed.
	observed *utilcache.Expiring
}

var _ pipeline.Settler = &Step{}

// New returns a Step on informers that have not started yet.
func New(config Config) (*Step, error) {
	s := &Step{Config: config, unwritable: utilcache.NewExpiring(), observed: utilcache.NewExpiring()}
	s.Pods.OnChange(func(pod *corev1.Pod) {
		for _, target := range s.decreases.see(pod) {
			s.Enqueue(target, 0)
		}
	})
	return s, s.Autoscalers.OnUpdate(func(old, hpa *autoscalingv2.HorizontalPodAutoscaler) {
		if target := s.Autoscalers.TargetOf(hpa); s.decreases.polled(target, !hpa.Status.LastScaleTime.Equal(old.Status.LastScaleTime)) {
			s.Enqueue(target, 0)
		}
	})
}

// Decide implements pipeline.Step. It grants as much of a decrease as needs neither a mark nor a request.
func (s *Step) Decide(ctx context.Context, write pipeline.Write, replicas int32) pipeline.Decision {
	decision := pipeline.Decision{Replicas: replicas}
	byKEDA := autoscalers.IsKEDA(write.User)
	// KEDA repeats its write of 0 until that is stored. Its others pause or restore a workload, which a person has asked for.
	if replicas >= write.Replicas || write.Selector == nil || byKEDA && replicas > 0 {
		return decision
	}
	wanted, _ := write.Limits.Fit(write.Replicas, replicas)
	hpas := s.Autoscalers.For(write.Target())
	mode := s.modeOf(write.Subject, hpas)
	if mode == "" || wanted >= write.Replicas {
		return decision
	}
	selected, err := s.Pods.Select(pods.NoWait(ctx), write.Object.Namespace, write.Selector)
	workload := rules.Workload{Subject: write.Subject, Pods: selected}
	if mode == scalebridgev1.LabelObserve {
		if err == nil {
			decision.Commit = s.observe(ctx, workload, hpas[0], wanted)
		}
		return decision
	}

	granted, known := write.Replicas, s.decreases.knowledge(write.Target())
	switch {
	case known.exempt, err != nil && known.waited > listTimeout:
		granted = wanted
	case err == nil:
		granted = s.fromMemory(workload, known, wanted, byKEDA)
	}
	if granted != wanted {
		decision.Replicas, decision.Reason = granted, scalebridge.ScaleReasonClamped
		decision.Warnings = []string{pipeline.ClampedMessage(write.Replicas, replicas, granted, "safe scale-in lowers the count once idle pods are chosen for it")}
	}
	decision.Commit = func(_ context.Context, stored int32) {
		s.decreases.ask(request{Subject: withReplicas(write.Subject, stored), from: write.Replicas, to: wanted, byKEDA: byKEDA, at: time.Now()}, selected)
		s.Enqueue(write.Target(), 0)
	}
	decision.Report = decision.Commit
	return decision
}

func (s *Step) fromMemory(workload rules.Workload, known knowledge, wanted int32, byKEDA bool) int32 {
	workload.Evidence, workload.Waited = known.freshEvidence(), known.waited
	if _, unwritable := s.unwritable.Get(workload.Target()); unwritable && !known.marking {
		// This write is the only way left to lower the count.
		return workload.AsMarked(wanted).To
	}
	// Settle can choose the moment at which the metrics are newest.
	leftToSettle := !byKEDA && slices.ContainsFunc(workload.Pods, rules.HasThreshold)
	if plan := workload.Plan(wanted); !plan.NeedsMarks && !leftToSettle {
		return plan.To
	}
	return workload.Replicas
}

// modeOf returns the value of the label that holds for a workload. Only the server's own kinds come with their annotations.
func (s *Step) modeOf(workload *subject.Subject, hpas []*autoscalingv2.HorizontalPodAutoscaler) string {
	if optin.ScaleIn.Exempts(workload.Object) {
		return ""
	}
	return optin.ScaleIn.ForScaled(s.Namespaces, hpas)
}

// observe returns the Commit that tells what would have been done. It starts to read the metrics at once, while the pods still have them.
func (s *Step) observe(ctx context.Context, workload rules.Workload, hpa *autoscalingv2.HorizontalPodAutoscaler, wanted int32) func(context.Context, int32) {
	found, _ := s.observed.Get(workload.Target())
	read, started := found.(func() hpametrics.Evidence)
	if !started {
		read = sync.OnceValue(func() hpametrics.Evidence { return s.read(context.WithoutCancel(ctx), workload, hpa) })
		s.observed.Set(workload.Target(), read, recheckPeriod)
		go read()
	}
	return func(context.Context, int32) {
		go func() {
			measured := workload
			measured.Evidence = read()
			s.reportObserved(measured, wanted)
		}()
	}
}

func withReplicas(s *subject.Subject, replicas int32) *subject.Subject {
	changed := *s
	changed.Replicas = replicas
	return &changed
}
