package migrate

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// Hooks is the value of --hooks. The zero value makes plain Jobs.
type Hooks string

// HookStyles are the values that Hooks takes.
var HookStyles = []string{"job", "helm", "argocd", "none"}

func (h *Hooks) String() string { return string(*h) }

// Type implements pflag.Value.
func (h *Hooks) Type() string { return "style" }

// Set implements pflag.Value.
func (h *Hooks) Set(value string) error {
	if *h = Hooks(value); !slices.Contains(HookStyles, value) {
		return errors.New("it must be job, helm, argocd or none")
	}
	return nil
}

// defaultHookDeadline is a config's default for strategy.activeDeadlineSeconds.
const defaultHookDeadline = 21600

var hookRemedies = map[string]string{
	"pre":  "run it as an init container, or as a Job before the rollout",
	"mid":  "run it as an init container",
	"post": "run it as a Job after the rollout",
}

// convertHooks puts Jobs beside a Deployment, for the hooks of the strategy that its config had.
func (m *migration) convertHooks(config manifest.Object, strategy manifest.Node) {
	const lost = "the %[2]s hook (spec.strategy.%[1]s.%[2]s.%[3]s) has no equivalent: %[4]s"
	params := paramsOf(strategy)
	for _, stage := range []string{"pre", "mid", "post"} {
		hook := strategy.Get(params, stage)
		exec, tags := hook.Get("execNewPod"), hook.Get("tagImages")
		if !tags.IsEmpty() {
			m.note(config, hook, lost, params, stage, "tagImages", "tag the image in your pipeline")
		}
		switch container := hookContainer(config, exec); {
		case hook.IsEmpty(), !exec.Exists() && !tags.IsEmpty():
		case stage == "mid", m.Hooks == "none", !exec.Exists():
			m.note(config, hook, lost, params, stage, "execNewPod", hookRemedies[stage])
		case !container.Exists():
			m.note(config, hook, "the %s hook is dropped, because its containerName %q names no container of the template", stage, exec.Get("containerName").Text())
		default:
			m.addJob(config, strategy, hook, container, stage)
		}
	}
}

func hookContainer(config manifest.Object, exec manifest.Node) manifest.Node {
	name, containers := exec.Get("containerName").Text(), config.Get("spec", "template", "spec", "containers").Items()
	for _, container := range containers {
		if container.Get("name").Text() == name || name == "" && len(containers) == 1 {
			return container
		}
	}
	return manifest.Node{}
}

func (m *migration) addJob(config manifest.Object, strategy, hook, container manifest.Node, stage string) {
	job, name, suffix := config.Add(), cmp.Or(config.Name(), config.Get("metadata", "generateName").Text()), "-hook-"+stage
	// A Job's name is a label of its pods.
	if room := validation.LabelValueMaxLength - len(suffix); len(name) > room && !config.InTemplate {
		name = strings.TrimRight(name[:room], "-.")
	}
	job.SetText("apiVersion", "batch/v1")
	job.SetText("kind", "Job")
	metadata := job.Map("metadata")
	metadata.SetText("name", name+suffix)
	metadata.CopyFields(config.Get("metadata"), "namespace", "labels")

	when := map[string]string{"pre": "before", "post": "after"}[stage]
	runs := "which runs when it is created: delete it and apply it " + when + " each rollout, or pass --hooks helm or argocd"
	switch m.Hooks {
	case "helm":
		metadata.Map("annotations").SetText("helm.sh/hook", stage+"-install,"+stage+"-upgrade")
		metadata.Map("annotations").SetText("helm.sh/hook-delete-policy", "before-hook-creation")
		runs = "which Helm runs " + when + " it applies any of the chart, at each install and upgrade"
		if stage == "post" {
			runs = "which Helm runs at each install and upgrade: with --wait, once the pods are ready"
		}
	case "argocd":
		metadata.Map("annotations").SetText("argocd.argoproj.io/hook", map[string]string{"pre": "PreSync", "post": "PostSync"}[stage])
		metadata.Map("annotations").SetText("argocd.argoproj.io/hook-delete-policy", "BeforeHookCreation")
		runs = "which Argo CD runs " + when + " the rest of each sync"
	}
	m.note(config, hook, "the %s hook is now Job %s, %s", stage, name+suffix, runs)

	spec, restart, retries := job.Map("spec"), "Never", 0
	switch policy := hook.Get("failurePolicy"); appsv1.LifecycleHookFailurePolicy(policy.Text()) {
	case appsv1.LifecycleHookFailurePolicyRetry:
		restart, retries = "OnFailure", math.MaxInt32
	case appsv1.LifecycleHookFailurePolicyIgnore:
		m.note(config, policy, "the %s hook's failurePolicy Ignore has no equivalent: a Job that fails stops a Helm release or an Argo CD sync", stage)
	}
	spec.SetInt("backoffLimit", retries)
	spec.SetInt("activeDeadlineSeconds", defaultHookDeadline)
	spec.CopyFields(strategy, "activeDeadlineSeconds")
	writeHookPod(spec.Map("template"), config, strategy, hook.Get("execNewPod"), container)
	// Network policies let a hook in by these. A Job has no revision, so the config stands for it.
	podLabels := spec.Get("template", "metadata", "labels")
	podLabels.SetText(appsv1.HookForLabel, strings.TrimRight(name, "-."))
	podLabels.SetText(appsv1.HookTypeLabel, "hook-"+stage)
	spec.Get("template", "spec").SetText("restartPolicy", restart)
	if config.Get("metadata", "annotations", triggersAnnotation).Exists() {
		m.note(config, hook, "Job %s follows no image stream, so set its image with the Deployment's; it is %q", name+suffix, container.Get("image").Text())
	}
}

