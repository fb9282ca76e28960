package diagnose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/hparef"
	"scalebridge.dev/scalebridge/internal/knative/serving"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// AdoptedFromAnnotation holds the reference that an HPA had before adopt changed it.
const AdoptedFromAnnotation = "scalebridge.dev/adopted-from"

func (j *judge) reference() bool {
	j.begin("reference")
	configs := openshiftappsv1.SchemeGroupVersion
	_, openshift := j.Cluster.APIs[configs.Group]
	if _, own := j.Cluster.APIs[appsv1.GroupName]; own && !openshift {
		configs = appsv1.SchemeGroupVersion
	}
	mended, stale := hparef.Mend(j.ref.APIVersion, j.ref.Kind, configs.String())
	fields := map[string]string{"apiVersion": mended}
	if !stale && j.Kind == nil && j.Cluster.APIs[j.group].Outage == "" && len(j.Lookalikes) == 1 {
		meant := j.Lookalikes[0]
		stale, fields["apiVersion"] = true, meant.Resource.GroupVersion().String()
		if meant.Kind != j.ref.Kind {
			fields["kind"] = meant.Kind
		}
	}
	if !stale || j.Kind != nil {
		j.fact("%s %s in %s", j.ref.Kind, j.ref.Name, j.ref.APIVersion)
		return true
	}
	cause := fmt.Sprintf("the reference is stale: %s serves no %s", j.ref.APIVersion, j.ref.Kind)
	if j.group == "" {
		cause = fmt.Sprintf("the reference has no API group (apiVersion %q), and the core group has no %s", j.ref.APIVersion, j.ref.Kind)
	}
	return j.broken(Finding{
		Code: "StaleReference", Cause: cause,
		Remedy:   fmt.Sprintf("set scaleTargetRef.apiVersion to %s, here and in your manifest", fields["apiVersion"]),
		Commands: []string{j.patchReference(fields)},
	})
}

func (j *judge) discovery() bool {
	j.begin("discovery")
	switch api := j.Cluster.APIs[j.group]; {
	case api.Outage != "":
		return j.broken(j.outage(api))
	case j.Kind == nil:
		finding := Finding{
			Code: "KindNotServed", Cause: fmt.Sprintf("the cluster serves no kind %s in %s", j.ref.Kind, j.ref.APIVersion),
			Remedy: "install its CRD, or correct the reference to one of the served kinds", Commands: []string{"kubectl api-resources --namespaced"},
		}
		if j.ref.Kind == "DeploymentConfig" || j.group == scalebridgev1.GroupName {
			finding.Remedy = "install Scalebridge, which serves it, or point the HPA at another kind"
		}
		return j.broken(finding)
	case !j.Kind.Namespaced:
		return j.broken(Finding{
			Code: "ClusterScopedKind", Cause: j.ref.Kind + " is cluster-scoped, and an HPA can scale only what is in its own namespace",
			Remedy: "point the HPA at the workload that runs the pods", Commands: []string{j.editHPA()},
		})
	}
	j.fact("%s is served as %s", j.Kind.Resource.GroupResource(), j.Kind.Resource.Version)
	return true
}

func (j *judge) outage(api API) Finding {
	finding := Finding{
		Code: "APIServiceUnavailable", Cause: fmt.Sprintf("APIService %s is unavailable: %s", api.APIService, api.Outage),
		Remedy: "bring back the server behind it", Commands: []string{command("kubectl", "describe", "apiservice", api.APIService)},
	}
	if api.ServiceNamespace != "" {
		finding.Commands = append(finding.Commands, command("kubectl", "get", "pods", "-n", api.ServiceNamespace))
	}
	if j.ref.Kind == "ScaleTarget" && api == j.Cluster.APIs[scalebridgev1.GroupName] && j.hasWayBack() {
		finding.Remedy += ", or point the HPA back at its workload"
		finding.Commands = append(finding.Commands, j.kubectl("scalebridge", "release", j.hpaName()))
	}
	return finding
}

// hasWayBack reports whether release needs no server, and leaves the HPA with a Scale.
func (j *judge) hasWayBack() bool {
	var old autoscalingv2.CrossVersionObjectReference
	return json.Unmarshal([]byte(j.HPA.Annotations[AdoptedFromAnnotation]), &old) == nil && slices.ContainsFunc(j.Cluster.Kinds, func(kind Kind) bool {
		return kind.Kind == old.Kind && kind.Resource.Group == schema.FromAPIVersionAndKind(old.APIVersion, "").Group && kind.ScaleVersion != ""
	})
}

