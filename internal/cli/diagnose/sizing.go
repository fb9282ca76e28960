package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"scalebridge.dev/scalebridge/internal/kube/pods"
)

const mebibyte = 1 << 20

// A size is a request to advise, with its ground.
type size struct {
	amount *resource.Quantity
	ground string
}

// advised reads like "110Mi of memory for container web (what other pods have)".
func (j *judge) advised(s share, container string) string {
	size := j.sized(s, container)
	return fmt.Sprintf("%s of %s for container %s (%s)", size.amount, s.resource, container, size.ground)
}

// sized returns the request for a container that has none. It is the one that other pods have been given, or else the
// one at which the present use is on target, so that the count does not jump when the HPA starts.
func (j *judge) sized(s share, container string) size {
	var given, used, measured int64
	for _, pod := range j.own {
		if request, _, err := pods.RequestForHPA(pod, container, s.resource); err == nil {
			given = max(given, request)
		}
		if usage, sampled := j.Usage[pod.Name][container][s.resource]; sampled && pods.Ready(pod) {
			used, measured = used+usage.MilliValue(), measured+1
		}
	}
	// In thousandths. Below the least, any noise would be a multiple of the target.
	unit, least, example := int64(1), int64(10), int64(100)
	if s.resource == corev1.ResourceMemory {
		unit, least, example = 1000*mebibyte, 16, 128
	}
	switch {
	case given > 0:
		return size{s.quantity(given), "what other pods have"}
	case used == 0:
		return size{s.quantity(example * unit), "an example, since no use is measured"}
	}
	mean := used / measured
	amount := roundUp(max(int64(math.Ceil(float64(mean)*100/float64(s.percent*unit))), least)) * unit
	return size{s.quantity(amount), fmt.Sprintf("it uses %s now, and the target is %d%%", s.quantity(mean), s.percent)}
}

// roundUp keeps two digits, which stays within the HPA's tolerance.
func roundUp(n int64) int64 {
	step := int64(1)
	for n > 100*step {
		step *= 10
	}
	return (n + step - 1) / step * step
}

// injectors have the pod annotations through which they are told a sidecar's requests, for CPU and for memory.
var injectors = map[string][2]string{
	"istio-proxy":      {"sidecar.istio.io/proxyCPU", "sidecar.istio.io/proxyMemory"},
	"linkerd-proxy":    {"config.linkerd.io/proxy-cpu-request", "config.linkerd.io/proxy-memory-request"},
	"daprd":            {"dapr.io/sidecar-cpu-request", "dapr.io/sidecar-memory-request"},
	"vault-agent":      {"vault.hashicorp.com/agent-requests-cpu", "vault.hashicorp.com/agent-requests-mem"},
	"consul-dataplane": {"consul.hashicorp.com/sidecar-proxy-cpu-request", "consul.hashicorp.com/sidecar-proxy-memory-request"},
}

func injectorAdvice(container string, name corev1.ResourceName) string {
	advice := fmt.Sprintf("have whatever injects %s give it a request for %s", container, name)
	if keys, known := injectors[container]; known && name == corev1.ResourceMemory {
		return advice + ", by the pod annotation " + keys[1]
	} else if known {
		return advice + ", by the pod annotation " + keys[0]
	}
	return advice
}

// injected names the containers without a request that the pods have, and their template does not.
func (j *judge) injected(s share, template *corev1.Pod) (names []string) {
	for _, pod := range s.lacking(j.own) {
		for _, c := range s.unrequested(pod) {
			if pods.Live(pod) && containerOf(template, c) == nil && !slices.Contains(names, c) {
				names = append(names, c)
			}
		}
	}
	return names
}

// injectedRemedy measures the template's main container alone: the one that requests most, or else the first.
func (j *judge) injectedRemedy(finding Finding, s share, template *corev1.Pod) Finding {
	sidecars := j.injected(s, template)
	main := slices.MaxFunc(template.Spec.Containers, func(a, b corev1.Container) int {
		return new(a.Resources.Requests[s.resource]).Cmp(b.Resources.Requests[s.resource])
	}).Name
	finding.Cause += fmt.Sprintf("; the template has no container %s, so that is injected, or left from an older template", someOf(sidecars))
	finding.Remedy = fmt.Sprintf("measure container %s alone, with a ContainerResource metric; or %s", main, injectorAdvice(sidecars[0], s.resource))
	commands := []string{j.replaceMetric(s, autoscalingv2.MetricSpec{
		Type:              autoscalingv2.ContainerResourceMetricSourceType,
		ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: s.resource, Container: main, Target: j.HPA.Spec.Metrics[s.index].Resource.Target},
	})}
	if slices.Contains(s.unrequested(template), main) {
		finding.Remedy = fmt.Sprintf("request %s, and %s", j.advised(s, main), finding.Remedy)
		if j.canSetRequests(template) {
			commands = append(j.setRequests(s, []string{main}), commands...)
		}
	}
	finding.Commands = []string{strings.Join(commands, " && ")}
	return finding
}
