package rules

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// Workload is the scaled object as an HPA sees it.
type Workload struct {
	// Replicas is the Scale's spec.replicas.
	Replicas int32
	// Observed is the Scale's status.replicas.
	Observed int32
	// PodsPerReplica is how many of Pods make one replica. 0 stands for 1.
	PodsPerReplica int32
	// Pods are all pods that the Scale's selector matches, in any state.
	Pods []*corev1.Pod
	// RevisionLabels are the pod labels that tell revisions apart.
	RevisionLabels []string
	// Workloads are the objects whose count this is, and UnownedRunners those of UncertainRunners that have no owner, and so are not theirs.
	Workloads, UnownedRunners []subject.Workload
	// Members are the parts of a group, whose pods differ from each other's at all times.
	Members []subject.Member
	// Surging is set where extra pods are known of that Pods may lack.
	Surging bool

	// Time is the present.
	Time time.Time
	// Warmup is that of the pods which name none. ColdSince is since when none has been warm, if that is known.
	Warmup    time.Duration
	ColdSince time.Time
	// NoWarmup is set where the namespace names a warm-up of 0.
	NoWarmup bool
	// Startup is what is known of the pods that a rollout has started.
	Startup Startup
	// Rise is the count of an increase that was found to be real, and that the HPA's rate limit cut short.
	Rise int32
	// Changes are the latest that autoscalers have made, newest first.
	Changes []behavior.Change

	// whole keeps owners from telling revisions apart.
	whole bool
}

// WorkloadOf returns a subject as the rules take it, given the pods that it selects.
func WorkloadOf(s *subject.Subject, pods []*corev1.Pod) Workload {
	w := Workload{
		Replicas: s.Replicas, Observed: s.StatusReplicas, PodsPerReplica: s.PodsPerReplica, Pods: WithoutWaiting(pods, s.Rollout.Members), Time: time.Now(),
		RevisionLabels: s.Rollout.RevisionLabels, Workloads: s.Rollout.Workloads, Members: s.Rollout.Members, Surging: s.Rollout.Surging,
	}
	if window := s.Rollout.Window; window != nil && window.ColdSince != nil {
		w.ColdSince = window.ColdSince.Time
	}
	return w
}

// Proposal is the arithmetic of one metric.
type Proposal struct {
	// Metric names the metric for people: "memory", "cpu of container app", "queue_length".
	Metric string
	// Current and Target are the metric's value and target as they are shown: "52%", "300Mi".
	Current, Target string
	// Busiest is the value in the busiest revision, if that is not Current.
	Busiest string
	// Ratio is the value over the target, before any allowance for pods without a sample.
	Ratio float64
	// Shared is true for a metric that is likely to fall as pods are added. Needed does not rest on it.
	Shared bool
	// HPA is the count that the HPA derives from this metric, before its bounds and behavior.
	HPA int32
	// Needed is the count that the metric calls for once each replica has one pod, and all are alike.
	Needed int32
	// Total is the count that carries the load of all pods, the extra ones included. It is 0 unless that is measured per pod.
	Total int32
	// Starting counts the young pods whose CPU was not taken at its face value.
	Starting int
	// Err says why there is no arithmetic. Only Metric is set beside it.
	Err error
}

// String reads like "memory is at 52% of a target of 85%".
func (p Proposal) String() string {
	if p.Err != nil {
		return fmt.Sprintf("%s is unknown: %v", p.Metric, p.Err)
	}
	return fmt.Sprintf("%s is at %s of a target of %s", p.Metric, p.Current, p.Target)
}

// Propose returns the arithmetic of each of the HPA's metrics, in their order.
func Propose(w Workload, e hpametrics.Evidence) []Proposal {
	c := calculator{Workload: w, tolerance: toleranceOf(e.HPA), now: e.Time}
	proposals := make([]Proposal, len(e.HPA.Spec.Metrics))
	for i, spec := range e.HPA.Spec.Metrics {
		reading := hpametrics.Reading{Err: errors.New("it was not read")}
		if i < len(e.Readings) {
			reading = e.Readings[i]
		}
		m := metricOf(spec)
		// Some releases of the HPA fail where a rollout renames the container, and others pass over the pods that lack it.
		m.mayLack = m.container != "" && !e.FailsToo(i) && slices.ContainsFunc(w.Pods, m.hasContainer)
		p, err := c.propose(m, reading)
		// An HPA counts pods, except where it divides a total by the Scale's own count.
		if err == nil && w.PodsPerReplica > 1 && (m.perPod || !positive(m.target.AverageValue)) {
			inPods, _ := calculator{Workload: w.inPods(), tolerance: c.tolerance, now: c.now}.propose(m, reading)
			p.Needed = roundUp(float64(inPods.Needed) / float64(w.PodsPerReplica))
		}
		p.Metric, p.Err = m.name, err
		proposals[i] = p
	}
	return proposals
}

// metric is a MetricSpec with its five sources flattened.
type metric struct {
	name      string
	target    autoscalingv2.MetricTarget
	perPod    bool
	resource  corev1.ResourceName
	container string
	// mayLack takes a pod without the container for one that has no sample.
	mayLack bool
}

