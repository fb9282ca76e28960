package simulator

import (
	"fmt"
	"strconv"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

var (
	podResource = corev1.SchemeGroupVersion.WithResource("pods")
	hpaResource = autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")

	podLabels  = [...]map[string]string{old: {"app": name, "pod-template-hash": "old"}, updated: {"app": name, "pod-template-hash": "new"}}
	containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewQuantity(request, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(request, resource.DecimalSI),
	}}}}
)

// objects keeps a world, in its API form, on a server's host.
type objects struct {
	*world
	server     *server
	epoch      time.Time
	autoscaler *autoscalingv2.HorizontalPodAutoscaler
	// shown has the pods that the host has, and read is the scrape that the metrics APIs serve.
	shown map[*pod]podState
	read  int
}

type podState struct{ running, ready, live bool }

func newObjects(s *server, w *world) *objects {
	o := &objects{world: w, server: s, epoch: time.Now().Add(time.Second), autoscaler: w.Autoscaler(), shown: map[*pod]podState{}, read: never}
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: namespace, Labels: map[string]string{scalebridgev1.GuardLabel: scalebridgev1.LabelEnabled}, Annotations: map[string]string{},
	}}
	if w.Warmup > 0 {
		ns.Annotations[scalebridgev1.WarmupAnnotation] = fmt.Sprint(w.Warmup, "s")
	}
	if w.Raises {
		ns.Annotations[scalebridgev1.GuardRaisesAnnotation] = scalebridgev1.LabelEnabled
	}
	o.autoscaler.Namespace, o.autoscaler.Name, o.autoscaler.Status.CurrentReplicas = namespace, name, w.count
	o.autoscaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: s.kind.GroupVersion().String(), Kind: s.kind.Kind, Name: name}
	s.must(s.host.Tracker().Add(ns))
	s.must(s.host.Tracker().Add(o.autoscaler))
	o.show()
	return o
}

func (o *objects) at(seconds int) time.Time { return o.epoch.Add(time.Duration(seconds) * time.Second) }

// show brings the pods, the Scale's status and the metrics up to date.
func (o *objects) show() {
	o.server.mu.Lock()
	o.server.observed = o.observed()
	if o.read != o.scraped {
		o.server.readings, o.read = o.readings(), o.scraped
	}
	o.server.mu.Unlock()

	tracker, changes := o.server.host.Tracker(), 0
	changed := func(err error) {
		o.server.must(err)
		// A watch of the fake host holds only 100 events.
		if changes++; changes%50 == 0 {
			synctest.Wait()
		}
	}
	present := make(map[*pod]podState, len(o.pods))
	for _, p := range o.pods {
		present[p] = podState{p.running <= o.now, p.ready <= o.now, p.live()}
		if was, known := o.shown[p]; !known {
			changed(tracker.Create(podResource, o.podOf(p), namespace))
		} else if was != present[p] {
			changed(tracker.Update(podResource, o.podOf(p), namespace))
		}
	}
	for p := range o.shown {
		if _, exists := present[p]; !exists {
			changed(tracker.Delete(podResource, namespace, strconv.Itoa(p.id)))
		}
	}
	o.shown = present
	synctest.Wait()
}

func (o *objects) podOf(p *pod) *corev1.Pod {
	phase, ready, since := corev1.PodRunning, corev1.ConditionTrue, p.ready
	if p.ready > o.now {
		ready, since = corev1.ConditionFalse, min(p.running, o.now)
	}
	if p.running > o.now {
		phase = corev1.PodPending
	}
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: strconv.Itoa(p.id), Labels: podLabels[p.revision], CreationTimestamp: metav1.NewTime(o.at(p.created))},
		Spec:       corev1.PodSpec{Containers: containers},
		Status: corev1.PodStatus{Phase: phase, StartTime: new(metav1.NewTime(o.at(min(p.running, o.now)))), Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(o.at(since))},
		}},
	}
	if !p.live() {
		object.DeletionTimestamp = new(metav1.NewTime(o.at(p.deleted + o.Grace)))
	}
	return object
}

// readings are the samples that the HPA gets too. Only the resource metrics API tells which period they cover.
func (o *objects) readings() (readings []hpametrics.Reading) {
	for i, m := range o.Metrics {
		r := hpametrics.Reading{Value: o.external[i]}
		if m.Source <= Pods {
			r.Pods = map[string]int64{}
		}
		if m.Source <= Memory {
			r.Starts, r.Window = map[string]time.Time{}, time.Duration(o.Scrape)*time.Second
		}
		for _, p := range o.pods {
			if name := strconv.Itoa(p.id); p.sample != nil && r.Pods != nil {
				if r.Pods[name] = p.sample[i]; r.Starts != nil {
					r.Starts[name] = o.at(o.scraped - o.Scrape)
				}
			}
		}
		readings = append(readings, r)
	}
	return readings
}

// report writes the HPA's status after a poll.
func (o *objects) report(v hpa.View, metrics []hpa.Metric, desired int32) {
	able := autoscalingv2.HorizontalPodAutoscalerCondition{Type: autoscalingv2.AbleToScale, Reason: "ReadyForNewScale"}
	if desired != v.Spec {
		able.Reason = "SucceededRescale"
	}
	status := autoscalingv2.HorizontalPodAutoscalerStatus{
		CurrentReplicas: v.Spec, DesiredReplicas: desired,
		Conditions: []autoscalingv2.HorizontalPodAutoscalerCondition{able}, CurrentMetrics: make([]autoscalingv2.MetricStatus, len(metrics)),
	}
	for i, m := range metrics {
		if _, ok := v.Propose(m); !ok {
			continue
		}
		status.CurrentMetrics[i].Type = o.autoscaler.Spec.Metrics[i].Type
		if m.CPU {
			var used, measured int64
			for pod, state := range v.Pods {
				if state == hpa.Serving {
					used, measured = used+m.Usage[pod], measured+1
				}
			}
			status.CurrentMetrics[i].Resource = &autoscalingv2.ResourceMetricStatus{
				Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageValue: resource.NewMilliQuantity(used/measured, resource.DecimalSI)},
			}
		}
	}
	o.autoscaler.Status = status
	o.server.must(o.server.host.Tracker().Update(hpaResource, o.autoscaler, namespace))
	synctest.Wait()
}
