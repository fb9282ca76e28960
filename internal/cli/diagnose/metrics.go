package diagnose

import (
	"errors"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// ErrNotRead is the error of a reading that was left out to save a request.
var ErrNotRead = errors.New("it was not read; name the HPA to read it")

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
		_, isUtilization := shareOf(j.HPA, i)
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
