package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/kube/optin"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Webhooks is the state of the webhooks through which the labels of a namespace work.
type Webhooks struct {
	// Labels are those that have a webhook.
	Labels []string
	// ServiceNamespace is where the server runs, if it has any webhook.
	ServiceNamespace string
	// Outage says why the server does not answer.
	Outage string
	// Retires is whether the install has its part for Knative, or nil if that is not known.
	Retires *bool
	// Err says why the rest is not known.
	Err error
}

// effect is what one of a namespace's labels does for one HPA.
type effect struct {
	label string
	// value is empty without the label.
	value string
	// exempt names the objects whose annotation overrides the label.
	exempt []string
	// missing and down are set if the label's webhook is known not to be installed, or not to answer.
	missing, down bool
	// unknown says what could not be seen, if that could change the answer.
	unknown error
}

func (e effect) asked() bool { return e.value != "" && len(e.exempt) == 0 }

// works is true unless the label is known not to.
func (e effect) works() bool {
	return e.asked() && e.value == scalebridgev1.LabelEnabled && !e.missing && !e.down
}

// String says why the label does not work, or that it does.
func (e effect) String() string {
	switch {
	case len(e.exempt) > 0:
		return e.exempt[0] + " is exempt"
	case e.value == "":
		return noLabel
	case e.missing:
		return "labelled, but not installed"
	case e.down:
		return "labelled, but not answering"
	case e.value == scalebridgev1.LabelObserve:
		return "only observed"
	default:
		return "label"
	}
}

func (j *judge) effectOf(opt optin.Label) effect {
	label, hooks := opt.Key, j.Cluster.Webhooks
	e := effect{label: label, value: opt.On(j.Namespace), missing: hooks.Err == nil && !slices.Contains(hooks.Labels, label)}
	e.down = !e.missing && hooks.Outage != ""
	if label == scalebridgev1.KeepCountLabel && j.Bridged != nil && j.ref.Kind != "ScaleTarget" {
		e.missing, e.down, hooks.Err = false, false, nil // The server keeps these counts as it serves them.
	}
	exempts := func(name string, object metav1.Object) {
		if opt.Exempts(object) && !slices.Contains(e.exempt, name) {
			e.exempt = append(e.exempt, name)
		}
	}
	exempts(j.hpaName(), j.HPA)
	if j.Target != nil {
		exempts(nameOf(j.Target), j.Target)
	}
	if j.Workload != nil {
		exempts(nameOf(j.Workload), j.Workload)
	}
	if e.works() || j.NamespaceErr != nil && len(e.exempt) == 0 && !e.missing && !e.down {
		e.unknown = cmp.Or(j.NamespaceErr, hooks.Err, j.TargetErr)
	}
	return e
}

// guardLabel has no effect on the server's own kinds, which are guarded as they are served.
func (j *judge) guardLabel() effect {
	if j.Bridged != nil {
		return effect{}
	}
	if j.group == scalebridgev1.GroupName || j.group == appsv1.GroupName {
		return effect{unknown: j.TargetErr}
	}
	e := j.effectOf(optin.Guard)
	if unlisted := j.lastNotice("UnlistedAutoscaler"); unlisted != nil && e.works() {
		e.unknown = errors.New(unlisted.Message)
	}
	return e
}

func (j *judge) keepCountLabel() effect {
	return j.effectOf(optin.KeepCount)
}

// LabelCommand returns the command that switches one of a namespace's labels on.
func LabelCommand(namespace, label string) string {
	return command("kubectl", "label", "namespace", namespace, label+"="+scalebridgev1.LabelEnabled, "--overwrite")
}

// home returns the server's namespace, or where it would be installed.
func (c *Cluster) home() (namespace string, installed bool) {
	api, hasAPI := c.APIs[scalebridgev1.GroupName]
	namespace = cmp.Or(c.Webhooks.ServiceNamespace, api.ServiceNamespace)
	return cmp.Or(namespace, "scalebridge-system"), hasAPI || namespace != ""
}

// labelRemedy completes a finding with all that it takes for a label to work.
func (j *judge) labelRemedy(finding Finding, e effect) Finding {
	step := func(remedy string, commands ...string) {
		if finding.Remedy != "" {
			remedy = ", and " + remedy
		}
		finding.Remedy, finding.Commands = finding.Remedy+remedy, append(finding.Commands, commands...)
	}
	switch home, installed := j.Cluster.home(); {
	case e.missing && installed:
		step("install Scalebridge's webhooks", helmUpgrade(home, "--set", "webhook.enabled=true"))
	case e.missing:
		step("install Scalebridge", helmInstall(home, "api.enabled=false"))
	case e.down:
		step("bring the Scalebridge server back", command("kubectl", "get", "pods", "-n", home))
	}
	if e.value != scalebridgev1.LabelEnabled && finding.Code != webhookNotInstalled && finding.Code != webhookUnavailable {
		step("label the namespace", LabelCommand(j.HPA.Namespace, e.label))
	}
	for _, name := range e.exempt {
		step("end the exemption of "+name, j.kubectl("annotate", name, e.label+"-"))
	}
	if e.unknown != nil {
		finding.Cause += fmt.Sprintf("; that is unless the label %s is at work, which could not be seen: %v", e.label, e.unknown)
	}
	return finding
}

const (
	webhookNotInstalled = "WebhookNotInstalled"
	webhookUnavailable  = "WebhookUnavailable"
)

// idleLabel finds a label that has nothing behind it. The host says nothing of that, since it ignores the webhooks' failures.
func (j *judge) idleLabel() {
	for _, e := range []effect{j.guardLabel(), j.keepCountLabel()} {
		if j.toldOfLabel || !e.asked() || !e.missing && !e.down {
			continue
		}
		finding := Finding{Code: webhookNotInstalled, Cause: "its webhook is not installed"}
		if e.down {
			finding = Finding{Code: webhookUnavailable, Cause: "the server does not answer: " + j.Cluster.Webhooks.Outage}
		}
		finding.Cause = fmt.Sprintf("the namespace's label %s does nothing, because %s", e.label, finding.Cause)
		j.find(Warning, j.labelRemedy(finding, e))
		j.toldOfLabel = true
	}
}
