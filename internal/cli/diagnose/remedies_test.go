package diagnose

import (
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

func controller(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(kind + name), Controller: new(true)}}
}

// ownedBy gives the workload an owner with a spec, or one that cannot be read without.
func ownedBy(f *Facts, apiVersion, kind string, spec map[string]any) *Relative {
	refs := controller(apiVersion, kind, "top")
	f.Workload.SetOwnerReferences(refs)
	f.Controllers = []Relative{{Ref: refs[0]}}
	if spec != nil {
		f.Controllers[0].Object = &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "top"}, "spec": spec}}
	}
	return &f.Controllers[0]
}

// rivalled adds another HPA on the same pods.
func rivalled(f *Facts, name string) *Facts {
	other := steady(4, corev1.ResourceCPU, 80)
	other.HPA.Name, f.Rivals, f.Neighbours = name, append(f.Rivals, name), append(f.Neighbours, other)
	return other
}

func missing(f *Facts, sibling string, replicas int64) {
	f.Siblings = []*unstructured.Unstructured{{Object: map[string]any{"metadata": map[string]any{"name": sibling}, "spec": map[string]any{"replicas": replicas}}}}
	f.Target, f.Workload, f.TargetErr = nil, nil, apierrors.NewNotFound(schema.GroupResource{}, "web")
}

func unrequested(f *Facts) {
	for _, pod := range f.Pods {
		pod.OwnerReferences, pod.Spec.Containers[0].Resources.Requests = controller("apps/v1", "ReplicaSet", "web"), nil
	}
}

func serverDown(f *Facts, note string) {
	f.HPA.Spec.ScaleTargetRef.APIVersion, f.HPA.Spec.ScaleTargetRef.Kind = "scalebridge.dev/v1", "ScaleTarget"
	f.HPA.Annotations, f.Cluster.APIs["scalebridge.dev"] = map[string]string{AdoptedFromAnnotation: note}, API{APIService: "v1.scalebridge.dev", Outage: "down"}
	f.Cluster.Kinds = []Kind{*f.Kind, {Kind: "RayCluster", Resource: schema.GroupVersionResource{Group: "ray.io"}}}
}

