// Package argo stands in for the Argo Rollouts controller, for traffic-routed canaries only.
//
// Like the real one, it keeps the stable ReplicaSet at the full count, runs ceil(count x weight)
// canary pods beside it, and reports the pods of both through the Rollout's scale subresource.
package argo

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// The kind's coordinates.
const (
	APIVersion = "argoproj.io/v1alpha1"
	Kind       = "Rollout"
)

// RoleLabel is "stable" on the pods of a Rollout's first revision and "canary" on those of its
// second, so that a load model can route traffic by it.
const RoleLabel = "role"

var rollouts = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"}

// rollout has the fields of a Rollout that the controller uses.
type rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas int32                  `json:"replicas"`
		Selector *metav1.LabelSelector  `json:"selector"`
		Template corev1.PodTemplateSpec `json:"template"`
		Strategy struct {
			Canary struct {
				TrafficRouting struct{} `json:"trafficRouting"`
				Steps          []step   `json:"steps,omitempty"`
			} `json:"canary"`
		} `json:"strategy"`
	} `json:"spec"`
	Status status `json:"status"`
}

type step struct {
	SetWeight int32 `json:"setWeight,omitempty"`
}

type status struct {
	HPAReplicas    int32  `json:"HPAReplicas"`
	Selector       string `json:"selector"`
	StableRS       string `json:"stableRS"`
	CurrentPodHash string `json:"currentPodHash"`
	PromoteFull    bool   `json:"promoteFull,omitempty"`
}

// Install creates a CRD with the real one's scale subresource and no schema, unless the cluster
// has the kind already.
func Install(ctx context.Context, config *rest.Config) error {
	client, err := apiextensionsclient.NewForConfig(config)
	if err != nil {
		return err
	}
	_, err = client.CustomResourceDefinitions().Create(ctx, &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: rollouts.GroupResource().String()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: rollouts.Group,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: Kind, Plural: rollouts.Resource},
			Scope: apiextensionsv1.NamespaceScoped,
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: rollouts.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
				Subresources: &apiextensionsv1.CustomResourceSubresources{
					Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
					Scale: &apiextensionsv1.CustomResourceSubresourceScale{
						SpecReplicasPath: ".spec.replicas", StatusReplicasPath: ".status.HPAReplicas", LabelSelectorPath: new(".status.selector"),
					},
				},
			}},
		},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating the Rollout CRD: %w", err)
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return client.RESTClient().Get().AbsPath("apis", APIVersion, rollouts.Resource).Param("limit", "1").Do(ctx).Error() == nil, nil
	})
}

// Rollout is a handle on one Rollout.
type Rollout struct {
	client dynamic.ResourceInterface
	name   string
}

// Create makes a Rollout of the template's pods.
func (c *Controller) Create(ctx context.Context, name string, replicas int32, template corev1.PodTemplateSpec) (Rollout, error) {
	r := rollout{TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: Kind}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	r.Spec.Replicas, r.Spec.Selector = replicas, &metav1.LabelSelector{MatchLabels: template.Labels}
	r.Spec.Template = *template.DeepCopy()
	r.Spec.Template.Labels[RoleLabel] = "stable"
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&r)
	if err != nil {
		return Rollout{}, err
	}
	_, err = c.rollouts.Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{})
	return Rollout{client: c.rollouts, name: name}, err
}

// StartCanary changes the template, and pauses the new revision at a percentage of the traffic.
func (r Rollout) StartCanary(ctx context.Context, weight int32) error {
	return r.patch(ctx, fmt.Sprintf(
		`{"spec": {"template": {"metadata": {"labels": {%q: "canary"}}}, "strategy": {"canary": {"steps": [{"setWeight": %d}, {"pause": {}}]}}}}`,
		RoleLabel, weight))
}

// Promote makes the canary the stable revision, as `kubectl argo rollouts promote --full` does.
func (r Rollout) Promote(ctx context.Context) error {
	return r.patch(ctx, `{"status": {"promoteFull": true}}`, "status")
}

func (r Rollout) patch(ctx context.Context, patch string, subresources ...string) error {
	_, err := r.client.Patch(ctx, r.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	return err
}
