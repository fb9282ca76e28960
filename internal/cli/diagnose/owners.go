package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// operated reports whether a controller owns the workload, and so decides its count. One that made the
// HPA as well leaves the count to it. Knative does so through a PodAutoscaler, and others through KEDA.
func (j *judge) operated() bool {
	if j.Workload == nil || metav1.GetControllerOf(j.Workload) == nil {
		return false
	}
	switch own := metav1.GetControllerOf(j.HPA); {
	case own == nil:
	case own.UID == metav1.GetControllerOf(j.Workload).UID, own.Kind == "PodAutoscaler":
		return false
	}
	return !slices.ContainsFunc(j.HPAControllers, func(r Relative) bool { return among(j.Controllers, r.Ref.UID) })
}

// operator advises to scale the topmost owner, since each one below it is reset in turn. To keep the count
// against an operator would only start a fight with it.
func (j *judge) operator() {
	top := Relative{Ref: *metav1.GetControllerOf(j.Workload)}
	finding := Finding{Code: "OwnedByOperator", Cause: fmt.Sprintf("%s %s is owned by %s", j.Workload.GetKind(), j.Workload.GetName(), top)}
	if len(j.Controllers) > 0 {
		top = j.Controllers[len(j.Controllers)-1]
	}
	if len(j.Controllers) > 1 {
		finding.Cause += " and in the end by " + top.String()
	}
	finding.Cause += ", whose controller is likely to put the count back"
	if _, evidence := j.findReset(); evidence != "" {
		finding.Cause += "; " + evidence
	}
	switch count, why := j.countIn(top), profiles.WhyNone(top.groupKind().Group, top.Ref.Kind); {
	case count != nil:
		finding = j.ownerRemedy(finding, top, count)
	case top.Object == nil:
		finding.Remedy = fmt.Sprintf("the count has to be set in %s, which is not in this namespace or could not be read; see if it can leave the count to an autoscaler", top)
		finding.Commands = []string{j.kubectl("get", j.workloadName(), "-o", "yaml")}
	case why != "" || j.onlyReports(top.groupKind()) || !holdsNumber(top.Object.Object["spec"]):
		finding.Remedy = fmt.Sprintf("no HPA can set this count in %s: use its own autoscaling in place of this HPA, or have it leave the count alone", top)
		if why != "" {
			finding.Remedy += ". " + noProfile(top.Ref.Kind, why)
		}
		finding.Commands = []string{j.kubectl("get", top.kubectlName(), "-o", "yaml")}
	default:
		finding.Remedy = fmt.Sprintf("the count has to be set in %s, where neither a Scale nor a profile finds it; draft a profile, check it, apply it, and run explain again", top)
		finding.Commands = []string{j.kubectl("scalebridge", "profile", top.kubectlName())}
	}
	j.find(Warning, finding)
}

// ownersCount is the place in an owner that holds the count of the HPA's pods.
type ownersCount struct {
	// spec has no more than a reference if the owner's own Scale will do.
	spec scalebridgev1.ScaleTargetSpec
	// behind is set if the owner has fewer replicas than the HPA has set, and would take the others away.
	behind bool
}

// countIn returns nil unless the count can be written, and selects the HPA's pods.
func (j *judge) countIn(owner Relative) *ownersCount {
	if owner.Object == nil {
		return nil
	}
	spec := scalebridgev1.ScaleTargetSpec{TargetRef: scalebridgev1.TargetReference{APIVersion: owner.Ref.APIVersion, Kind: owner.Ref.Kind, Name: owner.Ref.Name}}
	wanted := j.Scale.Spec.Replicas
	if scale := owner.Scale; scale != nil {
		if selector, err := labels.Parse(scale.Status.Selector); err == nil && j.selects(selector) {
			return &ownersCount{spec, scale.Spec.Replicas < wanted}
		}
	}
	for _, profile := range j.profilesOf(owner.groupKind()) {
		components := []string{""}
		if base, errs := mapping.Compile(mapping.OfProfile(&profile.Spec, ""), nil); len(errs) == 0 && base.UsesComponent() {
			components = base.Components(owner.Object)
		}
		for _, component := range components {
			compiled, errs := mapping.Compile(mapping.OfProfile(&profile.Spec, component), nil)
			if len(errs) > 0 || compiled.ReadOnly() || compiled.UsesOwnScale() && owner.Scale == nil {
				continue
			}
			if reading, err := compiled.Read(owner.Object, owner.Scale, component); err == nil && j.selects(reading.Selector) {
				spec.Profile, spec.Component = profile.Name, component
				return &ownersCount{spec, reading.Replicas < wanted && reading.PodsPerReplica == 1}
			}
		}
	}
	if scale := owner.Scale; scale != nil && scale.Status.Selector == "" && j.Scale.Status.Selector != "" && len(j.profilesOf(owner.groupKind())) == 0 {
		spec.Mapping = &scalebridgev1.Mapping{Selector: strconv.Quote(j.Scale.Status.Selector)}
		return &ownersCount{spec, scale.Spec.Replicas < wanted}
	}
	return nil
}

