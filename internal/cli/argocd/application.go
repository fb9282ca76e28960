// Package argocd reads from an Argo CD Application what it does about a workload's count.
package argocd

import (
	"cmp"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
)

// Kind is that of an Application.
var Kind = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}

const (
	// ConfigMap has the rules that hold for every Application.
	ConfigMap = "argocd-cm"
	// TrackingAnnotation and InstanceLabel name an object's Application.
	TrackingAnnotation, InstanceLabel = "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"

	respectOption = "RespectIgnoreDifferences=true"
)

// Application has the fields that bear on a count.
type Application struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Destination struct {
			Server string `json:"server"`
			Name   string `json:"name"`
		} `json:"destination"`
		IgnoreDifferences []Rule `json:"ignoreDifferences"`
		SyncPolicy        *struct {
			SyncOptions []string `json:"syncOptions"`
		} `json:"syncPolicy"`
	} `json:"spec"`
	Status struct {
		ControllerNamespace string     `json:"controllerNamespace"`
		Resources           []Resource `json:"resources"`
	} `json:"status"`
	// Settings are the data of the ConfigMap, if it could be read.
	Settings map[string]string `json:"-"`
}

// Resource is one of an Application's objects.
type Resource struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Status    string `json:"status"`
}

// Rule is an entry of ignoreDifferences.
type Rule struct {
	Group                 string   `json:"group,omitempty"`
	Kind                  string   `json:"kind"`
	Namespace             string   `json:"namespace,omitempty"`
	Name                  string   `json:"name,omitempty"`
	JSONPointers          []string `json:"jsonPointers,omitempty"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitempty"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

// Workload is an object, with the kind that its manifest has.
type Workload struct {
	metav1.Object
	schema.GroupKind
	// Pointer leads to its count. It is empty if that is in a list, or not known.
	Pointer string
}

// Of returns the Application that deploys a workload, or nil.
func Of(all []Application, w Workload) *Application {
	tracked, _, _ := strings.Cut(w.GetAnnotations()[TrackingAnnotation], ":")
	named := cmp.Or(tracked, w.GetLabels()[InstanceLabel])
	i := slices.IndexFunc(all, func(a Application) bool {
		// One Argo CD may deploy the same names to many clusters.
		to := a.Spec.Destination
		here := to.Name == "in-cluster" || strings.HasPrefix(to.Server, "https://kubernetes.default.svc")
		if named == "" {
			// Charts set this label too, so it counts only beside the Application's own word.
			return a.resource(w) != nil && (here || w.GetLabels()["app.kubernetes.io/instance"] == a.Name)
		}
		return named == a.Namespace+"_"+a.Name || named == a.Name && (a.resource(w) != nil || len(a.Status.Resources) == 0)
	})
	if i < 0 {
		return nil
	}
	return &all[i]
}

func (a *Application) resource(w Workload) *Resource {
	for i, r := range a.Status.Resources {
		if r.Group == w.Group && r.Kind == w.Kind && r.Namespace == w.GetNamespace() && r.Name == w.GetName() {
			return &a.Status.Resources[i]
		}
	}
	return nil
}

// OutOfSync reports whether Argo CD says so of the workload.
func (a *Application) OutOfSync(w Workload) bool {
	r := a.resource(w)
	return r != nil && r.Status == "OutOfSync"
}

// Ignores reports whether another count than Git's is no difference to Argo CD.
func (a *Application) Ignores(w Workload) bool {
	return slices.ContainsFunc(slices.Concat(a.Spec.IgnoreDifferences, a.sharedRules(w)), func(r Rule) bool { return r.selects(w) && r.covers(w.Pointer) })
}

// Protects reports whether a sync also leaves the count as it is.
func (a *Application) Protects(w Workload) bool { return a.Ignores(w) && a.respects() }

func (a *Application) respects() bool {
	return a.Spec.SyncPolicy != nil && slices.Contains(a.Spec.SyncPolicy.SyncOptions, respectOption)
}

// sharedRules returns those of the ConfigMap, which has had two forms. What Argo CD could not parse ignores nothing.
func (a *Application) sharedRules(w Workload) (rules []Rule) {
	const prefix = "resource.customizations"
	texts := []string{a.Settings[prefix+".ignoreDifferences.all"], a.Settings[prefix+".ignoreDifferences."+strings.TrimPrefix(w.Group+"_"+w.Kind, "_")]}
	var older map[string]struct {
		IgnoreDifferences string `json:"ignoreDifferences"`
	}
	if yaml.Unmarshal([]byte(a.Settings[prefix]), &older) == nil {
		texts = append(texts, older[path.Join(w.Group, w.Kind)].IgnoreDifferences, older["*/*"].IgnoreDifferences)
	}
	for _, text := range texts {
		if rule := (Rule{Group: "*", Kind: "*"}); yaml.Unmarshal([]byte(text), &rule) == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (r Rule) selects(w Workload) bool {
	group, _ := path.Match(r.Group, w.Group) // A pattern that is malformed matches nothing.
	kind, _ := path.Match(r.Kind, w.Kind)
	return group && kind && cmp.Or(r.Name, w.GetName()) == w.GetName() && cmp.Or(r.Namespace, w.GetNamespace()) == w.GetNamespace()
}

// covers does not run jq: an expression counts if it is the count's path, or ends in it.
func (r Rule) covers(pointer string) bool {
	if slices.ContainsFunc(r.ManagedFieldsManagers, traces.IsAutoscaler) {
		return true
	}
	if pointer == "" {
		return strings.Contains(strings.ToLower(strings.Join(slices.Concat(r.JSONPointers, r.JQPathExpressions), " ")), "replicas")
	}
	asJQ := strings.ReplaceAll(pointer, "/", ".")
	plain := strings.NewReplacer(`["`, ".", `"]`, "", `"`, "", "?", "", " ", "", "\n", "")
	return slices.ContainsFunc(r.JSONPointers, func(p string) bool { return p != "" && strings.HasPrefix(pointer+"/", p+"/") }) ||
		slices.ContainsFunc(r.JQPathExpressions, func(e string) bool {
			e = strings.ReplaceAll(plain.Replace(e), "..", ".")
			return e == asJQ || strings.HasSuffix(e, "|"+asJQ)
		})
}

// ProtectingPatch returns the JSON patch after which the Application Protects a workload that has a Pointer. It removes nothing.
func (a *Application) ProtectingPatch(w Workload) (patch []map[string]any) {
	add := func(path string, value any) {
		patch = append(patch, map[string]any{"op": "add", "path": path, "value": value})
	}
	rule := Rule{Group: w.Group, Kind: w.Kind, Namespace: w.GetNamespace(), Name: w.GetName(), JSONPointers: []string{w.Pointer}}
	switch {
	case a.Ignores(w):
	case len(a.Spec.IgnoreDifferences) == 0:
		add("/spec/ignoreDifferences", []Rule{rule})
	default:
		add("/spec/ignoreDifferences/-", rule)
	}
	switch {
	case a.respects():
	case a.Spec.SyncPolicy == nil:
		add("/spec/syncPolicy", map[string]any{"syncOptions": []string{respectOption}})
	case len(a.Spec.SyncPolicy.SyncOptions) == 0:
		add("/spec/syncPolicy/syncOptions", []string{respectOption})
	default:
		add("/spec/syncPolicy/syncOptions/-", respectOption)
	}
	return patch
}