func TestAdviceIsOnlyWhatCanWorkAndDoesNoHarm(t *testing.T) {
	builtIn, err := profiles.BuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	sized := map[string]any{"size": int64(1)}
	scale := func(selector string) *autoscalingv1.Scale {
		return &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 1}, Status: autoscalingv1.ScaleStatus{Selector: selector}}
	}
	external := func(user string, to int32) scalebridge.ScaleChange {
		return scalebridge.ScaleChange{Time: now, User: user, To: to, Reason: scalebridge.ScaleReasonExternal}
	}
	scaledTo := func(f *Facts, replicas int32) {
		f.HPA.Status.LastScaleTime, f.HPA.Status.DesiredReplicas = &now, replicas
	}
	for name, tc := range map[string]struct {
		change func(*Facts)
		// command is the start of one of the commands, after "kubectl ".
		codes, command string
	}{
		"an owner with fewer replicas": {func(f *Facts) { ownedBy(f, "x.io/v1", "Cache", sized).Scale = scale("app=web") },
			"OwnedByOperator", "scale cache.x.io/top --replicas=4 -n shop && kubectl patch hpa/web"},
		"an owner whose Scale is of other pods": {func(f *Facts) { ownedBy(f, "x.io/v1", "Cache", sized).Scale = scale("app=db") }, "OwnedByOperator", "scalebridge profile"},
		"an owner without a count":              {func(f *Facts) { ownedBy(f, "x.io/v1", "Cache", map[string]any{}) }, "OwnedByOperator", "get cache.x.io/top"},
		"an owner out of sight":                 {func(f *Facts) { ownedBy(f, "x.io/v1", "Cache", nil) }, "OwnedByOperator", "get deployment/web"},
		"an owner with a read-only profile":     {func(f *Facts) { ownedBy(f, "serving.knative.dev/v1", "Revision", sized) }, "OwnedByOperator", "get revision."},
		"an owner that is seen to reset": {func(f *Facts) {
			ownedBy(f, "x.io/v1", "Cache", sized)
			history(external("operator", 1), external("operator", 1))(f)
		}, "OwnedByOperator", "scalebridge profile"},
		"an owner that autoscales through KEDA": {func(f *Facts) {
			f.HPA.OwnerReferences, f.HPAControllers = controller("keda.sh/v1alpha1", "ScaledObject", "web"), []Relative{*ownedBy(f, "x.io/v1", "Cache", sized)}
		}, "", ""},

		"the HPA's direct writes":  {history(external(autoscalers.FieldManager, 4), external(autoscalers.FieldManager, 4)), "", ""},
		"one on record as Helm's":  {func(f *Facts) { history(external("helm", 4))(f); scaledTo(f, 4) }, "", ""},
		"Helm's, to another count": {func(f *Facts) { history(external("helm", 1))(f); scaledTo(f, 4) }, "CountIsReset", "label namespace"},
		"Helm's, which the HPA took": {func(f *Facts) {
			history(external("helm", 4), scalebridge.ScaleChange{Time: now, User: "keda-operator", To: 5})(f)
			scaledTo(f, 4)
		}, "CountIsReset", "label namespace"},

		"a rival with wider bounds": {func(f *Facts) { rivalled(f, "z").HPA.Spec.MaxReplicas++ }, "SharedPods", "delete hpa/web -n"},
		"an operator's rival":       {func(f *Facts) { rivalled(f, "z").HPA.OwnerReferences = controller("x.io/v1", "Cache", "c") }, "SharedPods", "delete hpa/web -n"},
		"one that would shrink it": {func(f *Facts) {
			other := rivalled(f, "z").HPA
			other.OwnerReferences, other.Spec.MaxReplicas = controller("x.io/v1", "Cache", "c"), 2
		}, "SharedPods", "describe hpa/z"},
		"two operators' HPAs": {func(f *Facts) {
			f.HPA.OwnerReferences, rivalled(f, "z").HPA.OwnerReferences = controller("x.io/v1", "Cache", "a"), controller("x.io/v1", "Cache", "b")
		}, "SharedPods", "describe hpa/web hpa/z"},
		"another workload's HPA": {func(f *Facts) { rivalled(f, "z").Workload.SetUID("other") }, "SharedPods", "get pods"},

		"a misspelt name":         {func(f *Facts) { missing(f, "webs", 9) }, "TargetNotFound", `patch hpa/web -p '{"spec":{"scaleTargetRef":{"name":"webs"`},
		"a stranger with pods":    {func(f *Facts) { missing(f, "db", 3) }, "TargetNotFound", `patch hpa/web -p '{"spec":{"scaleTargetRef":{"name":"NAME"`},
		"the next in a series":    {func(f *Facts) { missing(f, "web2", 3) }, "TargetNotFound", `patch hpa/web -p '{"spec":{"scaleTargetRef":{"name":"NAME"`},
		"a stranger at the floor": {func(f *Facts) { missing(f, "shop", 1) }, "TargetNotFound", `patch hpa/web -p '{"spec":{"scaleTargetRef":{"name":"shop"`},

		"a way back":             {func(f *Facts) { serverDown(f, `{"apiVersion":"apps/v1","kind":"Deployment"}`) }, "APIServiceUnavailable", "scalebridge release"},
		"one that has no Scale":  {func(f *Facts) { serverDown(f, `{"apiVersion":"ray.io/v1","kind":"RayCluster"}`) }, "APIServiceUnavailable", "describe apiservice"},
		"no note of a way back":  {func(f *Facts) { serverDown(f, "") }, "APIServiceUnavailable", "describe apiservice"},
		"read-only, and at zero": {func(f *Facts) { f.Scale.Spec.Replicas, f.Bridged = 0, &Bridged{ReadOnly: "why"} }, "ReadOnlyTarget", "edit"},
		"Flagger's target at rest": {func(f *Facts) {
			rivalled(f, "web-primary").HPA.OwnerReferences, f.Scale.Spec.Replicas = controller("flagger.app/v1beta1", "Canary", "web"), 0
		}, "", ""},
		"no request, and Recreate": {func(f *Facts) {
			unrequested(f)
			f.Workload.Object["spec"] = map[string]any{"strategy": map[string]any{"type": "Recreate"}}
		}, "MissingRequests", "edit hpa/web"},
		"no request in an operator's template": {func(f *Facts) {
			unrequested(f)
			f.HPA.OwnerReferences = []metav1.OwnerReference{ownedBy(f, "x.io/v1", "Cache", sized).Ref}
		}, "MissingRequests", "edit cache.x.io/top"},
		"KEDA's maximum": {func(f *Facts) {
			f.HPA.OwnerReferences, f.HPA.Spec.MaxReplicas = controller("keda.sh/v1alpha1", "ScaledObject", "queue"), 3
		}, "AtMaxReplicas", `patch scaledobject.keda.sh/queue --type=merge -p '{"spec":{"maxReplicaCount":4}}'`},
	} {
		facts := steady(4, corev1.ResourceCPU, 80)
		for _, pod := range facts.Pods {
			pod.Labels = map[string]string{"app": "web"}
		}
		facts.Cluster.Profiles = builtIn
		tc.change(facts)
		report := Judge(facts)
		if codesOf(report) != tc.codes || tc.codes != "" &&
			!slices.ContainsFunc(report.Findings()[0].Commands, func(line string) bool { return strings.HasPrefix(strings.TrimPrefix(line, "kubectl "), tc.command) }) {
			t.Errorf("%s: want %q with %q, got %+v", name, tc.codes, tc.command, report)
		} else if commands := report.Findings(); tc.command == "describe apiservice" && len(commands[0].Commands) > 1 {
			t.Errorf("%s: got %q", name, commands[0].Commands)
		}
	}
}

func TestAUsersTextReachesAPipedObjectAndHelmUnchanged(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(7, 8)), []rune("ab '\"\\$`%,{}[];&|\n\tnü*")
	for range 40 {
		text := "scaler"
		for range 12 {
			text += string(alphabet[random.IntN(len(alphabet))])
		}
		facts := steady(4, corev1.ResourceCPU, 80)
		history(scalebridge.ScaleChange{Time: now, User: text})(facts)
		report := Judge(facts)
		run := func(script string) (got []string) {
			output, err := exec.CommandContext(t.Context(), "sh", "-c", script).Output()
			if err != nil || json.Unmarshal(output, &got) != nil {
				t.Fatalf("%s gave %q: %v", script, output, err)
			}
			return got
		}
		want := []string{"keda-operator", text}
		values := run(`helm() { for last; do :; done; printf %s "${last#autoscalerUsers=}"; }; ` + report.Findings()[0].Commands[0])
		flag, err := csv.NewReader(strings.NewReader(strings.Join(values, ","))).Read()
		if object := run(piped(want, "cat")); err != nil || !slices.Equal(flag, want) || !slices.Equal(object, want) {
			t.Fatalf("%q came out as %q and %q: %v", want, object, flag, err)
		}
	}
}