func (j *judge) scale() bool {
	j.begin("scale")
	// A mapping of the user's own gives such a kind a Scale that looks healthy.
	if j.Bridged != nil && j.Workload != nil {
		if kind := j.Workload.GroupVersionKind(); profiles.WhyNone(kind.Group, kind.Kind) != "" {
			j.fact("%s", noProfile(kind.Kind, profiles.WhyNone(kind.Group, kind.Kind)))
		}
	}
	switch {
	case apierrors.IsNotFound(j.TargetErr) || apierrors.IsNotFound(j.ScaleErr):
		return j.broken(j.missingTarget())
	case j.Kind.ScaleVersion == "":
		return j.broken(j.mappingRemedy(Finding{
			Code: "NoScaleSubresource", Cause: fmt.Sprintf("%s has no scale subresource, so an HPA can neither read nor write its count", j.ref.Kind),
		}, "--replicas-path", ".spec.FIELD", "--pod-selector", "KEY=VALUE"))
	case apierrors.IsServiceUnavailable(j.ScaleErr) || apierrors.IsInternalError(j.ScaleErr):
		return j.broken(Finding{
			Code: "ScaleUnavailable", Cause: fmt.Sprintf("the Scale of %s %s does not answer: %v", j.ref.Kind, j.ref.Name, j.ScaleErr),
			Remedy: "mend what that answer names", Commands: []string{j.kubectl("describe", j.targetName())},
		})
	case j.ScaleErr != nil:
		return j.unknown(j.ScaleErr)
	}
	j.report.Replicas = &j.Scale.Spec.Replicas
	j.fact("%s Scale: %d wanted, %d observed", j.Kind.ScaleVersion, j.Scale.Spec.Replicas, j.Scale.Status.Replicas)
	switch readOnly := j.Bridged != nil && j.Bridged.ReadOnly != ""; {
	case j.idle():
		j.fact("%s", j.keptAtZero())
		return false
	case j.Scale.Spec.Replicas == 0 && ptr.Deref(j.HPA.Spec.MinReplicas, 1) > 0 && !readOnly:
		return j.atZero("which switches its HPA off", ptr.Deref(j.HPA.Spec.MinReplicas, 1))
	case readOnly:
		j.find(Broken, Finding{
			Code: "ReadOnlyTarget", Cause: fmt.Sprintf("%s %s cannot be scaled: %s", j.ref.Kind, j.ref.Name, j.Bridged.ReadOnly),
			Remedy: "change that, or point the HPA at something that holds a count", Commands: []string{j.kubectl("edit", j.targetName())},
		})
	}
	j.groupTroubles()
	return true
}

// atZero advises a first count that the target's bounds allow, since a person's write outside them is refused.
func (j *judge) atZero(consequence string, first int32) bool {
	if j.Bridged != nil {
		first, _ = j.Bridged.Limits.Fit(0, first)
	}
	return j.broken(Finding{
		Code: "TargetAtZero", Cause: fmt.Sprintf("%s %s is at zero replicas, %s", j.ref.Kind, j.ref.Name, consequence),
		Remedy: "scale it up once, and the HPA takes over", Commands: []string{j.kubectl("scale", j.targetName(), fmt.Sprint("--replicas=", first))},
	})
}

// idle reports whether the target is at zero on purpose.
func (j *judge) idle() bool {
	return j.Scale != nil && j.Scale.Spec.Replicas == 0 && j.keptAtZero() != ""
}

// keptAtZero says who would have the target at zero, and take it there again.
func (j *judge) keptAtZero() string {
	primary := j.neighbour(j.HPA.Name + "-primary")
	switch {
	case j.scaledObject() != "":
		return "KEDA keeps it at zero until one of its triggers is active"
	case primary != nil && ptr.Deref(metav1.GetControllerOf(primary.HPA), metav1.OwnerReference{}).Kind == "Canary":
		return "Flagger keeps it at zero between canaries, and hpa/" + primary.HPA.Name + " scales what serves"
	case len(j.Controllers) > 0 && j.Controllers[0].Object != nil && serving.InReserve(j.Controllers[0].Object):
		return "no route leads to its Knative Revision, so it needs no pods"
	}
	return ""
}

func (j *judge) targetName() string {
	return kubectlName(j.Kind.Resource.GroupVersion().WithKind(j.Kind.Kind).GroupKind(), j.ref.Name)
}