// writeHookPod is revisions.NewHookPod for a tree, in which any value may be a Template's parameter.
func writeHookPod(template manifest.Node, config manifest.Object, strategy, exec, base manifest.Node) {
	// It has none of the template's labels, so no Service sends it traffic.
	template.Map("metadata").CopyFields(strategy, "labels", "annotations")
	template.Get("metadata").Map("labels").Delete(appsv1.ConfigPodLabel, appsv1.RevisionPodLabel)
	template.Set("spec", config.Get("spec", "template", "spec"))
	pod := template.Get("spec")
	pod.Delete("containers", "initContainers", "readinessGates", "topologySpreadConstraints", "activeDeadlineSeconds")
	pod.Get("affinity").Delete("podAntiAffinity")

	container := pod.List("containers").Append()
	container.SetText("name", revisions.HookContainer)
	container.CopyFields(base, "image", "imagePullPolicy")
	container.CopyFields(exec, "command")
	container.CopyFields(base, "workingDir", "env", "envFrom", "resources", "securityContext", "volumeMounts", "volumeDevices")
	if own := strategy.Get("resources"); !own.Get("requests").IsEmpty() || !own.Get("limits").IsEmpty() {
		container.Set("resources", own)
	}
	env := container.List("env")
	for _, added := range exec.Get("env").Items() {
		variable(env, added.Get("name").Text()).CopyFields(added, "value", "valueFrom")
	}
	variable(env, "OPENSHIFT_DEPLOYMENT_NAME").SetText("value", config.Name())
	variable(env, "OPENSHIFT_DEPLOYMENT_NAMESPACE").Map("valueFrom").Map("fieldRef").SetText("fieldPath", "metadata.namespace")
	for _, entry := range env.Items() {
		entry.Get("valueFrom", "resourceFieldRef").SetText("containerName", revisions.HookContainer)
	}

	keepListed := func(holder manifest.Node, field string) {
		for _, entry := range holder.Get(field).Items() {
			if !slices.ContainsFunc(exec.Get("volumes").Items(), func(name manifest.Node) bool { return name.Text() == entry.Get("name").Text() }) {
				holder.Get(field).Remove(entry)
			}
		}
		if holder.Get(field).IsEmpty() {
			holder.Delete(field)
		}
	}
	keepListed(pod, "volumes")
	keepListed(container, "volumeMounts")
	keepListed(container, "volumeDevices")
}

// variable returns an entry with no value. One of that name keeps its place, because $(NAME) sees only those before it.
func variable(env manifest.Node, name string) manifest.Node {
	for _, entry := range env.Items() {
		if entry.Get("name").Text() == name {
			entry.Delete("value", "valueFrom")
			return entry
		}
	}
	entry := env.Append()
	entry.SetText("name", name)
	return entry
}
