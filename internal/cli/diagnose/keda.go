package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// ScaledObject is what matters here of KEDA's kind.
type ScaledObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ScaleTargetRef autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
		Triggers       []struct {
			Metadata          map[string]string `json:"metadata"`
			AuthenticationRef Authentication    `json:"authenticationRef"`
		} `json:"triggers"`
	} `json:"spec"`
	Status struct {
		HPAName string `json:"hpaName"`
	} `json:"status"`
	// ReadsEnv holds those of its triggers' authentications that have an env.
	ReadsEnv map[Authentication]bool `json:"-"`
}

// Authentication names a TriggerAuthentication or, by its kind, a ClusterTriggerAuthentication.
type Authentication struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// HPAName is the name of the HPA that KEDA has made for it, or would by default.
func (s *ScaledObject) HPAName() string { return cmp.Or(s.Status.HPAName, "keda-hpa-"+s.Name) }

// LacksTemplate reports whether its target is a ScaleTarget or a ScaleGroup.
func (s *ScaledObject) LacksTemplate() bool {
	ref := s.Spec.ScaleTargetRef
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group == scalebridgev1.GroupName
}

// JudgeScalers adds a first link to the reports of the HPAs whose KEDA scaler needs an environment that it cannot have.
// KEDA makes no HPA for a scaler that it cannot build, so it also adds the reports that are missing.
func JudgeScalers(reports []Report, scalers []*ScaledObject) []Report {
	for _, s := range scalers {
		settings := s.settingsFromEnv()
		if len(settings) == 0 || !s.LacksTemplate() {
			continue
		}
		ref := s.Spec.ScaleTargetRef
		link := Link{Name: "scaler", Status: Broken, Findings: []Finding{{
			Code: "ScalerEnvUnresolved",
			Cause: fmt.Sprintf("ScaledObject %s uses %s. KEDA reads the environment from its target's spec.template, which a %s lacks, so the scaler gets empty values, and cannot start the workload from 0",
				s.Name, someOf(settings), ref.Kind),
			Remedy:   "give those settings in a TriggerAuthentication with secretTargetRef, or as literal values in the trigger's metadata",
			Commands: []string{kubectlIn(s.Namespace, "edit", kubectlName(autoscalers.ScaledObject, s.Name))},
		}}}
		i := slices.IndexFunc(reports, func(r Report) bool { return r.Namespace == s.Namespace && r.Name == s.HPAName() })
		if i < 0 {
			link.Facts = []string{"KEDA has not made this HPA"}
			i, reports = len(reports), append(reports, Report{Namespace: s.Namespace, Name: s.HPAName(), Target: ref.Kind + "/" + ref.Name})
		}
		reports[i].Status, reports[i].Links = Broken, slices.Insert(reports[i].Links, 0, link)
	}
	return reports
}

func (s *ScaledObject) settingsFromEnv() (settings []string) {
	for _, trigger := range s.Spec.Triggers {
		for _, key := range slices.Sorted(maps.Keys(trigger.Metadata)) {
			// A literal value beside it is used first.
			if literal, fromEnv := strings.CutSuffix(key, "FromEnv"); fromEnv && trigger.Metadata[key] != "" && trigger.Metadata[literal] == "" {
				settings = append(settings, key)
			}
		}
		if ref := trigger.AuthenticationRef; s.ReadsEnv[ref] {
			settings = append(settings, fmt.Sprintf("the env of %s %s", cmp.Or(ref.Kind, "TriggerAuthentication"), ref.Name))
		}
	}
	slices.Sort(settings)
	return slices.Compact(settings)
}
