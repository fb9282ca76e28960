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
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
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
	workload.Warmup, _ = rules.ParseWarmup(g.namespaceAnnotations(s)) // warnOfBadWarmups tells of it.
	for _, change := range s.History {
		if change.Reason == scalebridge.ScaleReasonReleased || g.Users.IsAutoscaler(change.User) {
			workload.Changes = append(workload.Changes, behavior.Change{Time: change.Time.Time, From: change.From, To: change.To})
		}
	}
	return workload
}

func (g *Guard) namespaceAnnotations(s *subject.Subject) map[string]string {
	if namespace, err := g.Namespaces.Get(s.Object.Namespace); err == nil {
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
	var reads sync.WaitGroup
	for i := range evidence {
		reads.Go(func() { evidence[i] = g.Metrics.Read(ctx, evidence[i].HPA, s.Selector) })
	}
	reads.Wait()
	// The samples are of the pods as they are now.
	read := snapshot{time: write.Time, pods: write.Pods, evidence: evidence}
	if selected, err := g.Pods.Select(ctx, s.Object.Namespace, s.Selector); err == nil {
		read.pods, read.time = rules.WithoutWaiting(selected, write.Members), time.Now()
	}
	decision := read.decide(write)
	if decision.Answered() {
		g.answers.came(s, read)
	}
	return decision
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
