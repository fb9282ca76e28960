package pipeline

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// Webhook takes the writes to other kinds' own scale subresources through the pipeline.
//
// A request is only a claim, which anyone can make. So its answer is a bare count, and no decision is
// committed until the status of a real HPA tells of the same write.
type Webhook struct {
	WebhookConfig
	// unconfirmed has the last write to each target, until its HPA has told of it.
	unconfirmed *utilcache.Expiring
}

// WebhookConfig is what a Webhook needs.
type WebhookConfig struct {
	Pipeline    Pipeline
	Autoscalers *autoscalers.Index
	Users       *events.Users
	Scales      *Scales
	// Called is told of each request for a workload that an HPA scales.
	Called func(autoscalers.Target)
}

type unconfirmedWrite struct {
	Write
	decision  Decision
	manager   string
	confirmed atomic.Bool
}

// NewWebhook starts to follow the HPAs.
func NewWebhook(config WebhookConfig) (*Webhook, error) {
	w := &Webhook{WebhookConfig: config, unconfirmed: utilcache.NewExpiring()}
	return w, config.Autoscalers.OnUpdate(func(_, hpa *autoscalingv2.HorizontalPodAutoscaler) { w.confirm(hpa) })
}

// Admit answers a request, from memory.
func (w *Webhook) Admit(ctx context.Context, request *admissionv1.AdmissionRequest) webhook.Mutation {
	write, ok := w.writeOf(ctx, request)
	if !ok || write.Requested == write.Replicas {
		return webhook.Mutation{}
	}
	dryRun := ptr.Deref(request.DryRun, false)
	if !dryRun {
		w.Users.Observe(events.UserWrite{Kind: write.Kind, Object: write.Object, User: write.User, Requested: write.Requested})
	}
	if !w.Users.IsAutoscaler(write.User) {
		return webhook.Mutation{}
	}

	decision := w.Pipeline.Decide(ctx, write)
	if decision.Report != nil && !dryRun && w.couldBeKEDAs(write) {
		decision.Report(ctx, decision.Replicas)
	} else if decision.Commit != nil && !dryRun {
		w.unconfirmed.Set(write.Target(), &unconfirmedWrite{Write: write, decision: decision, manager: managerOf(request)}, autoscalers.StatusDelay)
		// A write that the HPA repeats changes its status no more.
		for _, hpa := range w.Autoscalers.For(write.Target()) {
			w.confirm(hpa)
		}
	}
	if decision.Replicas == write.Requested {
		return webhook.Mutation{}
	}
	return webhook.Mutation{Patch: []webhook.Operation{webhook.Set("/spec/replicas", decision.Replicas)}}
}

// writeOf is false for a request that is not for the Scale of something that an HPA scales.
func (w *Webhook) writeOf(ctx context.Context, request *admissionv1.AdmissionRequest) (Write, bool) {
	resource := schema.GroupResource{Group: request.Resource.Group, Resource: request.Resource.Resource}
	hpas := w.Autoscalers.ForResource(ctx, w.Scales.Kinds, resource, cache.NewObjectName(request.Namespace, request.Name))
	if len(hpas) == 0 || request.SubResource != "scale" {
		return Write{}, false
	}
	target := w.Autoscalers.TargetOf(hpas[0])
	// The server's own kinds pass the pipeline as they are served.
	if subject.IsOwn(target.GroupKind) {
		return Write{}, false
	}
	w.Called(target)
	old, oldErr := scaleclient.Parse(request.OldObject.Raw)
	scale, err := scaleclient.Parse(request.Object.Raw)
	if oldErr != nil || err != nil {
		return Write{}, false
	}
	old.Namespace, old.Name = request.Namespace, request.Name
	s := subject.OfScale(target.WithVersion(request.Resource.Version), old)
	return Write{Subject: s, User: request.UserInfo.Username, Requested: scale.Spec.Replicas, AtOnce: true}, s.Selector != nil
}

// couldBeKEDAs reports whether a write puts to sleep, or wakes, a workload that KEDA scales, from the count that it really has.
func (w *Webhook) couldBeKEDAs(write Write) bool {
	return autoscalers.IsKEDA(write.User) && slices.ContainsFunc(w.Autoscalers.For(write.Target()), func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		return autoscalers.ScaledObjectOf(hpa) != "" && hpa.Status.CurrentReplicas == write.Replicas && write.Requested <= ptr.Deref(hpa.Spec.MinReplicas, 1)
	})
}

// managerOf returns the field manager of a write that changes a Scale, which leaves it the only one.
func managerOf(request *admissionv1.AdmissionRequest) string {
	var scale metav1.PartialObjectMetadata
	if json.Unmarshal(request.Object.Raw, &scale) != nil || len(scale.ManagedFields) != 1 {
		return autoscalers.FieldManager
	}
	return scale.ManagedFields[0].Manager
}

// confirm commits the write that an HPA's status tells of.
func (w *Webhook) confirm(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	found, _ := w.unconfirmed.Get(w.Autoscalers.TargetOf(hpa))
	write, ok := found.(*unconfirmedWrite)
	if ok && hpa.Status.CurrentReplicas == write.Replicas && hpa.Status.DesiredReplicas == write.Requested && !write.confirmed.Swap(true) {
		w.Scales.hpaManager.Store(&write.manager)
		go write.decision.Commit(context.Background(), write.decision.Replicas)
	}
}