func (m metric) hasContainer(pod *corev1.Pod) bool {
	named := func(c corev1.Container) bool { return c.Name == m.container }
	return slices.ContainsFunc(pod.Spec.Containers, named) || slices.ContainsFunc(pod.Spec.InitContainers, named)
}

func metricOf(spec autoscalingv2.MetricSpec) metric {
	switch {
	case spec.Resource != nil:
		s := spec.Resource
		return metric{name: string(s.Name), target: s.Target, perPod: true, resource: s.Name}
	case spec.ContainerResource != nil:
		s := spec.ContainerResource
		name := fmt.Sprintf("%s of container %s", s.Name, s.Container)
		return metric{name: name, target: s.Target, perPod: true, resource: s.Name, container: s.Container}
	case spec.Pods != nil:
		return metric{name: spec.Pods.Metric.Name, target: spec.Pods.Target, perPod: true}
	case spec.Object != nil:
		s := spec.Object
		target := s.Target
		// Object is the one source for which the HPA goes by the target's type. For the others it
		// goes by which field is set, and prefers averageValue.
		if target.Type == autoscalingv2.ValueMetricType {
			target.AverageValue = nil
		}
		return metric{name: fmt.Sprintf("%s of %s %s", s.Metric.Name, s.DescribedObject.Kind, s.DescribedObject.Name), target: target}
	case spec.External != nil:
		return metric{name: spec.External.Metric.Name, target: spec.External.Target}
	default:
		return metric{name: fmt.Sprintf("a metric of type %q", spec.Type)}
	}
}

// show formats thousandths of the metric's unit.
func (m metric) show(milli int64) string {
	const mebibyte = 1 << 20
	if m.resource != corev1.ResourceMemory {
		return resource.NewMilliQuantity(milli, resource.DecimalSI).String()
	}
	bytes := milli / 1000
	if bytes > mebibyte {
		bytes = (bytes + mebibyte/2) / mebibyte * mebibyte
	}
	return resource.NewQuantity(bytes, resource.BinarySI).String()
}

// calculator holds what the metrics of one HPA have in common.
type calculator struct {
	Workload
	tolerance tolerance
	now       time.Time
	// loadAtRest is the load of the metric at hand before the rollout, in pods at their target. It is 0 if that is not known.
	loadAtRest float64
	// estimated is set where what young pods use for load is taken from the total.
	estimated bool
}

func (c calculator) propose(m metric, r hpametrics.Reading) (Proposal, error) {
	switch t := m.target; {
	case r.Err != nil:
		return Proposal{}, r.Err
	case m.perPod && positive(t.AverageValue):
		return c.podAverage(m, r)
	case m.resource != "" && t.AverageUtilization != nil && *t.AverageUtilization > 0:
		return c.podUtilization(m, r)
	case !m.perPod && positive(t.AverageValue):
		return c.totalAverage(m, r.Value), nil
	case !m.perPod && positive(t.Value):
		return c.totalValue(m, r.Value), nil
	default:
		return Proposal{}, errors.New("it has no positive target of a type that suits its source")
	}
}

func positive(q *resource.Quantity) bool { return q != nil && q.MilliValue() > 0 }

// totalAverage is an AverageValue target on an Object or External metric.
func (c calculator) totalAverage(m metric, value int64) Proposal {
	target := float64(m.target.AverageValue.MilliValue())
	count := func(observed int32) int32 {
		if observed > 0 && c.tolerance.covers(float64(value)/(target*float64(observed))) {
			return observed
		}
		return roundUp(float64(value) / target)
	}
	needed := count(c.Replicas)
	if load := float64(value) / target; c.Replicas > 0 && load > float64(c.Replicas) {
		needed = max(needed, c.toCarry(m, load))
	}
	divisor := max(c.Observed, 1)
	return Proposal{
		Current: m.show(value / int64(divisor)),
		Target:  m.target.AverageValue.String(),
		Ratio:   float64(value) / (target * float64(divisor)),
		Shared:  true,
		HPA:     count(c.Observed),
		Needed:  needed,
	}
}

// totalValue is a Value target on an Object or External metric.
func (c calculator) totalValue(m metric, value int64) Proposal {
	ratio := float64(value) / float64(m.target.Value.MilliValue())
	p := Proposal{Current: m.show(value), Target: m.target.Value.String(), Ratio: ratio}
	switch {
	case c.Replicas == 0:
		p.HPA, p.Needed = roundUp(ratio), roundUp(ratio)
	case c.tolerance.covers(ratio):
		p.HPA, p.Needed = c.Replicas, c.Replicas
	default:
		p.HPA = roundUp(ratio * float64(pods.Count(c.Pods, pods.ReadyForHPA)))
		p.Needed = roundUp(ratio * float64(c.Replicas))
		if ratio > 1 {
			// The pods that are on their way will take their part.
			p.Needed = max(c.Replicas, min(roundUp(ratio*float64(c.inEffect())), p.HPA))
		}
	}
	return p
}

// roundUp returns the smallest count that is at least x.
func roundUp(x float64) int32 {
	return int32(min(max(math.Ceil(x), 0), math.MaxInt32))
}
