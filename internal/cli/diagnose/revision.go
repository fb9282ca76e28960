package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/internal/knative/serving"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Revision holds the facts of a Knative Revision.
type Revision struct {
	Object     *unstructured.Unstructured
	Conditions []metav1.Condition
	// Siblings are the revisions of the same Configuration.
	Siblings []*unstructured.Unstructured
	Pods     []*corev1.Pod
	PodsErr  error
	Cluster  *Cluster
	// Namespace is nil if it could not be read.
	Namespace *corev1.Namespace
	Time      time.Time
}

// reserveRevision returns the Knative Revision that the workload is or belongs to, if no route leads to it. That a newer one
// exists says nothing: it may be broken, or the traffic may be pinned.
func (j *judge) reserveRevision() *Revision {
	for _, revision := range j.KnativeRevisions {
		own := revision.GetUID() == j.Workload.GetUID() || revision.GetName() == j.Workload.GetLabels()[serving.RevisionLabel]
		if own && serving.InReserve(revision) {
			return &Revision{Object: revision, Siblings: j.KnativeRevisions, Pods: j.Pods, Cluster: j.Cluster, Namespace: j.Namespace, Time: j.Evidence.Time}
		}
	}
	return nil
}

// partOf reports whether an object is labelled as belonging to a Knative Revision, Configuration, Service or Route.
func partOf(object *unstructured.Unstructured, whole *unstructured.Unstructured) bool {
	return object != nil && whole.GroupVersionKind().Group == serving.Group && object.GetLabels()[serving.Group+"/"+strings.ToLower(whole.GetKind())] == whole.GetName()
}

// HasHPA reports whether one of the HPAs scales a Revision, and so has a report that covers it.
func HasHPA(revision *unstructured.Unstructured, all []*Facts) bool {
	return slices.ContainsFunc(all, func(f *Facts) bool {
		return f.HPA.Namespace == revision.GetNamespace() && (partOf(f.Workload, revision) || among(f.Controllers, revision.GetUID()) ||
			f.HPA.Labels[serving.RevisionLabel] == revision.GetName())
	})
}

// IsOf reports whether the object is a Revision, or a part of it.
func (o *Object) IsOf(revision *unstructured.Unstructured) bool {
	return o.Includes(revision.GetUID()) || partOf(o.Object, revision)
}

// Has reports whether the object is the Knative Service, Configuration or Route of a Revision.
func (o *Object) Has(revision *unstructured.Unstructured) bool {
	return o.Object != nil && partOf(revision, o.Object)
}

// Failing returns the pods that will not come to serve by themselves.
func (r *Revision) Failing() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(r.Pods), func(pod *corev1.Pod) bool { return r.failure(pod) == "" })
}

// failure goes by Knative's defaults for the many users who may not read its configuration.
func (r *Revision) failure(pod *corev1.Pod) string {
	window := r.Cluster.Knative.WindowOf(serving.NewRevision(r.Object))
	switch {
	case pods.Failing(pod):
		return "in " + pods.FailureOf(pod).Reason
	case !pods.Live(pod), pods.Ready(pod), serving.StartupLeft(r.Time, pod, window) > 0:
		return ""
	case window == time.Minute:
		return "not ready for over a minute"
	}
	return fmt.Sprint("not ready for over ", window)
}

func (r *Revision) superseded() bool {
	own := serving.NewRevision(r.Object)
	return slices.ContainsFunc(r.Siblings, func(other *unstructured.Unstructured) bool { return serving.NewRevision(other).Supersedes(own) })
}

func (r *Revision) kubectl(words ...string) string {
	return kubectlIn(r.Object.GetNamespace(), words...)
}