func (j *judge) missingTarget() Finding {
	finding := Finding{
		Code: "TargetNotFound", Cause: fmt.Sprintf("%s %s does not exist in namespace %s", j.ref.Kind, j.ref.Name, j.HPA.Namespace),
		Remedy: "create it, or delete the HPA if it is left over", Commands: []string{j.kubectl("delete", cmp.Or(j.scaledObject(), j.hpaName()))},
	}
	var names, free, likely []string
	for _, sibling := range j.Siblings {
		name := sibling.GetName()
		names = append(names, name)
		if slices.ContainsFunc(j.Neighbours, func(f *Facts) bool { return f.Target == sibling || f.Workload == sibling }) {
			continue
		}
		// To guess wrong must not hand another workload to an HPA that can take its pods away.
		replicas, known, _ := unstructured.NestedInt64(sibling.Object, "spec", "replicas")
		safeOnlyChoice := len(j.Siblings) == 1 && known && replicas <= int64(ptr.Deref(j.HPA.Spec.MinReplicas, 1))
		if free = append(free, name); misspelt(j.ref.Name, name) || safeOnlyChoice {
			likely = append(likely, name)
		}
	}
	if len(names) > 0 {
		finding.Cause += ", which has: " + someOf(names)
	}
	if len(free) > 0 {
		finding.Remedy = "create it, or name the right one"
		meant := "NAME"
		if len(likely) == 1 {
			meant = likely[0]
		}
		finding.Commands = []string{j.patchReference(map[string]string{"name": meant})}
	}
	return finding
}

// misspelt reports whether two names differ by one letter, or by two that have changed places.
func misspelt(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	oneLetter, swapped := len(a) <= 1 && len(b) <= 1, len(a) == 2 && b == a[1:]+a[:1]
	// A number tells one workload from the next.
	return !strings.ContainsAny(a+b, "0123456789") && (oneLetter || swapped)
}

// mappingRemedy completes a finding that a profile mends or, without one, the given flags of adopt.
func (j *judge) mappingRemedy(finding Finding, flags ...string) Finding {
	fitting := profiles.Fitting(j.Cluster.Profiles, &scalebridgev1.ScaleTargetSpec{
		TargetRef: scalebridgev1.TargetReference{APIVersion: j.ref.APIVersion, Kind: j.ref.Kind},
	})
	hasNoCount := len(fitting) == 0 && (j.group == "" || j.group == "batch" || j.ref.Kind == "DaemonSet")
	if j.onlyReports(schema.GroupKind{Group: j.group, Kind: j.ref.Kind}) || hasNoCount {
		finding.Remedy, finding.Commands = "point the HPA at a workload that has a count", []string{j.editHPA()}
		return finding
	}
	if len(fitting) == 0 {
		if why := profiles.WhyNone(j.group, j.ref.Kind); why != "" {
			finding.Remedy, finding.Commands = noProfile(j.ref.Kind, why), []string{j.editHPA()}
			return finding
		}
		finding.Remedy = "put a ScaleTarget in between, filling in the capitals; kubectl scalebridge profile guesses them"
		return j.adoptRemedy(finding, flags...)
	}
	finding.Remedy = "put a ScaleTarget in between, for which there is the profile " + fitting[0].Name
	flags = []string{"--profile", fitting[0].Name}
	if mapping.NeedsComponent(&fitting[0].Spec) {
		flags = append(flags, "--component", "NAME")
		if len(fitting) > 1 {
			finding.Remedy, flags = "put a ScaleTarget in between, which finds its profile by the component", flags[2:]
		}
	}
	return j.adoptRemedy(finding, flags...)
}

func noProfile(kind, why string) string { return kind + " has no profile, on purpose. " + why }

// groupTroubles passes on what a ScaleGroup says about itself.
func (j *judge) groupTroubles() {
	if j.Group() == nil {
		return
	}
	for _, condition := range j.Bridged.Conditions {
		if condition.Status == metav1.ConditionTrue && condition.Type != scalebridgev1.ConditionReady && condition.Type != scalebridgev1.ConditionGuarding {
			j.find(Warning, Finding{
				Code: "Group" + condition.Type, Cause: fmt.Sprintf("ScaleGroup %s reports %s: %s", j.ref.Name, condition.Type, condition.Message),
				Remedy: "see its members", Commands: []string{j.kubectl("describe", j.targetName())},
			})
		}
	}
}

func (j *judge) selector() bool {
	j.begin("selector")
	selector := strings.TrimSpace(j.Scale.Status.Selector)
	if selector == "" {
		return j.broken(j.mappingRemedy(Finding{
			Code: "NoSelector", Cause: fmt.Sprintf("the Scale of %s %s has no selector, and an HPA needs one for every type of metric", j.ref.Kind, j.ref.Name),
		}, "--pod-selector", "KEY=VALUE"))
	}
	// This is the parser of the HPA's scale client, which knows less than the API server's.
	if _, err := metav1.ParseToLabelSelector(selector); err != nil {
		return j.broken(j.mappingRemedy(Finding{
			Code: "InvalidSelector", Cause: fmt.Sprintf("an HPA cannot use the Scale's selector %q: %v", selector, err),
		}, "--pod-selector", "KEY=VALUE"))
	}
	j.fact("%s", selector)
	if len(j.Rivals) > 0 {
		j.find(Broken, j.sharedPods())
	}
	return true
}
