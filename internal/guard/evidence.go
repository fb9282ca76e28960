package guard

import (
	"context"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// selectPods returns the object's pods. A server that has just restarted asks the host, since one
// unguarded write is enough to keep the inflated count. If that fails, or ctx has ended, there are no pods, and
// no per-pod metric can refute the write.
func (g *Guard) selectPods(ctx context.Context, s *subject.Subject) []*corev1.Pod {
	selected, err := g.Pods.Select(pods.NoWait(ctx), s.Object.Namespace, s.Selector)
	if err == nil || ctx.Err() != nil {
		return selected
	}
	list, err := g.Host.CoreV1().Pods(s.Object.Namespace).List(ctx, metav1.ListOptions{LabelSelector: s.Selector.String()})
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "The rollout guard cannot list pods", "object", s.Target().ObjectName)
		return nil
	}
	for i := range list.Items {
		selected = append(selected, &list.Items[i])
	}
	return selected
}

// workloadOf adds to a subject what only a server knows.
func (g *Guard) workloadOf(s *subject.Subject, selected []*corev1.Pod) rules.Workload {
	workload := rules.WorkloadOf(s, selected)
	_ = workload.SetWarmup(g.namespaceAnnotations(s.Object.Namespace)) // warnOfBadWarmups tells of it.
	workload.Changes, workload.UnownedRunners = pipeline.Changes(s.History, g.Users), g.unownedRunners(s, workload)
	return workload
}

// withMemory adds what this replica has seen of a workload that it follows. The pods may be ahead of that.
func (g *Guard) withMemory(s *subject.Subject, w rules.Workload) rules.Workload {
	if m, followed := g.recall(s); followed {
		w.Startup, w.Rise = m.startup.AfterPods(w, g.Window), m.rise
	}
	return w
}

func (g *Guard) namespaceAnnotations(name string) map[string]string {
	if namespace, err := g.Namespaces.Get(name); err == nil {
		return namespace.Annotations
	}
	return nil
}

// check decides a write on fresh evidence, however long that takes to come.
func (g *Guard) check(ctx context.Context, s *subject.Subject, write rules.Write) rules.Decision {
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	evidence := g.findAutoscalers(ctx, s)
	// The HPA's bounds can settle a write by themselves, and should not wait for a slow metrics API.
	if decision := rules.Decide(write, evidence...); len(evidence) == 0 || decision.Answered() {
		return decision
	}
	read := g.read(ctx, s, write.Workload, evidence)
	decision := read.decide(write)
	if decision.Answered() {
		g.answers.came(s, read)
	}
	return decision
}

// read takes the readings of some HPAs, and learns from them what a rollout's young pods use.
func (g *Guard) read(ctx context.Context, s *subject.Subject, w rules.Workload, evidence []hpametrics.Evidence) snapshot {
	var reads sync.WaitGroup
	for i := range evidence {
		reads.Go(func() { evidence[i] = g.Metrics.Read(ctx, evidence[i].HPA, s.Selector) })
	}
	w.UnownedRunners = g.findUnownedRunners(ctx, s, w)
	reads.Wait()
	// The samples are of the pods as they are now.
	selected, err := g.Pods.Select(ctx, s.Object.Namespace, s.Selector)
	if err == nil {
		w.Pods, w.Time = rules.WithoutWaiting(selected, w.Members), time.Now()
	}
	if _, followed := g.recall(s); followed && err == nil {
		w.Startup = g.memories.update(s.Target(), func(m *memory) { m.startup = m.startup.AfterPods(w, g.Window).AfterLook(w, evidence...) }).startup
	}
	return snapshot{time: w.Time, pods: w.Pods, unownedRunners: w.UnownedRunners, startup: w.Startup, evidence: evidence}
}

// evidenceOf has no readings yet.
func evidenceOf(hpas []*autoscalingv2.HorizontalPodAutoscaler) (evidence []hpametrics.Evidence) {
	for _, hpa := range hpas {
		evidence = append(evidence, hpametrics.Evidence{HPA: hpa})
	}
	return evidence
}

// findAutoscalers returns the object's HPAs, with no readings yet. They are read from the host,
// because the HPA controller may be acting on an edit that has not reached our cache.
func (g *Guard) findAutoscalers(ctx context.Context, s *subject.Subject) []hpametrics.Evidence {
	// Where the cache can stand in for a slow host, most of the time is left for the metrics.
	briefly, cancel := context.WithTimeout(ctx, g.Timeout/4)
	defer cancel()
	client, target := g.Host.AutoscalingV2().HorizontalPodAutoscalers(s.Object.Namespace), s.Target()

	var found []hpametrics.Evidence
	keep := func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
		if g.Autoscalers.TargetOf(hpa) == target {
			found = append(found, hpametrics.Evidence{HPA: hpa})
		}
	}
	for _, hpa := range g.Autoscalers.For(target) {
		if live, err := client.Get(briefly, hpa.Name, metav1.GetOptions{}); err == nil {
			hpa = live
		}
		keep(hpa)
	}
	if len(found) > 0 {
		return found
	}
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "The rollout guard cannot list HorizontalPodAutoscalers", "object", target.ObjectName)
		return nil
	}
	for i := range list.Items {
		keep(&list.Items[i])
	}
	return found
}
