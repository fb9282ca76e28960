package gather

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// APIServices is the resource that registers API groups.
var APIServices = apiregistrationv1.SchemeGroupVersion.WithResource("apiservices")

// outageOf returns "" unless an APIService is known to be unavailable.
func outageOf(api apiregistrationv1.APIService) string {
	if c := helper.GetAPIServiceConditionByType(&api, apiregistrationv1.Available); c != nil && c.Status == apiregistrationv1.ConditionFalse {
		return c.Reason + ": " + c.Message
	}
	return ""
}

// discover reads discovery afresh: kubectl's cache on disk would hide the very faults that are sought.
func (g *Gatherer) discover(ctx context.Context) error {
	if g.cluster.APIs != nil {
		return nil
	}
	groups, lists, err := g.kube.Discovery().ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return fmt.Errorf("reading discovery: %w", err)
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
	apiServices, _ := List[apiregistrationv1.APIService](ctx, g.dynamic.Resource(APIServices))
	for _, api := range apiServices {
		group, outage := api.Spec.Group, outageOf(api)
		otherVersionAnswers := outage != "" && slices.ContainsFunc(apiServices, func(other apiregistrationv1.APIService) bool {
			return other.Spec.Group == group && outageOf(other) == ""
		})
		if api.Spec.Service != nil && !otherVersionAnswers {
			g.cluster.APIs[group] = diagnose.API{APIService: api.Name, Outage: cmp.Or(outage, g.cluster.APIs[group].Outage), ServiceNamespace: api.Spec.Service.Namespace}
		}
	}
	return g.readProfiles(ctx)
}

// addKinds keeps the first version of each kind, as the HPA controller does.
func (g *Gatherer) addKinds(version schema.GroupVersion, resources []metav1.APIResource) {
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
func (g *Gatherer) kindOf(group, name string) *diagnose.Kind {
	for i := range g.cluster.Kinds {
		if kind := &g.cluster.Kinds[i]; kind.Resource.Group == group && (kind.Kind == name || strings.ToLower(kind.Kind) == name) {
			return kind
		}
	}
	return nil
}

func (g *Gatherer) lookalikes(ref autoscalingv2.CrossVersionObjectReference) []diagnose.Kind {
	var found []diagnose.Kind
	group := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group
	for _, kind := range g.cluster.Kinds {
		// A kind of the same name in an unrelated group may be another project's altogether.
		related := slices.Contains([]string{"", "apps", "extensions", kind.Resource.Group}, group) || kind.Resource.Group == "apps"
		sameName := strings.EqualFold(kind.Kind, ref.Kind) || strings.EqualFold(kind.Resource.Resource, ref.Kind)
		if related && kind.Namespaced && sameName {
			found = append(found, kind)
		}
	}
	return found
}

// readProfiles falls back on the built-in profiles, which a server would have once installed.
func (g *Gatherer) readProfiles(ctx context.Context) (err error) {
	if api, installed := g.cluster.APIs[scalebridgev1.GroupName]; installed && api.Outage == "" {
		if g.cluster.Profiles, err = listOwn[scalebridgev1.ScaleProfile](ctx, g, "scaleprofiles", ""); err == nil {
			return nil
		}
	}
	g.cluster.Profiles, err = profiles.BuiltIn()
	return err
}

// listOwn lists one of Scalebridge's kinds, without need of discovery.
func listOwn[T any](ctx context.Context, g *Gatherer, resource, namespace string) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, aggregatedTimeout)
	defer cancel()
	return List[T](ctx, g.dynamic.Resource(scalebridgev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace))
}

func convert[T any](object *unstructured.Unstructured) (*T, bool) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) == nil
}
