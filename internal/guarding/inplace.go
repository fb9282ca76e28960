package guarding

import (
	"context"
	"fmt"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/scaleclient"
	"scalebridge.dev/scalebridge/internal/subject"
	"scalebridge.dev/scalebridge/internal/webhook"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/kinds"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// forbiddenLifetime spares the host's audit log a refusal at every poll of an HPA.
const forbiddenLifetime = 30 * time.Second

// InPlace guards the workloads of labelled namespaces, as a webhook on their own scale subresources.
//
// A request is only a claim. So its answer is a bare count, nothing is recorded or reported until
// the status of a real HPA tells of the same write, and a debt is paid only on what the host's own
// Scale says.
type InPlace struct {
	Guard    *Guard
	Kinds    *kinds.Resolver
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	records *records
	calls   *calls
	// unconfirmed has the last write to each target, until its HPA has owned up to it.
	unconfirmed *utilcache.Expiring
	// forbidden has the resources whose annotations cannot be read.
	forbidden *utilcache.Expiring
}

type unconfirmedWrite struct {
	present, requested int32
	commit             func()
}

// Start has the guard's Controller keep its records in the server's namespace, and returns the
// task that follows them.
func (p *InPlace) Start(namespace string) (func(context.Context), error) {
	p.unconfirmed, p.forbidden = utilcache.NewExpiring(), utilcache.NewExpiring()
	p.records, p.calls = newRecords(p, namespace), newCalls()
	if err := p.Guard.Autoscalers.OnUpdate(p.noticeMissedCall); err != nil {
		return nil, err
	}
	if err := p.Guard.Autoscalers.OnUpdate(func(_, hpa *autoscalingv2.HorizontalPodAutoscaler) { p.confirm(hpa) }); err != nil {
		return nil, err
	}
	return p.records.informer.RunWithContext, p.Guard.Status.watchInPlace(p.records)
}

// Admit is the webhook.
func (p *InPlace) Admit(ctx context.Context, request *admissionv1.AdmissionRequest) webhook.Mutation {
	s, requested := p.subjectOf(ctx, request)
	if s == nil || requested == s.Replicas || s.Rollout.Mode == scalebridge.RolloutGuardDisabled {
		return webhook.Mutation{}
	}
	dryRun, user := ptr.Deref(request.DryRun, false), request.UserInfo.Username
	if !dryRun {
		p.Guard.Users.Observe(UserWrite{Subject: s, User: user, Requested: requested})
	}
	if !p.Guard.Users.IsAutoscaler(user) {
		return webhook.Mutation{}
	}

	verdict := p.Guard.Review(ctx, s, requested)
	if verdict.Commit == nil || verdict.Message != "" && p.exempts(ctx, s) {
		return webhook.Mutation{}
	}
	stored := verdict.Replicas
	if stored >= max(s.Replicas, requested) && p.Guard.owes(s, stored) {
		// Where the server has no right to the workload, this is its only chance to pay a debt.
		briefly, cancel := context.WithTimeout(ctx, p.Guard.Timeout)
		defer cancel()
		stored = max(stored, p.Guard.debtDue(briefly, s).Replicas)
	}
	if !dryRun {
		p.unconfirmed.Set(s.Target(), unconfirmedWrite{s.Replicas, requested, sync.OnceFunc(func() {
			verdict.Commit(context.WithoutCancel(ctx))
			p.records.changed(s, s.Replicas, stored, user)
		})}, statusDelay)
		for _, hpa := range p.Guard.Autoscalers.For(s.Target()) {
			p.confirm(hpa)
		}
	}
	if stored == requested {
		return webhook.Mutation{}
	}
	return webhook.Mutation{Patch: []webhook.Operation{webhook.Set("/spec/replicas", stored)}}
}

// subjectOf returns nil for a request that is not for the Scale of something that an HPA scales.
func (p *InPlace) subjectOf(ctx context.Context, request *admissionv1.AdmissionRequest) (s *subject.Subject, requested int32) {
	resource := schema.GroupResource{Group: request.Resource.Group, Resource: request.Resource.Resource}
	hpas := p.Guard.Autoscalers.ForResource(ctx, p.Kinds, resource, cache.NewObjectName(request.Namespace, request.Name))
	// The server's own kinds are guarded as they are served.
	if len(hpas) == 0 || request.SubResource != "scale" || p.Guard.Status.serves(p.Guard.Autoscalers.TargetOf(hpas[0])) {
		return nil, 0
	}
	p.calls.came(p.Guard.Autoscalers.TargetOf(hpas[0]))
	old, oldErr := scaleclient.Parse(request.OldObject.Raw)
	scale, err := scaleclient.Parse(request.Object.Raw)
	if oldErr != nil || err != nil {
		return nil, 0
	}
	old.Namespace, old.Name = request.Namespace, request.Name
	kind := schema.GroupVersionKind{Group: resource.Group, Version: request.Resource.Version, Kind: hpas[0].Spec.ScaleTargetRef.Kind}
	if s = subject.OfScale(kind, old); s.Selector == nil {
		return nil, 0
	}
	p.records.recall(s)
	s.Rollout.Mode = p.modeOf(s.Object.Namespace, hpas)
	return s, scale.Spec.Replicas
}

func (p *InPlace) modeOf(namespace string, hpas []*autoscalingv2.HorizontalPodAutoscaler) scalebridge.RolloutGuardMode {
	labelled, err := p.Guard.Namespaces.Get(namespace)
	if err != nil || len(hpas) == 0 {
		return scalebridge.RolloutGuardDisabled
	}
	var annotations []map[string]string
	for _, hpa := range hpas {
		annotations = append(annotations, hpa.Annotations)
	}
	return scalebridge.RolloutGuardMode(guard.ModeInPlace(labelled.Labels, annotations...))
}

// exempts reports whether the workload's own annotation turns the guard off. A Scale has no
// annotations, so this takes a request, and is asked only when the guard is about to act.
func (p *InPlace) exempts(ctx context.Context, s *subject.Subject) bool {
	kind, err := p.Kinds.Resolve(ctx, s.Kind)
	key := [...]string{kind.Resource.String(), s.Object.Namespace}
	if _, forbidden := p.forbidden.Get(key); err != nil || forbidden {
		return false
	}
	workload, err := p.Metadata.Resource(kind.Resource).Namespace(s.Object.Namespace).Get(ctx, s.Object.Name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		p.forbidden.Set(key, nil, forbiddenLifetime)
	}
	return err == nil && workload.Annotations[scalebridgev1.GuardLabel] == scalebridgev1.LabelDisabled
}

// confirm commits the write that an HPA's status tells of.
func (p *InPlace) confirm(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	target := p.Guard.Autoscalers.TargetOf(hpa)
	found, _ := p.unconfirmed.Get(target)
	if write, ok := found.(unconfirmedWrite); ok && hpa.Status.CurrentReplicas == write.present && hpa.Status.DesiredReplicas == write.requested {
		p.unconfirmed.Delete(target)
		write.commit()
	}
}

// scale changes a workload's count, if it is as the subject says.
func (p *InPlace) scale(ctx context.Context, s *subject.Subject, from, to int32) (int32, error) {
	kind, err := p.Kinds.Resolve(ctx, s.Kind)
	if err != nil || p.exempts(ctx, s) {
		return 0, err
	}
	stored, err := rescale(ctx, p.Dynamic.Resource(kind.Resource), s, to, func(live *subject.Subject) bool {
		return live.Replicas == from && live.Selector != nil && live.Selector.String() == s.Selector.String()
	})
	if apierrors.IsForbidden(err) {
		return 0, fmt.Errorf("%w; unless a policy is the cause, set the chart's value targets.%q to Scale, which adds the rule {apiGroups: [%q], resources: [%q], verbs: [get, update]}",
			err, kind.Resource.GroupResource(), kind.Resource.Group, kind.Resource.Resource+"/scale")
	}
	if stored != 0 {
		p.records.changed(s, from, stored, FieldManager)
	}
	return stored, err
}
