package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// A citizen is one of the namespaced kinds, under one group, as the rest of Kubernetes sees it.
type citizen struct{ group, kind, spec string }

const citizenConfigSpec = `{replicas: 1, template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: app, image: "app:1"}]}}}`

var citizens = []citizen{
	{"apps.scalebridge.dev", "DeploymentConfig", citizenConfigSpec},
	{"apps.openshift.io", "DeploymentConfig", citizenConfigSpec},
	{"scalebridge.dev", "ScaleTarget", `{targetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}}`},
	{"scalebridge.dev", "ScaleGroup", `{policy: Observe, members: [{name: a, targetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}}]}`},
}

func (c citizen) resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: c.group, Version: "v1", Resource: strings.ToLower(c.kind) + "s"}
}

func (c citizen) in(ns *clustertest.Namespace) dynamic.ResourceInterface {
	return ns.Client.Dynamic.Resource(c.resource()).Namespace(ns.Name)
}

// manifest takes further fields of metadata, in flow style.
func (c citizen) manifest(name, metadata string) string {
	return fmt.Sprintf("apiVersion: %s/v1\nkind: %s\nmetadata: {name: %s, %s}\nspec: %s\n", c.group, c.kind, name, metadata, strings.ReplaceAll(c.spec, "NAME", name))
}

// twin is the same kind under its other group, if it has one.
func (c citizen) twin() citizen {
	for _, other := range citizens {
		if other.kind == c.kind && other.group != c.group {
			return other
		}
	}
	return c
}

func forEachCitizen(t *testing.T, test func(*testing.T, *clustertest.Namespace, citizen)) {
	t.Helper()
	for _, c := range citizens {
		t.Run(c.kind+"."+c.group, func(t *testing.T) {
			t.Parallel()
			test(t, newNamespace(t), c)
		})
	}
}

func citizenWaitUntilGone(t *testing.T, ns *clustertest.Namespace, apiVersion, kind, name string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		if _, err := ns.Get(apiVersion, kind, name); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%s %s is not gone", kind, name), err)
		}
		return nil
	})
}

// citizenOwnedBy returns the metadata of a dependent of an object.
func citizenOwnedBy(t *testing.T, ns *clustertest.Namespace, apiVersion, kind, name string) string {
	t.Helper()
	owner, err := ns.Get(apiVersion, kind, name)
	clustertest.Must(t, err)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q, blockOwnerDeletion: true}]", apiVersion, kind, name, owner.GetUID())
}

func citizenConfigMap(name, metadata string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, %s}", name, metadata)
}

func TestGarbageCollectionFollowsEachPolicy(t *testing.T) {
	t.Parallel()
	forEachCitizen(t, func(t *testing.T, ns *clustertest.Namespace, c citizen) {
		api := c.group + "/v1"
		for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
			name, pods := strings.ToLower(string(policy)), 0
			if c.kind == "DeploymentConfig" {
				pods = 1
			}
			ns.Apply(c.manifest(name, ""))
			ns.Apply(citizenConfigMap(name, citizenOwnedBy(t, ns, api, c.kind, name)))
			ns.WaitForReadyPods("app="+name, pods)
			citizenWaitForCollector(t, ns, c)

			clustertest.Must(t, c.in(ns).Delete(t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &policy}))
			citizenWaitUntilGone(t, ns, api, c.kind, name)
			if policy != metav1.DeletePropagationOrphan {
				citizenWaitUntilGone(t, ns, "v1", "ConfigMap", name)
				ns.WaitForReadyPods("app="+name, 0)
				continue
			}
			clustertest.Consistently(t, time.Second, func() error {
				dependent, err := ns.Get("v1", "ConfigMap", name)
				if left := len(ns.Pods("app=" + name)); err == nil && (len(dependent.GetOwnerReferences()) > 0 || left != pods) {
					return fmt.Errorf("%d of %d pods are left, and a dependent has the owners %v", left, pods, dependent.GetOwnerReferences())
				}
				return err
			})
		}
	})
}

