package diagnose

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/kube/optin"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// unknownValues finds a label or an exemption that the server ignores. The fix is the value that was most likely meant.
func (j *judge) unknownValues() {
	find := func(cause, remedy, fix string) {
		j.find(Warning, Finding{Code: "UnknownValue", Cause: cause, Remedy: remedy, Commands: []string{fix}})
	}
	objects := map[string]metav1.Object{j.hpaName(): j.HPA}
	if j.Target != nil {
		objects[nameOf(j.Target)] = j.Target
	}
	if j.Workload != nil {
		objects[nameOf(j.Workload)] = j.Workload
	}
	for _, label := range optin.All {
		if j.Namespace != nil && label.MistakeOn(j.Namespace) != "" {
			change, remedy := label.Key+"-", "remove the label"
			if value := strings.ToLower(j.Namespace.Labels[label.Key]); !meansOff(value) {
				meant := label.Values[max(0, slices.IndexFunc(label.Values, func(known string) bool { return value != "" && strings.HasPrefix(value, known[:4]) }))]
				change, remedy = label.Key+"="+meant, "set it to "+meant
			}
			find(label.MistakeOn(j.Namespace), remedy, command("kubectl", "label", "namespace", j.Namespace.Name, change, "--overwrite"))
		}
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			mistake := label.MistakeIn(objects[name])
			if mistake == "" {
				continue
			}
			change, remedy := label.Key+"-", "remove the annotation, in its manifest too"
			if meansOff(strings.ToLower(objects[name].GetAnnotations()[label.Key])) {
				change, remedy = label.Key+"="+scalebridgev1.LabelDisabled, "set it to disabled, in its manifest too"
			}
			find("on "+name+", "+mistake, remedy, j.kubectl("annotate", name, change, "--overwrite"))
		}
	}
}

func meansOff(value string) bool {
	return strings.HasPrefix(value, "disab") || slices.Contains([]string{"false", "off", "no", "none", "0"}, value)
}
