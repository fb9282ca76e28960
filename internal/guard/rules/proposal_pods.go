package rules

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// sample is one pod's part in a metric.
type sample struct {
	pod   *corev1.Pod
	usage int64
	// weight is what usage is divided by: the pod's request for a utilization, 1 for an average.
	weight int64
	// service is, for a pod without a usage, the share of the samples' period for which it was ready.
	service float64
}

// census sorts the pods that an HPA counts by what it knows of them.
type census struct {
	measured []sample
	// unready pods do not run yet, or use CPU to start, and missing ones have no sample. None has a usage.
	unready, missing []sample
}

// all has the pods without a usage as idle.
func (c census) all() []sample { return slices.Concat(c.measured, c.unready, c.missing) }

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
	if weight.Sign() == 0 {
		return 0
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
func (c calculator) podAverage(m metric, r hpametrics.Reading) (Proposal, error) {
	pods, err := c.takeCensus(m, r, func(*corev1.Pod) (int64, error) { return 1, nil })
	if err != nil {
		return Proposal{}, err
	}
	target := m.target.AverageValue.MilliValue()
	g := gauge{scale: 1, target: target, assumed: func(int64) int64 { return target }}
	p := c.overPods(m, r, g, pods, m.show)
	p.Target = m.target.AverageValue.String()
	return p, nil
}

// podUtilization is a Utilization target on a Resource or ContainerResource metric.
func (c calculator) podUtilization(m metric, r hpametrics.Reading) (Proposal, error) {
	counted, err := c.takeCensus(m, r, func(pod *corev1.Pod) (int64, error) {
		if m.mayLack && !m.hasContainer(pod) {
			return 0, nil
		}
		request, _, err := pods.RequestForHPA(pod, m.container, m.resource)
		return request, err
	})
	if err != nil {
		return Proposal{}, err
	}
	target := int64(*m.target.AverageUtilization)
	g := gauge{scale: 100, target: target, assumed: func(request int64) int64 { return request * max(target, 100) / 100 }}
	percent := func(level int64) string { return fmt.Sprintf("%d%%", level) }
	p := c.overPods(m, r, g, counted, percent)
	p.Target = percent(target)
	return p, nil
}

func (c calculator) takeCensus(m metric, r hpametrics.Reading, weigh func(*corev1.Pod) (int64, error)) (census, error) {
	var counted census
	var weighty bool
	start := periodStart(r)
	for _, pod := range c.Pods {
		// The HPA wants a request even of the pods that it goes on to ignore.
		weight, err := weigh(pod)
		if err != nil {
			return census{}, err
		}
		value, sampled := r.Pods[pod.Name]
		unmeasured := sample{pod: pod, weight: weight}
		if m.resource != corev1.ResourceMemory {
			unmeasured.service = serviceOf(pod, start, r.Window)
		}
		switch {
		case pods.IgnoredByHPA(pod):
		case pod.Status.Phase == corev1.PodPending:
			counted.unready = append(counted.unready, unmeasured)
		case !sampled:
			counted.missing = append(counted.missing, unmeasured)
		case m.resource == corev1.ResourceCPU && pods.StartingForHPA(pod, c.now, r.Starts[pod.Name]):
			counted.unready = append(counted.unready, unmeasured)
		default:
			counted.measured = append(counted.measured, sample{pod: pod, usage: value, weight: weight})
			weighty = weighty || weight > 0
		}
	}
	switch {
	case len(c.Pods) == 0:
		return census{}, errors.New("the selector matches no pod")
	case len(counted.measured) == 0:
		return census{}, errors.New("no ready pod has a sample")
	case !weighty:
		return census{}, fmt.Errorf("the pods' requests for %s are all zero", m.resource)
	}
	return counted, nil
}

func (c calculator) overPods(m metric, r hpametrics.Reading, g gauge, counted census, show func(int64) string) Proposal {
	p := Proposal{
		Current: show(g.level(counted.measured)), Ratio: g.ratio(counted.measured), Shared: m.resource != corev1.ResourceMemory,
		HPA: c.asTheHPA(g, counted), Needed: c.Replicas,
	}
	var others []sample
	if own := c.own(); len(own.Pods) < len(c.Pods) {
		others = slices.DeleteFunc(slices.Clone(counted.measured), func(s sample) bool { return !c.isAnothers(s.pod) })
		c.Workload = own
	}
	var warm census
	if m.resource == corev1.ResourceCPU {
		warm, p.Starting, c.estimated = c.withoutStartup(m, r, counted)
	} else {
		warm = c.withoutWarming(m, r, counted)
	}
	if len(warm.measured) == 0 {
		return p
	}
	if used := meanUsage(warm.measured); used > 0 && c.Startup.Active(c.Time) {
		c.loadAtRest = c.Startup.atRest[m.name] / used * g.ratio(warm.measured)
	}
	needed, d := c.need(m, g, warm, others)
	p.Needed, p.Total = needed, roundUp(d.total-floatError)
	if d.busiest > g.level(warm.measured) && show(d.busiest) != p.Current {
		p.Busiest = show(d.busiest)
	}
	if c.estimated && p.Needed < c.Replicas {
		// An estimate is no ground for a decrease.
		c.estimated = false
		measured, _ := c.need(m, g, counted, others)
		p.Needed = min(c.Replicas, max(p.Needed, measured))
	}
	return p
}

// withoutWarming sets aside the pods that are within their warm-up.
func (c calculator) withoutWarming(m metric, r hpametrics.Reading, counted census) census {
	warm := census{unready: slices.Clone(counted.unready), missing: counted.missing}
	for _, s := range counted.measured {
		// A sample outlives the period that it covers.
		switch {
		case !c.warmsUp(s.pod, cmp.Or(r.Starts[s.pod.Name], c.Time)):
			warm.measured = append(warm.measured, s)
		case m.resource == corev1.ResourceMemory:
			warm.unready = append(warm.unready, sample{pod: s.pod, weight: s.weight})
		default:
			warm.unready = append(warm.unready, c.setAside(s, r))
		}
	}
	return warm
}

// asTheHPA returns the HPA's own count. Where pods have no usage, the HPA supposes the usage that
// argues against a change, and acts only if the change survives that.
func (c calculator) asTheHPA(g gauge, pods census) int32 {
	ratio, all := g.ratio(pods.measured), slices.Clone(pods.measured)
	switch {
	case ratio > 1:
		all = pods.all()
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
