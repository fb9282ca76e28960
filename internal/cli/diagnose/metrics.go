package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// ErrNotRead is the error of a reading that was left out to save a request.
var ErrNotRead = errors.New("it was not read; name the HPA to read it")

// utilizationOf returns the resource, and the container if there is one, of a metric that is a share of requests.
func utilizationOf(spec autoscalingv2.MetricSpec) (name corev1.ResourceName, container string, ok bool) {
	switch {
	case spec.Resource != nil:
		return spec.Resource.Name, "", spec.Resource.Target.AverageValue == nil
	case spec.ContainerResource != nil:
		return spec.ContainerResource.Name, spec.ContainerResource.Container, spec.ContainerResource.Target.AverageValue == nil
	}
	return "", "", false
}

func (j *judge) requests() bool {
	j.begin("requests")
	var needed []string
	for _, spec := range j.HPA.Spec.Metrics {
		name, container, ok := utilizationOf(spec)
		if !ok {
			continue
		}
		needed = append(needed, string(name))
		for _, pod := range j.Pods {
			if _, lacking, err := pods.RequestForHPA(pod, container, name); err != nil {
				j.find(Broken, j.missingRequest(pod, lacking, name, err))
				break
			}
		}
	}
	switch {
	case j.link().Status == Broken:
		return false
	case len(needed) == 0:
		j.fact("no metric needs any")
	case len(j.Pods) == 0:
		j.fact("there is no pod")
	default:
		j.fact("every pod requests %s", strings.Join(slices.Compact(needed), " and "))
	}
	return true
}

func (j *judge) missingRequest(pod *corev1.Pod, container string, name corev1.ResourceName, err error) Finding {
	finding := Finding{Code: "MissingRequests", Cause: fmt.Sprintf("%v, and utilization is a share of the requests of all selected pods", err)}
	example := map[corev1.ResourceName]string{corev1.ResourceCPU: "100m", corev1.ResourceMemory: "128Mi"}[name]
	switch {
	case container == "":
		finding.Remedy, finding.Commands = "name a container that the pods have", []string{j.editHPA()}
	case ownerName(pod) == "":
		finding.Remedy = "that pod belongs to no controller; give it a request, or labels outside the selector"
		finding.Commands = []string{j.kubectl("get", "pod/"+pod.Name, "--show-labels")}
	case j.recreates():
		finding.Remedy = "give the metric an AverageValue target; to add the request would stop all pods at once, since the strategy is Recreate"
		finding.Commands = []string{j.editHPA()}
	case len(j.Controllers) > 0:
		top := j.Controllers[len(j.Controllers)-1]
		finding.Remedy = fmt.Sprintf("have %s, which writes the pod template, request %s for container %s; or give the metric an AverageValue target", top, name, container)
		finding.Commands = []string{j.kubectl("edit", top.kubectlName())}
	// An example might not fit within a pod-level request.
	case j.Workload != nil && j.Workload.GroupVersionKind().Group == "apps" && pod.Spec.Resources == nil:
		finding.Remedy = fmt.Sprintf("request what the container normally uses (%s is an example); this rolls out new pods", example)
		finding.Commands = []string{j.kubectl("set", "resources", nameOf(j.Workload), "-c", container, fmt.Sprintf("--requests=%s=%s", name, example))}
	default:
		finding.Remedy = fmt.Sprintf("set resources.requests.%s on container %s, or give the metric an AverageValue target", name, container)
		finding.Commands = []string{j.kubectl("edit", j.workloadName())}
	}
	return finding
}

func (j *judge) recreates() bool {
	if j.Workload == nil {
		return false
	}
	strategy, _, _ := unstructured.NestedString(j.Workload.Object, "spec", "strategy", "type")
	return strategy == "Recreate"
}

func (j *judge) workloadName() string {
	if j.Workload == nil {
		return j.targetName()
	}
	return nameOf(j.Workload)
}

