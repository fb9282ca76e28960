package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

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

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// hpaManager is the HPA controller's field manager, on all but a few distributions.
const hpaManager = "kube-controller-manager"

// InPlace guards the workloads of labelled namespaces, as a webhook on their own scale subresources.
//
// It answers from memory, and a request is only a claim. So its answer is a bare count, nothing is
// recorded or reported until the status of a real HPA tells of the same write, and a debt is paid
// only on what the host's own Scale says.
type InPlace struct {
	Guard    *Guard
	Kinds    *kinds.Resolver
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	records *records
	calls   *calls
	// unconfirmed has the last write to each target, until its HPA has owned up to it.
	unconfirmed *utilcache.Expiring
	// exempt has the workloads that were last seen with the annotation, and forbidden the resources whose annotations cannot be read.
	exempt, forbidden *utilcache.Expiring
	// manager is the field manager of the last confirmed write. The guard writes under that name, so
	// that the count belongs to the HPA as on a stock cluster, which Argo CD can be told to rely on.
	manager atomic.Pointer[string]
}

type unconfirmedWrite struct {
	subject           *subject.Subject
	user, manager     string
	requested, stored int32
	commit            func(context.Context)
	confirmed         atomic.Bool
}

// Start has the guard's Controller keep its records in the server's namespace, and returns the
// task that follows them.
func (p *InPlace) Start(namespace string) (func(context.Context), error) {
	p.manager.Store(new(hpaManager))
	p.unconfirmed, p.exempt, p.forbidden = utilcache.NewExpiring(), utilcache.NewExpiring(), utilcache.NewExpiring()
	p.records, p.calls = newRecords(p, namespace), newCalls()
	return p.records.informer.RunWithContext, errors.Join(
		p.Guard.Autoscalers.OnUpdate(p.noticeMissedCall),
		p.Guard.Autoscalers.OnUpdate(p.recheckExemption),
		p.Guard.Autoscalers.OnUpdate(func(_, hpa *autoscalingv2.HorizontalPodAutoscaler) { p.confirm(hpa) }),
		p.records.informer.SetWatchErrorHandlerWithContext(p.records.explainFailure),
		p.Guard.Status.watchInPlace(p.records),
	)
}

// Ready fails until the records have been read. Without them, an HPA's replay of an inflated count would go through.
func (p *InPlace) Ready(*http.Request) error {
	if !p.records.informer.HasSynced() {
		return fmt.Errorf("the ConfigMaps of namespace %s, which hold the rollout guard's records, have not been listed; the log says why", p.records.namespace)
	}
	return nil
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

	if p.knownExempt(s) {
		return webhook.Mutation{}
	}
	verdict := p.Guard.ReviewAtOnce(ctx, s, requested)
	if verdict.Commit == nil {
		return webhook.Mutation{}
	}
	stored := verdict.Replicas
	if stored >= max(s.Replicas, requested) && p.Guard.owes(s, stored) {
		// Where the server has no right to the workload, this is its only chance to pay a debt.
		stored = max(stored, p.Guard.debtDueAtOnce(s))
	}
	if !dryRun {
		write := &unconfirmedWrite{subject: s, user: user, manager: managerOf(request), requested: requested, stored: stored, commit: verdict.Commit}
		p.unconfirmed.Set(s.Target(), write, statusDelay)
		for _, hpa := range p.Guard.Autoscalers.For(s.Target()) {
			p.confirm(hpa)
		}
	}
	if stored == requested {
		return webhook.Mutation{}
	}
	return webhook.Mutation{Patch: []webhook.Operation{webhook.Set("/spec/replicas", stored)}}
}

// managerOf returns the field manager of a write that changes a Scale, which leaves it the only one.
func managerOf(request *admissionv1.AdmissionRequest) string {
	var scale metav1.PartialObjectMetadata
	if json.Unmarshal(request.Object.Raw, &scale) != nil || len(scale.ManagedFields) != 1 {
		return hpaManager
	}
	return scale.ManagedFields[0].Manager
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
	return scalebridge.RolloutGuardMode(rules.ModeInPlace(labelled.Labels, annotations...))
}

// confirm commits the write that an HPA's status tells of.
func (p *InPlace) confirm(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	target := p.Guard.Autoscalers.TargetOf(hpa)
	found, _ := p.unconfirmed.Get(target)
	write, ok := found.(*unconfirmedWrite)
	if ok && hpa.Status.CurrentReplicas == write.subject.Replicas && hpa.Status.DesiredReplicas == write.requested && !write.confirmed.Swap(true) {
		go p.commit(context.Background(), write)
	}
}

func (p *InPlace) commit(ctx context.Context, write *unconfirmedWrite) {
	p.manager.Store(&write.manager)
	s := write.subject
	if !p.exempts(ctx, s) {
		write.commit(ctx)
		p.records.changed(s, s.Replicas, write.stored, write.user)
		return
	}
	// The exemption is news, so the write may have been held. If this fails, the HPA's next one goes through.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if write.stored != write.requested {
		_, _ = p.rescale(ctx, s, write.stored, write.requested)
	}
}

// scale makes a change of the guard's own, and puts it on record.
func (p *InPlace) scale(ctx context.Context, s *subject.Subject, from, to int32) (int32, error) {
	if p.exempts(ctx, s) {
		return 0, nil
	}
	stored, err := p.rescale(ctx, s, from, to)
	if stored != 0 {
		p.records.changed(s, from, stored, FieldManager)
	}
	return stored, err
}

// rescale changes a workload's count, if it is as the subject says.
func (p *InPlace) rescale(ctx context.Context, s *subject.Subject, from, to int32) (int32, error) {
	kind, err := p.Kinds.Resolve(ctx, s.Kind)
	if err != nil {
		return 0, err
	}
	stored, err := rescale(ctx, p.Dynamic.Resource(kind.Resource), s, to, *p.manager.Load(), func(live *subject.Subject) bool {
		return live.Replicas == from && live.Selector != nil && live.Selector.String() == s.Selector.String()
	})
	if apierrors.IsForbidden(err) {
		return 0, fmt.Errorf("%w; unless a policy is the cause, set the chart's value targets.%q to Scale, which adds the rule {apiGroups: [%q], resources: [%q], verbs: [get, update]}",
			err, kind.Resource.GroupResource(), kind.Resource.Group, kind.Resource.Resource+"/scale")
	}
	return stored, err
}
