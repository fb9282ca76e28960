package apiserver

import (
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scalein"
)

// newScaleIn is called only with --scale-in, since it watches the nodes.
func newScaleIn(w *wiring, policies pipeline.Behavior, reader *hpametrics.Reader, reconciler *pipeline.Reconciler) (*scalein.Step, error) {
	zones, err := scalein.NewZones(w.host.metadata)
	if err != nil {
		return nil, err
	}
	marks := scalein.NewMarks(w.host.client.CoreV1(), w.scales.Rights, w.pods)
	step, err := scalein.New(scalein.Config{
		Namespaces: w.host.informers.Core().V1().Namespaces().Lister(), Pods: w.pods, Autoscalers: w.autoscalers, Metrics: reader,
		Workloads: w.scales, Policies: policies, Marks: marks, Events: w.events, ZoneOf: zones.Of, Enqueue: reconciler.Enqueue,
	})
	if err != nil {
		return nil, err
	}
	step.RegisterMetrics()
	w.tasks, w.inUse = append(w.tasks, zones.Run, marks.Run), append(w.inUse, w.labelled(optin.ScaleIn))
	return step, nil
}
