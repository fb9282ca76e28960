package guard

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// sample is one pod's part in a metric.
type sample struct {
	usage int64
	// weight is what usage is divided by: the pod's request for a utilization, 1 for an average.
	weight int64
}

// census sorts the pods that an HPA counts by what it knows of them.
type census struct {
	measured []sample
	// pending pods do not run yet, the CPU of warming ones is start-up work, and missing ones have
	// no sample. None of them has a usage.
	pending, warming, missing []sample
}

// gauge turns samples into the number that is compared with the target.
type gauge struct {
	// scale is 100 for a percentage, else 1.
	scale  int64
	target int64
	// assumed is the usage that the HPA supposes for a missing pod before it scales down.
	assumed func(weight int64) int64
}

// level is the weighted mean, rounded down as the HPA rounds it. The sums are big because
// thousandths of a byte, times 100, outgrow an int64 at about 90 TiB in all pods together.
func (g gauge) level(samples []sample) int64 {
	var usage, weight big.Int
	for _, s := range samples {
		usage.Add(&usage, big.NewInt(s.usage))
		weight.Add(&weight, big.NewInt(s.weight))
	}
	usage.Quo(usage.Mul(&usage, big.NewInt(g.scale)), &weight)
	if !usage.IsInt64() {
		return math.MaxInt64 * int64(usage.Sign())
	}
	return usage.Int64()
}

func (g gauge) ratio(samples []sample) float64 {
	return float64(g.level(samples)) / float64(g.target)
}

// podAverage is an AverageValue target on a Resource, ContainerResource or Pods metric.
func (c calculator) podAverage(m metric, usage map[string]int64) (Proposal, error) {
	pods, err := c.takeCensus(m, usage, func(*corev1.Pod) (int64, error) { return 1, nil })
	if err != nil {
		return Proposal{}, err
	}
	target := m.target.AverageValue.MilliValue()
	g := gauge{scale: 1, target: target, assumed: func(int64) int64 { return target }}
	p := c.overPods(m, g, pods)
	p.Current, p.Target = m.show(g.level(pods.measured)), m.target.AverageValue.String()
	return p, nil
}

// podUtilization is a Utilization target on a Resource or ContainerResource metric.
func (c calculator) podUtilization(m metric, usage map[string]int64) (Proposal, error) {
	pods, err := c.takeCensus(m, usage, func(pod *corev1.Pod) (int64, error) {
		return requestOf(pod, m.container, m.resource)
	})
	if err != nil {
		return Proposal{}, err
	}
	target := int64(*m.target.AverageUtilization)
	g := gauge{scale: 100, target: target, assumed: func(request int64) int64 { return request * max(target, 100) / 100 }}
	p := c.overPods(m, g, pods)
	p.Current, p.Target = fmt.Sprintf("%d%%", g.level(pods.measured)), fmt.Sprintf("%d%%", target)
	return p, nil
}

func (c calculator) takeCensus(m metric, usage map[string]int64, weigh func(*corev1.Pod) (int64, error)) (census, error) {
	var pods census
	var weighty bool
	for _, pod := range c.Pods {
		// The HPA wants a request even of the pods that it goes on to ignore.
		weight, err := weigh(pod)
		if err != nil {
			return census{}, err
		}
		value, sampled := usage[pod.Name]
		switch {
		case isIgnored(pod):
		case pod.Status.Phase == corev1.PodPending:
			pods.pending = append(pods.pending, sample{weight: weight})
		case !sampled:
			pods.missing = append(pods.missing, sample{weight: weight})
		case m.resource == corev1.ResourceCPU && isWarmingUp(pod, c.now):
			pods.warming = append(pods.warming, sample{weight: weight})
		default:
			pods.measured = append(pods.measured, sample{usage: value, weight: weight})
			weighty = weighty || weight > 0
		}
	}
	switch {
	case len(c.Pods) == 0:
		return census{}, errors.New("the selector matches no pod")
	case len(pods.measured) == 0:
		return census{}, errors.New("no ready pod has a sample")
	case !weighty:
		return census{}, fmt.Errorf("the pods' requests for %s are all zero", m.resource)
	}
	return pods, nil
}

func (c calculator) overPods(m metric, g gauge, pods census) Proposal {
	p := Proposal{Ratio: g.ratio(pods.measured), Shared: m.resource != corev1.ResourceMemory}
	p.HPA = c.asTheHPA(g, pods)
	if !p.Shared {
		p.Needed = c.withoutExtraPods(p.Ratio, len(pods.measured))
		return p
	}
	p.Needed = p.HPA
	if p.HPA == c.Replicas && len(pods.measured)+len(pods.pending)+len(pods.warming)+len(pods.missing) > int(c.Replicas) {
		// Spread over the extra pods, a real rise can lie within the HPA's tolerance.
		p.Needed = c.toCarry(p.Ratio * float64(len(pods.measured)))
	}
	if len(pods.warming) > 0 {
		// An HPA whose readiness delays are shorter than the defaults counts these pods. Taking
		// them as idle follows it, without taking their start-up work for load.
		pods.measured, pods.warming = slices.Concat(pods.measured, pods.warming), nil
		p.Needed = max(p.Needed, c.asTheHPA(g, pods))
	}
	return p
}

// asTheHPA returns the HPA's own count. Where pods have no usage, the HPA supposes the usage that
// argues against a change, and acts only if the change survives that.
func (c calculator) asTheHPA(g gauge, pods census) int32 {
	ratio, all := g.ratio(pods.measured), slices.Clone(pods.measured)
	switch {
	case ratio > 1:
		all = slices.Concat(all, pods.missing, pods.pending, pods.warming)
	case ratio < 1:
		for _, s := range pods.missing {
			all = append(all, sample{usage: g.assumed(s.weight), weight: s.weight})
		}
	}
	cautious := g.ratio(all)
	count := roundUp(cautious * float64(len(all)))
	if c.tolerance.covers(cautious) {
		return c.Replicas
	}
	if len(all) == len(pods.measured) {
		return count
	}
	if rising := ratio > 1; rising != (cautious > 1) || rising != (count > c.Replicas) {
		return c.Replicas
	}
	return count
}

// withoutExtraPods returns ratio x replicas: what the HPA would propose if the workload ran no
// more pods than its count. Replicas that have no sample yet count as idle on the way up, as they
// do for the HPA. Otherwise one high reading would be multiplied again at every poll.
func (c calculator) withoutExtraPods(ratio float64, measured int) int32 {
	if c.tolerance.covers(ratio) {
		return c.Replicas
	}
	if ratio < 1 || measured >= int(c.Replicas) {
		return roundUp(ratio * float64(c.Replicas))
	}
	return c.toCarry(ratio * float64(measured))
}

// toCarry returns the count for a load that is given in pods at their target. It is the present
// count unless that falls short by more than the tolerance.
func (c calculator) toCarry(load float64) int32 {
	if load <= float64(c.Replicas)*(1+c.tolerance.up) {
		return c.Replicas
	}
	return roundUp(load)
}
