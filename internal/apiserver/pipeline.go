package apiserver

import (
	"context"

	"k8s.io/apiserver/pkg/server/healthz"

	"scalebridge.dev/scalebridge/internal/guard"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// wirePipeline lists the steps of an autoscaler's write. It comes before the kinds, each of which adds itself to the guard.
func wirePipeline(w *wiring) (err error) {
	if w.users, err = events.NewUsers(w.autoscalers, w.events, w.options.autoscalerUsers); err != nil {
		return err
	}
	w.scales = &pipeline.Scales{Kinds: w.kinds, Rights: access.NewSelf(w.host.client.AuthorizationV1().SelfSubjectAccessReviews()), Host: w.host.dynamic}
	reconciler := pipeline.NewReconciler(w.scales)
	records, err := guard.NewRecords(w.host.client, w.options.namespace, w.autoscalers, w.options.guardWindow)
	if err != nil {
		return err
	}
	reader, err := hpametrics.NewReader(w.host.config)
	if err != nil {
		return err
	}
	if w.guard, err = newGuard(w, records, reader, reconciler); err != nil {
		return err
	}
	if w.holds, err = newHolds(w, reconciler); err != nil {
		return err
	}
	ledger, err := behavior.NewLedger(w.autoscalers)
	if err != nil {
		return err
	}
	steps := []pipeline.Step{w.guard, w.holds}
	policies := pipeline.Behavior{Autoscalers: w.autoscalers, Users: w.users, Events: w.events, Ledger: ledger, Recall: records.Recall}
	if w.options.scaleIn {
		scaleIn, err := newScaleIn(w, policies, reader, reconciler)
		if err != nil {
			return err
		}
		steps = append(steps, scaleIn)
	}
	w.pipeline = pipeline.Pipeline{Events: w.events, Steps: append(steps, policies)}
	w.tasks = append(w.tasks, func(ctx context.Context) { reconciler.Run(ctx, w.pipeline) })
	w.inPlace, err = pipeline.NewWebhook(pipeline.WebhookConfig{Pipeline: w.pipeline, Autoscalers: w.autoscalers, Users: w.users, Scales: w.scales, Called: w.guard.Called})
	return err
}

func newGuard(w *wiring, records *guard.Records, reader *hpametrics.Reader, reconciler *pipeline.Reconciler) (*guard.Guard, error) {
	o := w.options
	g, err := guard.New(guard.Config{
		DefaultMode: scalebridgev1.RolloutGuardMode(o.rolloutGuard), Window: o.guardWindow, Startup: o.guardStartup, Timeout: o.guardTimeout,
		Host: w.host.client, Metadata: w.host.metadata, Kinds: w.kinds, Namespaces: w.host.informers.Core().V1().Namespaces().Lister(),
		Pods: w.pods, Autoscalers: w.autoscalers, Metrics: reader, Scales: w.scales, Users: w.users, Events: w.events,
		Records: records, Enqueue: reconciler.Enqueue,
	})
	if err != nil {
		return nil, err
	}
	w.tasks, w.controllers = append(w.tasks, records.Run, g.Run), append(w.controllers, g.Lead)
	w.inUse = append(w.inUse, w.labelled(optin.Guard))
	w.config.AddReadyzChecks(healthz.NamedCheck("guard-records", records.Ready))
	return g, g.RegisterMetrics()
}
