package diagnose

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-openapi/jsonpointer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// rivalTime is how long a write counts as a sign that another autoscaler is at work.
const rivalTime = time.Hour

var (
	// Operators name the switch of their own autoscaler, and its section, much alike.
	autoscalerSwitch  = regexp.MustCompile(`(?i)^(enable\w*autoscal\w*|autoscal(e|er|ing)(enabled)?)$`)
	autoscalerSection = regexp.MustCompile(`(?i)^(autoscal(e|er|ing)|hpa)$`)

	scalerWriter = regexp.MustCompile(`(?i)autoscal|scaler`)
	// commandLine matches the tools that people type into.
	commandLine = regexp.MustCompile(`^(kubectl|oc$|k9s$)`)
)

// isHarmless is true of people, and of those who write for an HPA.
func isHarmless(writer string) bool {
	return commandLine.MatchString(writer) || traces.MeansTheCount(writer, traces.DefaultSetters) || traces.IsAutoscaler(writer) || strings.Contains(writer, "horizontal-pod-autoscaler")
}

// otherAutoscaler finds an autoscaler beside the HPA, by its switch in the workload's spec or by its writes.
func (j *judge) otherAutoscaler() {
	// An operator's autoscaler may be this very HPA.
	if operated := metav1.GetControllerOf(j.HPA) != nil && j.scaledObject() == ""; operated || j.Workload == nil {
		return
	}
	finding := Finding{Code: "OtherAutoscaler"}
	if path, isSwitch := ownAutoscaler(j.Workload.Object["spec"], []string{"spec"}, j.component(), true); path != nil {
		operation := map[string]any{"op": "remove", "path": pointerTo(path)}
		if isSwitch {
			operation["op"], operation["value"] = "replace", false
		}
		finding.Cause = fmt.Sprintf("%s %s has %s set, so its operator's own autoscaler also sets the count", j.Workload.GetKind(), j.Workload.GetName(), strings.Join(path, "."))
		finding.Remedy = "keep one of the two: delete the HPA, or switch the operator's off; if that runs in a pod, as Ray's does, it stops when the pod is replaced"
		finding.Commands = []string{j.kubectl("patch", nameOf(j.Workload), "--type=json", "-p", encode([]any{operation}))}
	} else if writer := j.rivalWriter(); writer != "" {
		finding.Cause = fmt.Sprintf("%s also sets the count, as an autoscaler does", writer)
		finding.Remedy = "keep one of the two: delete the HPA, or switch that one off"
		finding.Commands = []string{j.kubectl("get", nameOf(j.Workload), "-o", "yaml", "--show-managed-fields")}
	} else {
		return
	}
	j.find(Warning, finding)
}

// ownAutoscaler returns the path of what switches an autoscaler on, and whether that is a boolean. It
// looks at the top of a spec, and in the part that belongs to the component.
func ownAutoscaler(value any, path []string, component string, applies bool) (found []string, isSwitch bool) {
	fields, _ := value.(map[string]any)
	if list, isList := value.([]any); isList {
		fields = map[string]any{}
		for i, entry := range list {
			fields[strconv.Itoa(i)] = entry
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		here := append(slices.Clone(path), key)
		section, _ := fields[key].(map[string]any)
		switch {
		case applies && fields[key] == true && autoscalerSwitch.MatchString(key):
			return here, true
		case applies && autoscalerSection.MatchString(key):
			if section["enabled"] == true {
				return append(here, "enabled"), true
			}
			if section["enabled"] == nil && section["maxReplicas"] != nil {
				return here, false
			}
		case component != "" && key != "template":
			isComponent := key == component || section["name"] == component || section["groupName"] == component
			if found, isSwitch = ownAutoscaler(fields[key], here, component, isComponent); found != nil {
				return found, isSwitch
			}
		}
	}
	return nil, false
}

func pointerTo(path []string) (pointer string) {
	for _, key := range path {
		pointer += "/" + jsonpointer.Escape(key)
	}
	return pointer
}

// rivalWriter returns a program that has lately set the count, and either is called an autoscaler or has
// chosen several counts. One that keeps setting the same count resets it.
func (j *judge) rivalWriter() string {
	// What came before a person's last edit may have been cured by it.
	since := j.Evidence.Time.Add(-rivalTime)
	for _, entry := range j.Workload.GetManagedFields() {
		if byPerson := entry.Manager == "kubectl-patch" || entry.Manager == "kubectl-edit"; byPerson && entry.Time != nil && entry.Time.After(since) {
			since = entry.Time.Time
		}
	}
	suspect := func(writer string, when metav1.Time) bool {
		return when.After(since) && !when.Before(&j.HPA.CreationTimestamp) && !isHarmless(writer) && toolCalled(writer) == ""
	}
	changes := slices.DeleteFunc(j.recentHistory(), func(c scalebridge.ScaleChange) bool {
		return c.Reason != scalebridge.ScaleReasonExternal || !suspect(c.User, c.Time)
	})
	for _, change := range changes {
		varies := slices.ContainsFunc(changes, func(c scalebridge.ScaleChange) bool { return c.User == change.User && c.To != change.To })
		if scalerWriter.MatchString(change.User) || varies {
			return change.User
		}
	}
	for _, entry := range j.countManagers() {
		// A write through the scale subresource may leave no time.
		when := metav1.NewTime(j.Evidence.Time)
		if entry.Time != nil {
			when = *entry.Time
		}
		if scalerWriter.MatchString(entry.Manager) && suspect(entry.Manager, when) {
			return entry.Manager
		}
	}
	return ""
}
