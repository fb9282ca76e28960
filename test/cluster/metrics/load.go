package metrics

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"scalebridge.dev/scalebridge/test/cluster/kubelet"
)

// A Load is the work that some pods of a namespace have to do. Loads that
// select the same pod add up, and a pod that none selects has no metrics.
type Load struct {
	// Selector holds the labels of the loaded pods. Empty means all.
	Selector map[string]string
	// Container is the one that uses the CPU and memory. Empty means the first.
	Container string

	// MilliCPU is a total, which the ready pods share.
	MilliCPU int64
	// MilliCPUEach is used by each running pod on top of that.
	MilliCPUEach int64
	// MilliCPUStarting is used on top of that by each pod, from its start until it has been ready for Startup.
	MilliCPUStarting int64
	Startup          time.Duration
	// MemoryBytes is used by each running pod, however many there are.
	MemoryBytes int64
	// Pods holds Pods metrics by name. Each is a total, shared like MilliCPU.
	Pods map[string]float64
	// PodsEach holds Pods metrics that are the same in each running pod.
	PodsEach map[string]float64
	// Object holds Object metrics by name, the same for any described object.
	Object map[string]float64
	// External holds External metrics by name.
	External map[string]float64

	// Weights divides the traffic among the values of the label WeightLabel,
	// as a traffic router does. A value with no ready pod passes its part to the
	// others. With no weights, all ready pods get the same.
	WeightLabel string
	Weights     map[string]float64

	// Late is how long a new pod serves before it has metrics.
	Late time.Duration
}

// A sample is what one pod reports.
type sample struct {
	milliCPU    map[string]float64 // by container
	memoryBytes map[string]int64   // by container
	custom      map[string]float64 // by metric
}

// samples spreads loads over the pods of a namespace, by pod name.
func samples(loads []Load, pods []*corev1.Pod, now time.Time) map[string]sample {
	all := map[string]sample{}
	for _, load := range loads {
		running := load.running(pods)
		for i, share := range load.shares(running) {
			pod := running[i]
			if start := pod.Status.StartTime; start != nil && now.Sub(start.Time) < load.Late {
				continue
			}
			s, ok := all[pod.Name]
			if !ok {
				s = sample{map[string]float64{}, map[string]int64{}, map[string]float64{}}
				all[pod.Name] = s
			}
			container := cmp.Or(load.Container, pod.Spec.Containers[0].Name)
			s.milliCPU[container] += share*float64(load.MilliCPU) + float64(load.MilliCPUEach)
			if load.starts(pod, now) {
				s.milliCPU[container] += float64(load.MilliCPUStarting)
			}
			s.memoryBytes[container] += load.MemoryBytes
			for name, total := range load.Pods {
				s.custom[name] += share * total
			}
			for name, value := range load.PodsEach {
				s.custom[name] += value
			}
		}
	}
	return all
}

func (l Load) starts(pod *corev1.Pod, now time.Time) bool {
	return !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && now.Sub(c.LastTransitionTime.Time) >= l.Startup
	})
}

func (l Load) running(pods []*corev1.Pod) []*corev1.Pod {
	selector := labels.SelectorFromValidatedSet(l.Selector)
	var running []*corev1.Pod
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning && selector.Matches(labels.Set(pod.Labels)) {
			running = append(running, pod)
		}
	}
	return running
}

// shares returns the fraction of the traffic that each pod gets.
func (l Load) shares(pods []*corev1.Pod) []float64 {
	weights := l.Weights
	if l.WeightLabel == "" {
		weights = map[string]float64{"": 1}
	}
	ready := map[string]float64{}
	for _, pod := range pods {
		if kubelet.IsReady(pod) {
			ready[pod.Labels[l.WeightLabel]]++
		}
	}
	var total float64
	for value := range ready {
		total += weights[value]
	}
	shares := make([]float64, len(pods))
	for i, pod := range pods {
		if value := pod.Labels[l.WeightLabel]; total > 0 && kubelet.IsReady(pod) {
			shares[i] = weights[value] / total / ready[value]
		}
	}
	return shares
}

// milli rounds down, because the HPA rounds each sample up: 1000m over three
// pods must not read as 1002m, which would ask for one pod too many.
func milli(thousandths float64) resource.Quantity {
	const floatError = 1e-6
	return *resource.NewMilliQuantity(int64(math.Floor(thousandths+floatError)), resource.DecimalSI)
}
