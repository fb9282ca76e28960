package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// A contractKind is what the contract test needs to know of one kind.
type contractKind struct {
	name     string
	resource schema.GroupVersionResource
	kind     string
	// manifest makes an object called NAME with a count of 2, whose pods are labelled app=NAME.
	manifest string
	// unknown makes an object called NAME whose count cannot be known, for the cause "nowhere".
	unknown string
	// bounds is a merge patch with the minimum and the maximum as its two verbs.
	bounds string
	// historyGroup is the group that shows the history, if that is another.
	historyGroup string
	// storesCount is false if the count lives in someone else's object.
	storesCount bool
	// operate, if set, does an operator's part: it reports so many replicas.
	operate func(s *contractSubject, replicas int32)
}

const (
	contractPods       = `template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: app, image: app}]}}`
	contractDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {replicas: 2, selector: {matchLabels: {app: NAME}}, ` + contractPods + `}}`
	contractConfig     = `/v1, kind: DeploymentConfig, metadata: {name: NAME}, spec: {replicas: 2, ` + contractPods + `}}`
	contractTarget     = `{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: NAME}, spec: `
	contractGroup      = `{apiVersion: scalebridge.dev/v1, kind: ScaleGroup, metadata: {name: NAME}, spec: {replicas: 2, selector: {matchLabels: {app: NAME}}, members: `
	contractSpecBounds = `{"spec":{"minReplicas":%d,"maxReplicas":%d}}`

	// contractCRD has no scale subresource, and the server is given the right to change it.
	contractCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: farms.contract.example.com}
spec:
  group: contract.example.com
  scope: Namespaced
  names: {plural: farms, kind: Farm}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: contract-farms, labels: {scalebridge.dev/aggregate-to-targets: "true"}}
rules: [{apiGroups: [contract.example.com], resources: [farms], verbs: [get, list, watch, patch]}]
`
)

var contractKinds = []contractKind{
	{
		name: "DeploymentConfig", kind: "DeploymentConfig", storesCount: true, bounds: contractSpecBounds,
		resource: schema.GroupVersionResource{Group: "apps.scalebridge.dev", Version: "v1", Resource: "deploymentconfigs"},
		manifest: `{apiVersion: apps.scalebridge.dev` + contractConfig,
	},
	{
		name: "OpenShiftDeploymentConfig", kind: "DeploymentConfig", storesCount: true, historyGroup: "apps.scalebridge.dev",
		resource: schema.GroupVersionResource{Group: "apps.openshift.io", Version: "v1", Resource: "deploymentconfigs"},
		manifest: `{apiVersion: apps.openshift.io` + contractConfig,
		bounds:   `{"metadata":{"annotations":{"scalebridge.dev/min-replicas":"%d","scalebridge.dev/max-replicas":"%d"}}}`,
	},
	{
		name: "MappedScaleTarget", kind: "ScaleTarget", bounds: contractSpecBounds,
		resource: scalebridgev1.SchemeGroupVersion.WithResource("scaletargets"),
		manifest: `{apiVersion: contract.example.com/v1, kind: Farm, metadata: {name: NAME}, spec: {pools: [{name: a, size: 7}, {name: b, size: 2}]}, status: {running: 2}}` +
			"\n---\n" + contractTarget + `{targetRef: {apiVersion: contract.example.com/v1, kind: Farm, name: NAME}, component: b, mapping: {
			  replicasPath: '.spec.pools[?(@.name=="$(component)")].size', statusReplicas: self.status.running, selector: '"app=" + self.metadata.name + ",role!=hook"'}}}`,
		unknown: contractTarget + `{targetRef: {apiVersion: contract.example.com/v1, kind: Farm, name: nowhere}, mapping: {replicasPath: .spec.size, selector: '"app=x"'}}}`,
		operate: func(s *contractSubject, replicas int32) {
			farms := shared.Dynamic.Resource(schema.GroupVersionResource{Group: "contract.example.com", Version: "v1", Resource: "farms"})
			_, err := farms.Namespace(s.ns.Name).Patch(s.t.Context(), s.name, types.MergePatchType, fmt.Appendf(nil, `{"status":{"running":%d}}`, replicas), metav1.PatchOptions{})
			clustertest.Must(s.t, err)
		},
	},
	{
		name: "PassThroughScaleTarget", kind: "ScaleTarget", bounds: contractSpecBounds,
		resource: scalebridgev1.SchemeGroupVersion.WithResource("scaletargets"),
		manifest: contractDeployment + "\n---\n" + contractTarget + `{targetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}}}`,
		unknown:  contractTarget + `{targetRef: {apiVersion: apps/v1, kind: Deployment, name: nowhere}}}`,
	},
	{
		name: "ScaleGroup", kind: "ScaleGroup", storesCount: true, bounds: contractSpecBounds,
		resource: scalebridgev1.SchemeGroupVersion.WithResource("scalegroups"),
		manifest: contractDeployment + "\n---\n" + contractGroup + `[{name: only, targetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}}]}}`,
		unknown:  contractGroup + `[{name: nowhere, targetRef: {apiVersion: apps/v1, kind: Deployment, name: nowhere}}]}}`,
	},
}

// contractPeer is what the contract is measured against.
var contractPeer = contractKind{
	name: "Deployment", kind: "Deployment", storesCount: true, manifest: contractDeployment,
	resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"},
}

// A contractSubject is one object under test, as one user sees it.
type contractSubject struct {
	contractKind
	t    *testing.T
	ns   *clustertest.Namespace
	name string
}

// newContractSubject creates an object and waits until it has settled at 2.
func newContractSubject(t *testing.T, namespace string, kind contractKind, name string) *contractSubject {
	t.Helper()
	s := &contractSubject{contractKind: kind, t: t, ns: clustertest.In(t, shared, namespace), name: name}
	s.ns.Apply(s.named(kind.manifest))
	s.settle(2)
	return s
}

func (s *contractSubject) named(manifest string) string {
	return strings.NewReplacer("NAME", s.name, "\t", "").Replace(manifest)
}

// asAutoscaler returns the subject as the HPA controller sees it, and the warnings that it gets.
func (s *contractSubject) asAutoscaler() (*contractSubject, *clustertest.Warnings) {
	hpa, err := shared.User(cluster.HPAUser, "system:serviceaccounts:kube-system")
	clustertest.Must(s.t, err)
	other := *s
	var warnings *clustertest.Warnings
	other.ns, warnings = s.ns.As(hpa).WithWarnings()
	return &other, warnings
}

// request addresses the object, or one of its subresources, in JSON.
func (s *contractSubject) request(verb string, subresource ...string) *rest.Request {
	return s.ns.Client.Kube.AutoscalingV1().RESTClient().Verb(verb).
		AbsPath("apis", s.resource.Group, s.resource.Version).Namespace(s.ns.Name).Resource(s.resource.Resource).Name(s.name).SubResource(subresource...).
		SetHeader("Accept", "application/json").SetHeader("Content-Type", "application/json")
}

func (s *contractSubject) patch(patchType types.PatchType, body string, subresource ...string) *rest.Request {
	return s.request("PATCH", subresource...).SetHeader("Content-Type", string(patchType)).Body([]byte(body))
}

// put is a PUT of a Scale whose metadata has these further fields.
func (s *contractSubject) put(replicas int32, metadata string) *rest.Request {
	return s.request("PUT", "scale").Body(fmt.Appendf(nil,
		`{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":%q%s},"spec":{"replicas":%d}}`, s.name, metadata, replicas))
}

func contractSend[T any](s *contractSubject, request *rest.Request) (*T, error) {
	result := request.Do(s.t.Context())
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	answer := new(T)
	return answer, json.Unmarshal(body, answer)
}

func (s *contractSubject) try(request *rest.Request) (*autoscalingv1.Scale, error) {
	return contractSend[autoscalingv1.Scale](s, request)
}

// gives sends a request whose answer must have this count.
func (s *contractSubject) gives(replicas int32, request *rest.Request) *autoscalingv1.Scale {
	s.t.Helper()
	scale, err := s.try(request)
	clustertest.Must(s.t, err)
	if scale.Spec.Replicas != replicas {
		s.t.Fatalf("%s answered a count of %d, want %d", request.URL(), scale.Spec.Replicas, replicas)
	}
	return scale
}

// is checks the present count.
func (s *contractSubject) is(replicas int32) *autoscalingv1.Scale {
	s.t.Helper()
	return s.gives(replicas, s.request("GET", "scale"))
}

// refuses sends a request that must fail with this code and these words.
func (s *contractSubject) refuses(code int32, words string, request *rest.Request) {
	s.t.Helper()
	_, err := s.try(request)
	if status, ok := err.(apierrors.APIStatus); !ok || status.Status().Code != code || !strings.Contains(err.Error(), words) {
		s.t.Fatalf("%s answered %v, want %d with %q", request.URL(), err, code, words)
	}
}

func (s *contractSubject) must(request *rest.Request) {
	s.t.Helper()
	clustertest.Must(s.t, request.Do(s.t.Context()).Error())
}

// settle waits until so many replicas are wanted and exist.
func (s *contractSubject) settle(replicas int32) {
	s.t.Helper()
	if s.operate != nil {
		s.operate(s, replicas)
	}
	clustertest.Eventually(s.t, func() error {
		scale, err := s.try(s.request("GET", "scale"))
		if err == nil && (scale.Spec.Replicas != replicas || scale.Status.Replicas != replicas) {
			return fmt.Errorf("the Scale has not settled at %d: %+v, %+v", replicas, scale.Spec, scale.Status)
		}
		return err
	})
}

type contractObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		History []scalebridgev1.ScaleChange `json:"history"`
	} `json:"status"`
}

// object reads the object itself, through the group that shows its history.
func (s *contractSubject) object() *contractObject {
	s.t.Helper()
	view := *s
	if s.historyGroup != "" {
		view.resource.Group = s.historyGroup
	}
	object, err := contractSend[contractObject](s, view.request("GET"))
	clustertest.Must(s.t, err)
	return object
}
