package gather

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// APIServices is the resource that registers API groups.
var APIServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

// APIService is the registration of one version of an API group.
type APIService struct {
	diagnose.API
	Name, Group string
	// Service reads like "namespace/name". It is empty for a group that the API server itself serves.
	Service string
}

// ListAPIServices lists them all.
func ListAPIServices(ctx context.Context, client dynamic.Interface) ([]APIService, error) {
	list, err := client.Resource(APIServices).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var all []APIService
	for _, item := range list.Items {
		var fields struct {
			Spec struct {
				Group   string `json:"group"`
				Service struct {
					Namespace string `json:"namespace"`
					Name      string `json:"name"`
				} `json:"service"`
			} `json:"spec"`
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &fields); err != nil {
			return nil, fmt.Errorf("reading APIService %s: %w", item.GetName(), err)
		}
		api := APIService{Name: item.GetName(), Group: fields.Spec.Group, API: diagnose.API{APIService: item.GetName()}}
		if service := fields.Spec.Service; service.Name != "" {
			api.Service, api.ServiceNamespace = service.Namespace+"/"+service.Name, service.Namespace
		}
		if available := meta.FindStatusCondition(fields.Status.Conditions, "Available"); available != nil && available.Status == metav1.ConditionFalse {
			api.Outage = available.Reason + ": " + available.Message
		}
		all = append(all, api)
	}
	return all, nil
}

// discover reads discovery afresh: kubectl's cache on disk would hide the very faults that are sought.
func (g *gatherer) discover(ctx context.Context) error {
	groups, lists, err := g.kube.Discovery().ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return err
	}
	g.cluster.APIs = map[string]diagnose.API{}
	for version, err := range failed {
		g.cluster.APIs[version.Group] = diagnose.API{APIService: version.Version + "." + version.Group, Outage: err.Error()}
	}
	byVersion := map[string]*metav1.APIResourceList{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list
	}
	for _, group := range groups {
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			gv := schema.GroupVersion{Group: group.Name, Version: version.Version}
			if list := byVersion[version.GroupVersion]; list != nil && failed[gv] == nil {
				g.cluster.APIs[group.Name] = diagnose.API{APIService: gv.Version + "." + gv.Group}
				g.addKinds(gv, list.APIResources)
			}
		}
	}

	// APIServices know of an outage before discovery does, and know its cause. Few users may list them.
	apiServices, _ := ListAPIServices(ctx, g.dynamic)
	for _, api := range apiServices {
		known := g.cluster.APIs[api.Group]
		if api.Service == "" || api.Outage != "" && slices.ContainsFunc(apiServices, func(other APIService) bool { return other.Group == api.Group && other.Outage == "" }) {
			continue
		}
		api.Outage = cmp.Or(api.Outage, known.Outage)
		g.cluster.APIs[api.Group] = api.API
	}
	return g.readProfiles(ctx)
}

// addKinds keeps the first version of each kind, as the HPA controller does.
func (g *gatherer) addKinds(version schema.GroupVersion, resources []metav1.APIResource) {
	for _, resource := range resources {
		if strings.Contains(resource.Name, "/") || g.kindOf(version.Group, resource.Kind) != nil {
			continue
		}
		kind := diagnose.Kind{Kind: resource.Kind, Resource: version.WithResource(resource.Name), Namespaced: resource.Namespaced}
		for _, sub := range resources {
			if sub.Name != resource.Name+"/scale" {
				continue
			}
			if kind.ScaleVersion = version.String(); sub.Version != "" {
				kind.ScaleVersion = schema.GroupVersion{Group: sub.Group, Version: sub.Version}.String()
			}
		}
		g.cluster.Kinds = append(g.cluster.Kinds, kind)
	}
}

// kindOf also knows each kind in lower case, as the HPA controller's RESTMapper does.
func (g *gatherer) kindOf(group, name string) *diagnose.Kind {
	for i := range g.cluster.Kinds {
		if kind := &g.cluster.Kinds[i]; kind.Resource.Group == group && (kind.Kind == name || strings.ToLower(kind.Kind) == name) {
			return kind
		}
	}
	return nil
}

func (g *gatherer) lookalikes(ref autoscalingv2.CrossVersionObjectReference) []diagnose.Kind {
	var found []diagnose.Kind
	group := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group
	for _, kind := range g.cluster.Kinds {
		// A kind of the same name in an unrelated group may be another project's altogether.
		related := slices.Contains([]string{"", "apps", "extensions", kind.Resource.Group}, group) || kind.Resource.Group == "apps"
		if related && kind.Namespaced && (strings.EqualFold(kind.Kind, ref.Kind) || strings.EqualFold(kind.Resource.Resource, ref.Kind)) {
			found = append(found, kind)
		}
	}
	return found
}

// readProfiles falls back on the built-in profiles, which a server would have once installed.
func (g *gatherer) readProfiles(ctx context.Context) (err error) {
	if api, installed := g.cluster.APIs[scalebridgev1.GroupName]; installed && api.Outage == "" {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		client := g.dynamic.Resource(scalebridgev1.SchemeGroupVersion.WithResource("scaleprofiles"))
		err := eachItem(ctx, client.List, func(object *unstructured.Unstructured) {
			if profile, ok := convert[scalebridgev1.ScaleProfile](object); ok {
				g.cluster.Profiles = append(g.cluster.Profiles, *profile)
			}
		})
		if err == nil {
			return nil
		}
	}
	g.cluster.Profiles, err = profiles.BuiltIn()
	return err
}

func convert[T any](object *unstructured.Unstructured) (*T, bool) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) == nil
}