// citizenWaitForCollector has an object of ours collected as a dependent. The collector orphans only
// the dependents that it has seen, and after this it has seen the ConfigMaps made before.
func citizenWaitForCollector(t *testing.T, ns *clustertest.Namespace, c citizen) {
	t.Helper()
	ns.Apply(citizenConfigMap("parent", ""))
	ns.Apply(c.manifest("child", citizenOwnedBy(t, ns, "v1", "ConfigMap", "parent")))
	clustertest.Must(t, ns.Client.Kube.CoreV1().ConfigMaps(ns.Name).Delete(t.Context(), "parent", metav1.DeleteOptions{}))
	citizenWaitUntilGone(t, ns, c.group+"/v1", c.kind, "child")
}

func TestANamespaceWithEveryKindCanBeDeleted(t *testing.T) {
	// It is not parallel, or it would queue behind the namespaces of all the others.
	ns := newNamespace(t)
	for i, c := range citizens {
		ns.Apply(c.manifest(fmt.Sprint("object-", i), ""))
	}
	clustertest.Must(t, shared.Kube.CoreV1().Namespaces().Delete(t.Context(), ns.Name, metav1.DeleteOptions{}))
	citizenWaitUntilGone(t, ns, "v1", "Namespace", ns.Name)
	for _, c := range citizens {
		if list, err := c.in(ns).List(t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) > 0 {
			t.Errorf("%s outlived its namespace: %v, %v", c.kind, list, err)
		}
	}
}

func TestInformersSyncOnEmptyAndFullCollections(t *testing.T) {
	t.Parallel()
	forEachCitizen(t, func(t *testing.T, ns *clustertest.Namespace, c citizen) {
		var informers []cache.SharedIndexInformer
		for objects := range 3 {
			for _, informer := range []cache.SharedIndexInformer{
				dynamicinformer.NewFilteredDynamicInformer(ns.Client.Dynamic, c.resource(), ns.Name, 0, nil, nil).Informer(),
				metadatainformer.NewFilteredMetadataInformer(metadata.NewForConfigOrDie(ns.Client.Config), c.resource(), ns.Name, 0, nil, nil).Informer(),
			} {
				go informer.RunWithContext(t.Context())
				informers = append(informers, informer)
			}
			// The earlier informers must have followed by their watches.
			clustertest.Eventually(t, func() error {
				for i, informer := range informers {
					if have := len(informer.GetStore().ListKeys()); !informer.HasSynced() || have != objects {
						return fmt.Errorf("informer %d has %d of %d objects; synced: %t", i, have, objects, informer.HasSynced())
					}
				}
				return nil
			})
			ns.Apply(c.manifest(fmt.Sprint("object-", objects), ""))
		}
	})
}

func TestOurKindsAreListedAndWatchedAfterATargetsKindIsUninstalled(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	group := ns.Name + ".example.com"
	ns.Apply(strings.ReplaceAll(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.GROUP}
spec:
  group: GROUP
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: GROUP, labels: {scalebridge.dev/aggregate-to-targets: "true"}}
rules: [{apiGroups: [GROUP], resources: [widgets], verbs: [get, list, watch, patch]}]
---
apiVersion: GROUP/v1
kind: Widget
metadata: {name: widget}
spec: {count: 1}`, "GROUP", group))
	target := citizen{"scalebridge.dev", "ScaleTarget", `{targetRef: {apiVersion: ` + group + `/v1, kind: Widget, name: widget}, mapping: {replicasPath: .spec.count, selector: '"app=widget"'}}`}
	ns.Apply(target.manifest("widget", ""))
	ns.Kubectl("wait", "--for=condition=Ready", "scaletarget/widget", "--timeout=2m")

	ns.Kubectl("delete", "crd/widgets."+group, "clusterrole/"+group)
	// kubectl waits by listing and watching.
	ns.Kubectl("wait", "--for=condition=Ready=false", "scaletarget/widget", "--timeout=2m")
	if _, err := target.in(ns).Get(t.Context(), "widget", metav1.GetOptions{}, "scale"); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("its Scale: %v, want 503", err)
	}
	ns.Kubectl("get", "scaletargets,scalegroups,scaleprofiles,deploymentconfigs")
}