// reserveFails advises only the server's label, which brings the revision back when a Route names it again.
// After a deletion, or a count of 0 written by hand, a rollback to it would fail.
func (r *Revision) reserveFails(failing []*corev1.Pod) Finding {
	finding := Finding{
		Code:     "SupersededRevisionFails",
		Cause:    fmt.Sprintf("superseded revision %s gets no traffic, and still has %s %s", r.Object.GetName(), Plural(len(failing), "pod"), r.failure(failing[0])),
		Commands: []string{r.kubectl("describe", "pod/"+failing[0].Name)},
	}
	const label = scalebridgev1.KnativeLabel
	switch {
	case !r.superseded() || slices.ContainsFunc(r.Pods, pods.Ready):
		finding.Remedy = "see why they fail, and keep the revision while it has a ready pod, or no newer one is ready"
		return finding
	case optin.Knative.Exempts(r.Object):
		finding.Remedy = fmt.Sprintf("see why they fail; its annotation %s keeps Scalebridge from retiring it", label)
		return finding
	case r.Cluster.Knative.KeepsOnePod(serving.NewRevision(r.Object)) && pods.CountLive(r.Pods) <= 1:
		finding.Remedy = "see why it fails; with enable-scale-to-zero false, Knative keeps one pod until it collects the revision, and Scalebridge cannot take that away"
		return finding
	}
	var steps, commands []string
	home, installed := r.Cluster.home()
	switch retires := r.Cluster.Webhooks.Retires; {
	case retires == nil:
		steps = []string{"see that Scalebridge is installed with the chart's knative.enabled"}
	case !*retires && installed:
		steps, commands = []string{"switch on the chart's knative.enabled"}, []string{helmUpgrade(home, "--set", "knative.enabled=true")}
	case !*retires:
		steps, commands = []string{"install Scalebridge"}, []string{helmInstall(home, "api.enabled=false,knative.enabled=true")}
	case r.Cluster.Webhooks.Outage != "":
		steps, commands = []string{"bring the Scalebridge server back"}, []string{command("kubectl", "get", "pods", "-n", home)}
	}
	if optin.Knative.On(r.Namespace) == "" {
		steps = append(steps, "label the namespace")
		commands = append(commands, command("kubectl", "label", "namespace", r.Object.GetNamespace(), label+"="+scalebridgev1.LabelRetire, "--overwrite"))
	}
	finding.Remedy = cmp.Or(strings.Join(steps, ", and "), "wait") +
		"; the server takes the pods away once the stable window is over, and brings them back if a Route names the revision again"
	if finding.Commands = commands; len(commands) == 0 {
		finding.Commands = []string{r.kubectl("describe", nameOf(r.Object))}
	}
	return finding
}

// JudgeRevision judges a Revision that has no HPA, as none has under Knative's own autoscaler.
func JudgeRevision(r *Revision) Report {
	name, reserve := r.Object.GetName(), serving.InReserve(r.Object)
	j := &judge{report: Report{Namespace: r.Object.GetNamespace(), Kind: "Revision", Name: name, Target: "Revision/" + name, Status: OK}}
	describe, failing := []string{r.kubectl("describe", nameOf(r.Object))}, r.Failing()

	j.begin("revision")
	j.fact("its routing state is %s", cmp.Or(r.Object.GetLabels()[serving.RoutingStateLabel], "not set"))
	if ready := meta.FindStatusCondition(r.Conditions, "Ready"); ready != nil && ready.Status == metav1.ConditionFalse {
		// Failing pods are the cause, and have a finding of their own.
		cause := fmt.Sprintf("Knative says that it is not ready (%s): %s", ready.Reason, ready.Message)
		if leftBehind := reserve && r.superseded(); leftBehind || len(failing) > 0 {
			j.fact("%s", cause)
		} else {
			j.find(Broken, Finding{Code: "RevisionNotReady", Cause: cause, Remedy: "mend that in the Service, which makes a new revision", Commands: describe})
		}
	}

	j.begin("autoscaler")
	wanted, decided, _ := unstructured.NestedInt64(r.Object.Object, "status", "desiredReplicas")
	switch {
	case r.Object.GetAnnotations()["autoscaling.knative.dev/class"] == "hpa.autoscaling.knative.dev":
		j.find(Broken, Finding{
			Code: "NoAutoscaler", Cause: "its autoscaler class is the HPA, but Knative has made none for it",
			Remedy: "check that Knative's autoscaler-hpa, which is installed separately, runs", Commands: describe,
		})
	case decided && wanted >= 0:
		j.report.Replicas = new(int32(min(wanted, math.MaxInt32)))
		j.fact("Knative's own, which needs no HPA, wants %s", Plural(*j.report.Replicas, "replica"))
	default:
		j.fact("Knative's own, which needs no HPA, has not chosen a count yet")
	}

	j.begin("pods")
	if r.PodsErr != nil {
		j.unknown(r.PodsErr)
		return j.report
	}
	j.fact("%d exist, %d ready", len(r.Pods), pods.Count(r.Pods, pods.Ready))
	switch {
	case len(failing) > 0 && reserve:
		j.find(Warning, r.reserveFails(failing))
	case len(failing) > 0:
		j.find(Warning, Finding{
			Code: "PodsFail", Cause: fmt.Sprintf("it has %s %s", Plural(len(failing), "pod"), r.failure(failing[0])),
			Remedy: "see why they fail", Commands: []string{r.kubectl("describe", "pod/"+failing[0].Name)},
		})
	case len(r.Pods) == 0 && wanted > 0 && !reserve:
		j.find(Broken, Finding{
			Code: "NoPods", Cause: "Knative wants pods for it, and there is none", Remedy: "see why they are not created",
			Commands: []string{r.kubectl("describe", "deployments", "-l", serving.RevisionLabel+"="+name)},
		})
	}
	return j.report
}
