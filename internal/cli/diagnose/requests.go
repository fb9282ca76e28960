package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// A share is a metric whose target is a share of the pods' requests.
type share struct {
	// index is its place among the HPA's metrics.
	index    int
	resource corev1.ResourceName
	// container is empty for the whole pod.
	container string
	percent   int64
}

func shareOf(hpa *autoscalingv2.HorizontalPodAutoscaler, i int) (share, bool) {
	s, target := share{index: i}, autoscalingv2.MetricTarget{}
	switch spec := hpa.Spec.Metrics[i]; {
	case spec.Resource != nil:
		s.resource, target = spec.Resource.Name, spec.Resource.Target
	case spec.ContainerResource != nil:
		s.resource, s.container, target = spec.ContainerResource.Name, spec.ContainerResource.Container, spec.ContainerResource.Target
	}
	if target.AverageValue != nil || target.AverageUtilization == nil {
		return s, false
	}
	s.percent = max(int64(*target.AverageUtilization), 1)
	return s, true
}

func (f *Facts) shares() (all []share) {
	for i := range f.HPA.Spec.Metrics {
		if s, ok := shareOf(f.HPA, i); ok {
			all = append(all, s)
		}
	}
	return all
}

// request returns what the HPA divides a pod's usage by, in thousandths.
func (s share) request(pod *corev1.Pod) (int64, error) {
	total, _, err := pods.RequestForHPA(pod, s.container, s.resource)
	return total, err
}

func (s share) lacking(all []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(all), func(pod *corev1.Pod) bool {
		_, err := s.request(pod)
		return err == nil
	})
}

// LacksRequests reports whether some pod keeps the HPA from computing a utilization.
func (f *Facts) LacksRequests() bool {
	return slices.ContainsFunc(f.shares(), func(s share) bool { return len(s.lacking(f.Pods)) > 0 })
}

func (j *judge) requests() bool {
	j.begin("requests")
	var needed []string
	for _, s := range j.shares() {
		if needed = append(needed, string(s.resource)); len(s.lacking(j.Pods)) > 0 {
			j.find(Broken, j.missingRequest(s))
		} else {
			j.pendingResize(s)
		}
	}
	switch {
	case j.link().Status != OK:
	case len(needed) == 0:
		j.fact("no metric needs any")
	case len(j.Pods) == 0:
		j.fact("there is no pod")
	default:
		j.fact("every pod requests %s", strings.Join(slices.Compact(needed), " and "))
	}
	return j.link().Status != Broken
}

// missingRequest goes by where the pod's container comes from, since only a template that lacks the request needs one.
func (j *judge) missingRequest(s share) Finding {
	lacking := s.lacking(j.Pods)
	pod := lacking[max(slices.IndexFunc(lacking, pods.Live), 0)]
	_, container, err := pods.RequestForHPA(pod, s.container, s.resource)
	finding := Finding{Code: "MissingRequests", Cause: fmt.Sprintf("%v, and utilization is a share of the requests of all selected pods", err)}
	template := j.template()
	var inTemplate int64
	if template != nil {
		inTemplate, err = s.request(template)
	}
	switch isOwn := slices.Contains(j.own, pod); {
	case !pods.Live(pod):
		return j.endedRemedy(finding, lacking)
	case ownerName(pod) == "":
		finding.Remedy = "that pod belongs to no controller; give it a request, or labels outside the selector"
		finding.Commands = []string{j.kubectl("get", "pod/"+pod.Name, "--show-labels")}
	case !isOwn:
		finding.Remedy = fmt.Sprintf("that pod belongs to %s, and not to this workload; keep it out of the selector", ownerName(pod))
		finding.Commands = []string{j.kubectl("get", "pod/"+pod.Name, "--show-labels")}
	case template != nil && s.container == "" && len(j.injected(s, template)) > 0:
		return j.injectedRemedy(finding, s, template)
	case inTemplate > 0 && err == nil:
		finding.Cause += fmt.Sprintf("; the template already requests %s, so that pod is older than it", s.quantity(inTemplate))
		finding.Remedy = "leave the request as it is. The finding ends when that pod is replaced" + j.whyNotReplaced() + "; to scale before then, "
		return j.byValueRemedy(finding, s, inTemplate)
	case container == "":
		finding.Remedy, finding.Commands = "name a container that the pods have", []string{j.editHPA()}
	case template != nil && containerOf(template, container) == nil:
		finding.Remedy, finding.Commands = injectorAdvice(container, s.resource)+", or name a container of the template in the metric", []string{j.editHPA()}
	default:
		return j.templateRemedy(finding, s, cmp.Or(template, pod))
	}
	return finding
}

// endedRemedy is for pods that serve no more, and that the HPA wants a request of all the same.
func (j *judge) endedRemedy(finding Finding, ended []*corev1.Pod) Finding {
	finding.Cause += ", also of those that have ended"
	var names []string
	for _, pod := range ended {
		if pod.DeletionTimestamp == nil {
			names = append(names, "pod/"+pod.Name)
		}
	}
	if finding.Remedy, finding.Commands = "delete the pods that have ended", []string{j.kubectl(append([]string{"delete"}, names...)...)}; len(names) == 0 {
		finding.Remedy, finding.Commands = "that pod is terminating; if it stays, see what it waits for", []string{j.kubectl("describe", "pod/"+ended[0].Name)}
	}
	return finding
}

