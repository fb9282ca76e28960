package diagnose

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalein "scalebridge.dev/scalebridge/internal/scalein/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func (j *judge) scaleInLabel() effect {
	e := j.effectOf(optin.ScaleIn)
	if j.Bridged != nil && len(j.Cluster.Webhooks.Labels) == 0 {
		// The server's own kinds need no webhook, and nothing else shows whether the part is on.
		e.missing = false
	}
	return e
}

func (j *judge) scaleInProtection() (Protection, error) { return j.byLabel(j.scaleInLabel()) }

// scaleIn has a link only in a namespace with its label.
func (j *judge) scaleIn() {
	e := j.scaleInLabel()
	if !e.asked() {
		return
	}
	j.begin("scale-in")
	home, installed := j.Cluster.home()
	switch {
	case e.missing:
		fix := helmInstall(home, "api.enabled=false,scaleIn.enabled=true")
		if installed {
			fix = helmUpgrade(home, "--set", "scaleIn.enabled=true,webhook.enabled=true")
		}
		j.find(Warning, Finding{
			Code:     webhookNotInstalled,
			Cause:    fmt.Sprintf("the namespace's label %s does nothing, because safe scale-in is not installed", e.label),
			Remedy:   "install it with the chart's value scaleIn.enabled, which lets the server set the deletion cost of pods in such namespaces",
			Commands: []string{fix},
		})
	case !e.works():
		j.fact("a decrease takes whichever pods their controller chooses: %s", e)
	default:
		j.busyPods()
	}
}

func (j *judge) busyPods() {
	workload := scalein.Workload{Subject: subject.OfScale(j.Kind.Resource.GroupVersion().WithKind(j.Kind.Kind), j.Scale), Pods: j.Pods, Evidence: j.BusyEvidence}
	if j.Bridged != nil {
		workload.PodsPerReplica, workload.Rollout = j.Bridged.PodsPerReplica, j.Bridged.Rollout
	}
	if at := slices.IndexFunc(j.Pods, func(pod *corev1.Pod) bool { return len(scalein.DeclarationOf(pod).Mistakes) > 0 }); at >= 0 {
		j.fact("on pod %s, %s", j.Pods[at].Name, scalein.DeclarationOf(j.Pods[at]).Mistakes[0])
	}
	// An HPA that its policies keep silent wants at least one pod fewer.
	wanted := min(j.HPA.Status.DesiredReplicas, workload.Replicas-1)
	var since time.Time
	if told := j.lastNotice(scalein.EventWaiting); told != nil && j.Evidence.Time.Sub(told.LastTimestamp.Time) < 2*scalein.RepeatAfter {
		since = scalein.WaitingSince(told.Message)
	}
	if !since.IsZero() {
		workload.Waited = j.Evidence.Time.Sub(since)
	}
	awaited := workload.Plan(wanted).Awaited
	granted := autoscalers.Rescaled(j.HPA) && j.HPA.Status.DesiredReplicas >= workload.Replicas
	if !autoscalers.WantsFewer(j.HPA) || granted || len(awaited) == 0 {
		j.fact("no decrease is waiting for a busy pod")
		return
	}
	j.find(Warning, Finding{
		Code:   "DecreaseWaiting",
		Cause:  fmt.Sprintf("the HPA wants fewer than %s, and %s", Plural(workload.Replicas, "replica"), scalein.Waiting(awaited, j.BusyEvidence, since)),
		Remedy: "nothing, if they have work; otherwise see why they seem to, or shorten their annotation " + scalebridgev1.BusyTimeoutAnnotation,
		Commands: []string{j.kubectl("get", "pods", "-l", j.Scale.Status.Selector, "-o",
			`custom-columns=NAME:.metadata.name,BUSY:.metadata.annotations.scalebridge\.dev/busy,ABOVE:.metadata.annotations.scalebridge\.dev/busy-above`)},
	})
}
