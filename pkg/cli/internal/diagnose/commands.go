package diagnose

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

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

// kubectl returns a command in the HPA's namespace. The flag comes last, as a plugin needs it.
func (j *judge) kubectl(words ...string) string {
	return command(slices.Concat([]string{"kubectl"}, words, []string{"-n", j.HPA.Namespace})...)
}

func (j *judge) hpaName() string { return "hpa/" + j.HPA.Name }

// patchHPA returns the command that merges fields into the HPA's spec.
func (j *judge) patchHPA(spec map[string]any) string {
	patch, _ := json.Marshal(map[string]any{"spec": spec}) // Strings and numbers always encode.
	return j.kubectl("patch", j.hpaName(), "-p", string(patch))
}

func (j *judge) patchReference(fields map[string]string) string {
	return j.patchHPA(map[string]any{"scaleTargetRef": fields})
}

// adoptRemedy completes a finding that a ScaleTarget mends.
func (j *judge) adoptRemedy(finding Finding, flags ...string) Finding {
	if _, installed := j.Cluster.APIs[scalebridgev1.GroupName]; !installed && j.Cluster.Webhooks.ServiceNamespace != "" {
		finding.Remedy = "set the chart's value api.enabled to true, and " + finding.Remedy
	} else if !installed {
		finding.Remedy = "install Scalebridge, and " + finding.Remedy
	}
	finding.Commands = append(finding.Commands, j.kubectl(append([]string{"scalebridge", "adopt", j.hpaName()}, flags...)...))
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

func count[T int | int32](n T, noun string) string {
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
