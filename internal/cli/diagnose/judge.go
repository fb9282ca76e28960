package diagnose

import (
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
)

// judge walks the chain of one HPA. Each link is a method, which says whether the next can be examined.
type judge struct {
	*Facts
	ref    autoscalingv2.CrossVersionObjectReference
	group  string
	report Report

	workload rules.Workload
	// own are the selected pods, without those of other workloads.
	own       []*corev1.Pod
	proposals []rules.Proposal
	// toldOfLabel is set once a link has said that a label does nothing.
	toldOfLabel bool
	// miscounted is set if the selector matches more than the replicas' pods, and lacksRoom if more pods cannot be had.
	miscounted, lacksRoom bool
	// misread is set if the HPA divides by requests that pods do not have.
	misread bool
	// awaited is set if a metric lacks its value only for the moment.
	awaited bool
}

// Judge walks an HPA's chain, from its reference to whoever last changed the count.
func Judge(facts *Facts) Report { return walk(facts).report }

func walk(facts *Facts) *judge {
	ref := facts.HPA.Spec.ScaleTargetRef
	j := &judge{
		Facts:  facts,
		ref:    ref,
		group:  schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group,
		report: Report{Namespace: facts.HPA.Namespace, Name: facts.HPA.Name, Target: ref.Kind + "/" + ref.Name, Status: OK},
	}
	if j.reference() && j.discovery() && j.scale() && j.selector() && j.pods() {
		if hasRequests := j.requests(); j.metrics(hasRequests) {
			j.bounds(j.arithmetic())
			j.guard()
		} else if j.link().Status == Broken && slices.ContainsFunc(j.proposals, isKnown) {
			// The HPA goes on scaling up by the metrics that it has.
			j.guard()
		}
		j.scaleIn()
	} else {
		j.sources()
	}
	if j.Target != nil && j.report.Replicas != nil {
		j.writers()
		j.otherAutoscaler()
	}
	j.holds()
	j.controller()
	return j
}

// begin starts a link. What is said until the next begin belongs to it.
func (j *judge) begin(name string) {
	j.report.Links = append(j.report.Links, Link{Name: name, Status: OK})
}

func (j *judge) link() *Link { return &j.report.Links[len(j.report.Links)-1] }

func (j *judge) fact(format string, args ...any) {
	j.link().Facts = append(j.link().Facts, fmt.Sprintf(format, args...))
}

func (j *judge) mark(status Status) {
	j.link().Status, j.report.Status = worse(j.link().Status, status), worse(j.report.Status, status)
}

func (j *judge) find(status Status, finding Finding) {
	j.mark(status)
	if !slices.ContainsFunc(j.link().Findings, func(f Finding) bool { return f.Cause == finding.Cause }) {
		j.link().Findings = append(j.link().Findings, finding)
	}
}

// broken records a finding that stops the HPA, and returns false.
func (j *judge) broken(finding Finding) bool {
	j.find(Broken, finding)
	return false
}

// unknown records that the facts could not be had, which ends the walk.
func (j *judge) unknown(err error) bool {
	j.mark(Unknown)
	j.fact("could not look: %v", err)
	return false
}

// controller passes on a failure that the HPA controller reports and no link accounts for. It has
// rights and a view of discovery of its own.
func (j *judge) controller() {
	if j.report.Status == Broken || j.idle() {
		return
	}
	for _, vital := range []autoscalingv2.HorizontalPodAutoscalerConditionType{autoscalingv2.AbleToScale, autoscalingv2.ScalingActive} {
		condition := autoscalers.Condition(j.HPA, vital)
		if condition.Status != corev1.ConditionFalse {
			continue
		}
		if j.awaited && strings.HasSuffix(condition.Reason, "ResourceMetric") {
			continue
		}
		j.begin("controller")
		j.broken(Finding{
			Code:     "ControllerFails",
			Cause:    fmt.Sprintf("the HPA controller reports %s: %s", condition.Reason, condition.Message),
			Remedy:   "if you have just mended something, give the controller 30 seconds; otherwise read its events",
			Commands: []string{j.kubectl("describe", j.hpaName())},
		})
		return
	}
}