func (j *judge) profilesOf(kind schema.GroupKind) []scalebridgev1.ScaleProfile {
	return slices.DeleteFunc(slices.Clone(j.Cluster.Profiles), func(p scalebridgev1.ScaleProfile) bool { return p.Spec.Group != kind.Group || p.Spec.Kind != kind.Kind })
}

// onlyReports is true of a kind that has profiles, all of them read-only.
func (j *judge) onlyReports(kind schema.GroupKind) bool {
	all := j.profilesOf(kind)
	return len(all) > 0 && !slices.ContainsFunc(all, func(p scalebridgev1.ScaleProfile) bool { return p.Spec.Mapping.ReplicasExpression == "" })
}

// selects reports whether a selector matches the HPA's pods or, while there are none, the labels that they must have.
func (j *judge) selects(selector labels.Selector) bool {
	if selector.Empty() {
		return false
	}
	for _, pod := range j.Pods {
		if !selector.Matches(labels.Set(pod.Labels)) {
			return false
		}
	}
	required, err := labels.ConvertSelectorToLabelsMap(j.Scale.Status.Selector)
	return len(j.Pods) > 0 || err == nil && selector.Matches(required)
}

func holdsNumber(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsNumber)
	case []any:
		return slices.ContainsFunc(value, holdsNumber)
	}
	_, isNumber := value.(int64)
	return isNumber
}

// ownerRemedy is one line, so that the HPA is repointed only if all before it has worked.
func (j *judge) ownerRemedy(finding Finding, owner Relative, count *ownersCount) Finding {
	var steps []string
	to, spec := owner, count.spec
	finding.Remedy = "scale " + owner.String() + " instead"
	if old := j.scaleTarget(); old != nil || spec.Profile != "" || spec.Mapping != nil {
		if old != nil {
			spec.MinReplicas, spec.MaxReplicas, spec.RolloutGuard = old.Spec.MinReplicas, old.Spec.MaxReplicas, old.Spec.RolloutGuard
			// An Allow may be the mere default of the old target, and would overrule the owner's profile.
			if old.Spec.ScaleDown == scalebridgev1.ScaleDownDeny {
				spec.ScaleDown = old.Spec.ScaleDown
			}
		}
		name := j.HPA.Name + "-" + strings.ToLower(owner.Ref.Kind)
		to = Relative{Ref: metav1.OwnerReference{APIVersion: scalebridgev1.SchemeGroupVersion.String(), Kind: "ScaleTarget", Name: name}}
		finding.Remedy += ", through a ScaleTarget"
		if spec.Component != "" {
			finding.Remedy += " for its component " + spec.Component
		}
		if j.OwnerUngranted {
			finding.Remedy = "grant the server that kind, and " + finding.Remedy
			finding.Commands = []string{grant(owner.Kind.Resource.GroupResource(), spec.Profile != "")}
		}
		finding.Remedy = j.needsAPI(finding.Remedy)
		steps = []string{
			piped(map[string]any{"apiVersion": to.Ref.APIVersion, "kind": to.Ref.Kind, "metadata": map[string]string{"name": name}, "spec": spec}, j.kubectl("apply", "-f", "-")),
			j.kubectl("wait", to.kubectlName(), "--for=condition=Ready", "--timeout=2m"),
		}
	}
	if count.behind {
		steps = append(steps, j.kubectl("scale", to.kubectlName(), fmt.Sprintf("--replicas=%d", j.Scale.Spec.Replicas)))
	}
	if old := cmp.Or(j.scaleTarget(), j.Bypassed); old != nil && old.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert {
		steps = append(steps, j.setExternalChanges(old.Name, scalebridgev1.ExternalChangesAccept))
	}
	steps = append(steps, j.patchReference(map[string]string{"apiVersion": to.Ref.APIVersion, "kind": to.Ref.Kind, "name": to.Ref.Name}))
	finding.Remedy += ", here and in your manifests"
	finding.Commands = append(finding.Commands, strings.Join(steps, " && "))
	return finding
}

// grant returns the command that gives the server what the chart's value targets would.
func grant(resource schema.GroupResource, patch bool) string {
	rule := func(name string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{name}, Verbs: verbs}
	}
	rules := []rbacv1.PolicyRule{rule(resource.Resource, "get", "list", "watch"), rule(resource.Resource+"/scale", "get", "update")}
	if patch {
		rules[0].Verbs = append(rules[0].Verbs, "patch")
	}
	return piped(rbacv1.ClusterRole{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"},
		ObjectMeta: metav1.ObjectMeta{Name: "scalebridge:" + resource.String(), Labels: map[string]string{"scalebridge.dev/aggregate-to-targets": "true"}},
		Rules:      rules,
	}, "kubectl apply -f -")
}
