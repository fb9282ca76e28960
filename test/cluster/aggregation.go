package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
)

// APIServices is the resource of that name, for the dynamic client.
var APIServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

// Serving succeeds if every API that is registered to Scalebridge answers
// through kube-apiserver and is in its discovery.
func (c *Cluster) Serving(ctx context.Context) error {
	list, err := c.Dynamic.Resource(APIServices).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var apis []schema.GroupVersion
	for _, service := range list.Items {
		if namespace, _, _ := unstructured.NestedString(service.Object, "spec", "service", "namespace"); namespace == c.Server.service.Namespace {
			group, _, _ := unstructured.NestedString(service.Object, "spec", "group")
			version, _, _ := unstructured.NestedString(service.Object, "spec", "version")
			apis = append(apis, schema.GroupVersion{Group: group, Version: version})
		}
	}
	return c.served(ctx, apis)
}

func (c *Cluster) served(ctx context.Context, apis []schema.GroupVersion) (err error) {
	_, resources, _, err := c.Kube.Discovery().(discovery.AggregatedDiscoveryInterface).GroupsAndMaybeResources()
	if err != nil {
		return err
	}
	for _, api := range apis {
		fault := c.Kube.Discovery().RESTClient().Get().AbsPath("/apis", api.String()).MaxRetries(0).Do(ctx).Error()
		if fault == nil && resources[api] == nil {
			fault = errors.New("not in discovery")
		}
		if fault != nil {
			err = fmt.Errorf("%s: %w", api, fault)
			c.nudge(ctx, api)
		}
	}
	return err
}

// nudge makes the aggregator look at an API again, at most once a second. In a
// real cluster the change of the Service's endpoints does that; an ExternalName
// has none, and the aggregator would wait for up to a minute.
func (c *Cluster) nudge(ctx context.Context, api schema.GroupVersion) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"test.scalebridge.dev/nudged":"%d"}}}`, time.Now().Unix())
	// The caller polls, and so tries again.
	_, _ = c.Dynamic.Resource(APIServices).Patch(ctx, api.Version+"."+api.Group, types.MergePatchType, patch, metav1.PatchOptions{})
}

// NotAutomanaged selects the APIServices that lead to a server. kube-apiserver keeps the others itself, one for each CRD's group too.
const NotAutomanaged = "!kube-aggregator.kubernetes.io/automanaged"