// metrics reports whether every metric that can have a proposal has one.
func (j *judge) metrics(hasRequests bool) bool {
	j.begin("metrics")
	j.proposals = rules.Propose(j.workload, j.Evidence)
	for i, spec := range j.HPA.Spec.Metrics {
		proposal := j.proposals[i]
		_, _, isUtilization := utilizationOf(spec)
		switch {
		case !j.source(spec, proposal.Metric):
		case proposal.Err == nil, errors.Is(proposal.Err, ErrNotRead):
			j.fact("%s", proposal)
		case apierrors.IsForbidden(proposal.Err) || apierrors.IsUnauthorized(proposal.Err):
			j.unknown(proposal.Err)
		case isUtilization && !hasRequests:
			j.fact("%s is served", MetricsGroup(spec))
		case j.awaitsSamples(i) != "":
			j.awaited = true
			j.fact("%s %s", proposal.Metric, j.awaitsSamples(i))
		default:
			j.find(Broken, j.unreadable(spec, proposal))
		}
	}
	unread := slices.ContainsFunc(j.proposals, func(p rules.Proposal) bool { return errors.Is(p.Err, ErrNotRead) })
	return j.link().Status == OK && hasRequests && !unread && slices.ContainsFunc(j.proposals, isKnown)
}

func isKnown(proposal rules.Proposal) bool { return proposal.Err == nil }

func (j *judge) allKnown() bool {
	return !slices.ContainsFunc(j.proposals, func(p rules.Proposal) bool { return !isKnown(p) })
}

// sources looks beyond a broken link at what needs no pods, so that the user learns of both faults at once.
func (j *judge) sources() {
	j.begin("metrics")
	for i, proposal := range rules.Propose(rules.Workload{}, hpametrics.Evidence{HPA: j.HPA}) {
		j.source(j.HPA.Spec.Metrics[i], proposal.Metric)
	}
	if j.link().Status == OK {
		j.report.Links = j.report.Links[:len(j.report.Links)-1]
	}
}

// source reports whether a metric can work at all.
func (j *judge) source(spec autoscalingv2.MetricSpec, name string) bool {
	group, remote := MetricsGroup(spec), j.remoteMembers()
	switch api, registered := j.Cluster.APIs[group]; {
	case len(remote) > 0 && pods.CountedFor(spec):
		return j.broken(Finding{
			Code: "RemoteMembersUnmeasured",
			Cause: fmt.Sprintf("the %s metric %s counts only this cluster's pods, but ScaleGroup %s has remote members (%s)",
				spec.Type, name, j.ref.Name, someOf(remote)),
			Remedy: "use an External or Object metric with an AverageValue target that covers all clusters", Commands: []string{j.editHPA()},
		})
	case !registered:
		return j.broken(noMetricsAPI(group))
	case api.Outage != "":
		return j.broken(j.outage(api))
	}
	return true
}

func noMetricsAPI(group string) Finding {
	finding := Finding{
		Code: "NoMetricsAPI", Cause: fmt.Sprintf("the cluster has no metrics API %s", group),
		Remedy:   "install an adapter that serves it, such as prometheus-adapter or KEDA, and check that it is listed",
		Commands: []string{"kubectl get apiservices"},
	}
	if group == resourceMetricsGroup {
		finding.Remedy = "install metrics-server"
		finding.Commands = []string{"kubectl apply -f https://github.com/kubernetes-sigs/metrics-server/releases/latest/download/components.yaml"}
	}
	return finding
}

func (j *judge) unreadable(spec autoscalingv2.MetricSpec, proposal rules.Proposal) Finding {
	finding := Finding{Code: "MetricUnavailable", Cause: proposal.String()}
	if len(j.HPA.Spec.Metrics) > 1 {
		finding.Cause += "; while one metric fails, the HPA never scales down"
	}
	if group := MetricsGroup(spec); group == resourceMetricsGroup {
		finding.Remedy = "new pods need a minute to be measured; if these are older, see what the metrics server has"
		finding.Commands = []string{j.kubectl("top", "pods", "-l", j.Scale.Status.Selector)}
	} else {
		finding.Remedy = "compare the metric's name and selector with what the adapter serves"
		finding.Commands = []string{command("kubectl", "get", "--raw", "/apis/"+group+"/v1beta1")}
	}
	return finding
}

func (j *judge) remoteMembers() []string {
	if j.Group() == nil {
		return nil
	}
	var names []string
	for _, member := range j.Group().Spec.Members {
		if member.Cluster != "" {
			names = append(names, member.Name)
		}
	}
	return names
}