// templateRemedy adds the requests that a template lacks.
func (j *judge) templateRemedy(finding Finding, s share, template *corev1.Pod) Finding {
	var amounts []string
	for _, c := range s.unrequested(template) {
		amounts = append(amounts, j.advised(s, c))
	}
	request := "request " + strings.Join(amounts, ", and ")
	switch {
	case j.canSetRequests(template):
		finding.Remedy = request + "; this rolls out new pods"
		if why := j.whyNotReplaced(); why != "" {
			finding.Remedy = request + "; pods get it as they are replaced" + why
		}
		finding.Commands = []string{strings.Join(j.setRequests(s, s.unrequested(template)), " && ")}
	case j.field("spec", "strategy", "type") == "Recreate":
		finding.Remedy = "give the metric an AverageValue target; to add the request would stop all pods at once, since the strategy is Recreate"
		finding.Commands = []string{j.editHPA()}
	case len(j.Controllers) > 0:
		top := j.Controllers[len(j.Controllers)-1]
		finding.Remedy = fmt.Sprintf("have %s, which writes the pod template, %s; or give the metric an AverageValue target", top, request)
		finding.Commands = []string{j.kubectl("edit", top.kubectlName())}
	default:
		finding.Remedy = request + ", or give the metric an AverageValue target"
		finding.Commands = []string{j.kubectl("edit", j.workloadName())}
	}
	return finding
}

// canSetRequests is false where kubectl cannot, an owner would undo it, all pods would stop, or it might not fit within a pod-level request.
func (j *judge) canSetRequests(template *corev1.Pod) bool {
	return j.Workload != nil && j.Workload.GroupVersionKind().Group == "apps" && len(j.Controllers) == 0 &&
		j.field("spec", "strategy", "type") != "Recreate" && template.Spec.Resources == nil
}

func (j *judge) setRequests(s share, containers []string) (commands []string) {
	for _, c := range containers {
		commands = append(commands, j.kubectl("set", "resources", nameOf(j.Workload), "-c", c, fmt.Sprintf("--requests=%s=%s", s.resource, j.sized(s, c).amount)))
	}
	return commands
}

// unrequested names the containers that the metric needs a request of, and that have none.
func (s share) unrequested(pod *corev1.Pod) (names []string) {
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if _, lacking, _ := pods.RequestForHPA(pod, c.Name, s.resource); lacking != "" && cmp.Or(s.container, c.Name) == c.Name {
			names = append(names, c.Name)
		}
	}
	return names
}

func containerOf(pod *corev1.Pod, name string) *corev1.Container {
	all := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	if i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &all[i]
	}
	return nil
}

// field returns one of the workload's, or nil.
func (j *judge) field(path ...string) any {
	if j.Workload == nil {
		return nil
	}
	value, _, _ := unstructured.NestedFieldNoCopy(j.Workload.Object, path...)
	return value
}

// template returns the pod that the workload would create now, before admission, or nil if it has no template.
func (j *judge) template() *corev1.Pod {
	content, _ := j.field("spec", "template").(map[string]any)
	pod := &corev1.Pod{}
	if j.component() != "" || runtime.DefaultUnstructuredConverter.FromUnstructured(content, pod) != nil || len(pod.Spec.Containers) == 0 {
		return nil
	}
	// A pod's request defaults to its limit, and a template's does not.
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			requests := corev1.ResourceList{}
			maps.Copy(requests, containers[i].Resources.Limits)
			maps.Copy(requests, containers[i].Resources.Requests)
			containers[i].Resources.Requests = requests
		}
	}
	return pod
}

// whyNotReplaced ends a sentence about old pods. It is empty if the workload replaces them by itself.
func (j *judge) whyNotReplaced() string {
	partition, _ := j.field("spec", "updateStrategy", "rollingUpdate", "partition").(int64)
	switch {
	case j.field("spec", "paused") == true:
		return ", which waits for the paused rollout"
	case partition > 0:
		return ", which the partition prevents for some"
	case j.field("spec", "updateStrategy", "type") == "OnDelete", j.field("kind") == "ReplicaSet", j.field("kind") == "ReplicationController":
		return ", which happens only when somebody deletes them"
	}
	return ""
}

// byValueRemedy ends a remedy with the target that means the same as the share of a request, and needs none. It changes no pod.
func (j *judge) byValueRemedy(finding Finding, s share, request int64) Finding {
	value := s.quantity(request * s.percent / 100)
	finding.Remedy += fmt.Sprintf("give the metric the AverageValue target %s, which is %d%% of %s", value, s.percent, s.quantity(request))
	metric := *j.HPA.Spec.Metrics[s.index].DeepCopy()
	if target := (autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: value}); metric.Resource != nil {
		metric.Resource.Target = target
	} else {
		metric.ContainerResource.Target = target
	}
	finding.Commands = []string{j.replaceMetric(s, metric)}
	return finding
}

// replaceMetric returns a command that fails, and does no harm, if the HPA's metrics have been reordered since.
func (j *judge) replaceMetric(s share, metric autoscalingv2.MetricSpec) string {
	if j.scaledObject() != "" {
		return j.editHPA()
	}
	path, source := fmt.Sprint("/spec/metrics/", s.index), "/resource/name"
	if s.container != "" {
		source = "/containerResource/name"
	}
	return j.kubectl("patch", j.hpaName(), "--type=json", "-p", encode([]map[string]any{
		{"op": "test", "path": path + source, "value": s.resource}, {"op": "replace", "path": path, "value": metric},
	}))
}

// quantity takes thousandths.
func (s share) quantity(milli int64) *resource.Quantity {
	if s.resource != corev1.ResourceMemory {
		return resource.NewMilliQuantity(max(milli, 1), resource.DecimalSI)
	}
	return resource.NewQuantity(max((milli/1000+mebibyte/2)/mebibyte, 1)*mebibyte, resource.BinarySI)
}
