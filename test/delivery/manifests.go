package delivery

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const group = "delivery.example.com"

type kind struct {
	apiVersion, kind string
	// field is the count's name, and spec has a place for it and one for the workload's name.
	field, spec string
}

// The counts are what matters, so the kinds are given as few pods to run as can be.
const template = `selector: {matchLabels: {app: %[2]s} }, template: {metadata: {labels: {app: %[2]s} }, spec: {containers: [{name: app, image: "web:never-ready"}] } }`

var (
	deployment  = kind{"apps/v1", "Deployment", "replicas", `{%[1]s paused: true, ` + template + ` }`}
	statefulSet = kind{"apps/v1", "StatefulSet", "replicas", `{%[1]s ` + template + ` }`}
	pool        = kind{group + "/v1", "Pool", "size", `{%[1]s selector: app=%[2]s}`}
	// A Farm has its counts as a RayCluster does.
	farm = kind{group + "/v1", "Farm", "replicas", `{groups: [{name: other, replicas: 1}, {%[1]s name: %[2]s}] }`}
)

func (k kind) resource() schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(k.apiVersion, k.kind).GroupVersion().WithResource(strings.ToLower(k.kind) + "s")
}

func (k kind) countIn(object *unstructured.Unstructured) int {
	fields, _ := object.Object["spec"].(map[string]any)
	if groups, ok := fields["groups"].([]any); ok {
		fields, _ = groups[1].(map[string]any)
	}
	count, _ := fields[k.field].(int64)
	return int(count)
}

const definitions = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.delivery.example.com}
spec:
  group: delivery.example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
  - {name: v1, served: true, storage: true, subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .spec.selector}},
     schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer, default: 1}, selector: {type: string}}}}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: farms.delivery.example.com}
spec:
  group: delivery.example.com
  scope: Namespaced
  names: {kind: Farm, plural: farms}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      groups: {type: array, items: {type: object, properties: {name: {type: string}, replicas: {type: integer, default: 0}}}}}}}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: delivery-targets, labels: {scalebridge.dev/aggregate-to-targets: "true"}}
rules:
- {apiGroups: [delivery.example.com], resources: [pools, pools/scale, farms], verbs: [get, list, watch, update, patch]}
`

var installing sync.Mutex

// InstallKinds defines the custom kinds. The controller manager learns of a kind only every 30 seconds, so that is best done early.
func InstallKinds(t testing.TB, c *cluster.Cluster) {
	t.Helper()
	installing.Lock()
	defer installing.Unlock()
	clustertest.Must(t, c.Apply(t.Context(), "", definitions))
}

func awaitRights(t testing.TB, c *cluster.Cluster) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		review, err := c.Kube.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + cluster.ServerNamespace + ":scalebridge",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "update", Group: group, Resource: "pools", Subresource: "scale"},
		}}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return fmt.Errorf("the server may not scale a %s yet", pool.kind)
		}
		return err
	})
}

// A workload is one row, of one kind.
type workload struct {
	row
	kind kind
}

func (w workload) String() string { return strings.ToLower(w.kind.kind) + "-" + w.name }

// manifests returns the objects of one revision. release, if it is set, makes them differ from the last in more than a count.
func (w workload) manifests(namespace string, r revision, release string) (manifests []string) {
	add := func(apiVersion, kind, name, spec string) {
		labels := ""
		if release != "" && kind == w.kind.kind {
			labels = fmt.Sprintf(", labels: {release: %q}", release)
		}
		manifests = append(manifests, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {namespace: %s, name: %s%s }\nspec: %s\n", apiVersion, kind, namespace, name, labels, spec))
	}
	refTo := func(apiVersion, kind, name string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s}", apiVersion, kind, name)
	}
	name, count := w.String(), ""
	if r.count != none {
		count = fmt.Sprintf("%s: %d,", w.kind.field, r.count)
	}
	add(w.kind.apiVersion, w.kind.kind, name, fmt.Sprintf(w.kind.spec, count, name))
	if r.hpa == 0 {
		return manifests
	}

	ref, metric, most := refTo(w.kind.apiVersion, w.kind.kind, name), demand, r.hpa
	switch w.setting {
	case member:
		add("scalebridge.dev/v1", "ScaleGroup", name, fmt.Sprintf("{members: [{name: only, targetRef: %s }] }", ref))
		ref = refTo("scalebridge.dev/v1", "ScaleGroup", name)
	case listed:
		add("scalebridge.dev/v1", "ScaleTarget", name, fmt.Sprintf(`{targetRef: %s, mapping: {replicasPath: '.spec.groups[?(@.name=="%s")].replicas', selector: "{'app': self.metadata.name}"} }`, ref, name))
		ref = refTo("scalebridge.dev/v1", "ScaleTarget", name)
	case blind:
		metric, most = "missing", 20
	}
	hpa := func(name, ref string, least int) {
		add("autoscaling/v2", "HorizontalPodAutoscaler", name, fmt.Sprintf(
			`{scaleTargetRef: %s, minReplicas: %d, maxReplicas: %d, metrics: [{type: External, external: {metric: {name: %s}, target: {type: AverageValue, averageValue: "1"} } }] }`,
			ref, least, most, metric))
	}
	hpa(name, ref, r.hpa)
	if w.setting == canary {
		hpa(name+"-primary", refTo(w.kind.apiVersion, w.kind.kind, name+"-primary"), r.hpa)
	}
	return manifests
}
