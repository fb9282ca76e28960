package diagnose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

var shellSafe = regexp.MustCompile(`^[\w./=,:@-]+$`)

// command quotes its words, since people paste it into a shell and some of them come from the cluster.
func command(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range quoted {
		if !shellSafe.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// kubectlIn puts the namespace last, as a plugin needs it.
func kubectlIn(namespace string, words ...string) string {
	return command(slices.Concat([]string{"kubectl"}, words, []string{"-n", namespace})...)
}

// kubectl returns a command in the HPA's namespace.
func (j *judge) kubectl(words ...string) string { return kubectlIn(j.HPA.Namespace, words...) }

func encode(value any) string {
	encoded, _ := json.Marshal(value) // Strings, numbers and API types always encode.
	return string(encoded)
}

// piped gives a command an object as its input. Some shells' echo would act on the backslashes in it.
func piped(object any, to string) string { return "printf %s " + command(encode(object)) + " | " + to }

func helmInstall(namespace, values string) string {
	return command("helm", "install", "scalebridge", "CHART", "-n", namespace, "--create-namespace", "--set", values)
}

func helmUpgrade(namespace, flag, value string) string {
	return command("helm", "upgrade", "scalebridge", "CHART", "-n", namespace, "--reset-then-reuse-values", flag, value)
}

func (j *judge) hpaName() string { return "hpa/" + j.HPA.Name }

// scaledObject names the ScaledObject from which KEDA writes the HPA anew, or returns "".
func (j *judge) scaledObject() string {
	if owner := metav1.GetControllerOf(j.HPA); owner != nil && owner.Kind == autoscalers.ScaledObject.Kind {
		return kubectlName(autoscalers.ScaledObject, owner.Name)
	}
	return ""
}

func (j *judge) editHPA() string { return j.kubectl("edit", cmp.Or(j.scaledObject(), j.hpaName())) }

// patchHPA returns the command that merges a reference or bounds into the HPA's spec, or into its source.
func (j *judge) patchHPA(spec map[string]any) string {
	if j.scaledObject() == "" {
		return j.kubectl("patch", j.hpaName(), "-p", encode(map[string]any{"spec": spec}))
	}
	renamed := map[string]any{}
	for field, value := range spec {
		renamed[strings.Replace(field, "Replicas", "ReplicaCount", 1)] = value
	}
	return j.kubectl("patch", j.scaledObject(), "--type=merge", "-p", encode(map[string]any{"spec": renamed}))
}

func (j *judge) patchReference(fields map[string]string) string {
	return j.patchHPA(map[string]any{"scaleTargetRef": fields})
}

// needsAPI begins a remedy with what it takes to have ScaleTargets.
func (j *judge) needsAPI(remedy string) string {
	switch _, installed := j.Cluster.APIs[scalebridgev1.GroupName]; {
	case installed:
		return remedy
	case j.Cluster.Webhooks.ServiceNamespace != "":
		return "set the chart's value api.enabled to true, and " + remedy
	default:
		return "install Scalebridge, and " + remedy
	}
}

// adoptRemedy completes a finding that a ScaleTarget mends.
func (j *judge) adoptRemedy(finding Finding, flags ...string) Finding {
	adopt := j.kubectl(append([]string{"scalebridge", "adopt", j.hpaName()}, flags...)...)
	if j.scaledObject() != "" {
		adopt += " && " + j.patchReference(map[string]string{"apiVersion": scalebridgev1.SchemeGroupVersion.String(), "kind": "ScaleTarget", "name": j.HPA.Name})
	}
	finding.Remedy, finding.Commands = j.needsAPI(finding.Remedy), append(finding.Commands, adopt)
	return finding
}

// kubectlName reads like "deployment/web" or "rollout.argoproj.io/web".
func kubectlName(kind schema.GroupKind, name string) string {
	if kind.Group == "apps" {
		kind.Group = ""
	}
	return strings.ToLower(kind.String()) + "/" + name
}

func nameOf(object *unstructured.Unstructured) string {
	return kubectlName(object.GroupVersionKind().GroupKind(), object.GetName())
}

// Plural reads like "1 pod" or "3 pods".
func Plural[T int | int32](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// someOf lists a few names, and counts the rest.
func someOf(names []string) string {
	const shown = 4
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
