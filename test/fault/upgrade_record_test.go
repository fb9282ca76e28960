package fault

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/apiserver/embeddedetcd"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

var record = flag.String("record", "", "Name of a release whose stored bytes to add to "+fixtures+" and "+hostFixtures+".")

func TestRecordWhatThisReleaseStores(t *testing.T) {
	if *record == "" {
		t.Skip("runs with -record=RELEASE")
	}
	if _, err := os.Stat(filepath.Join(fixtures, *record)); err == nil {
		t.Fatalf("%s has been recorded, and a fixture is never rewritten", *record)
	}
	c := clustertest.Start(t, cluster.Options{Scalebridge: cluster.Installation{Manifest: withEveryPart(t)}})
	ns, labelled := clustertest.In(t, c, metav1.NamespaceDefault), clustertest.In(t, c, recordedNamespace)
	ns.Apply(clustertest.ReadFile(t, "testdata/objects.yaml"))
	fakeRevision{name: "old", configuration: "web", generation: 1, annotations: "autoscaling.knative.dev/window: 6s"}.create(t, labelled)
	fakeRevision{name: "serving", configuration: "web", generation: 2, routed: true, ready: true}.create(t, labelled)

	ns.Kubectl("wait", "--for=condition=Ready", "scaletarget/web", "scalegroup/web", "scalegroup/overflow", "--timeout=2m")
	ns.Kubectl("delete", "deployment/gone")
	ns.Kubectl("scale", "--replicas=3", "dc/web", "scalegroup/web")
	waitForRollout(t, ns, "web", 3, "app:1")
	ns.Kubectl("patch", "dc/web", "--type=json", `--patch=[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:2"}]`)
	waitForRollout(t, ns, "web", 3, "app:2")
	ns.WaitForReadyPods("app=workers", 3)
	ns.WaitForReadyPods("app=from", 4)
	ns.Kubectl("patch", "scalegroup/move", "--type=json", `--patch=[{"op": "replace", "path": "/spec/members/1/weight", "value": 1}]`)
	ns.WaitForReadyPods("app in (held, observed)", 16)
	ns.SetLoad(usingMemory(40))

	// The guard's record gets a history from load that is real, and then an increase that is held.
	labelled.WaitForReadyPods("app=web", 8)
	for _, step := range []struct {
		memory int64
		want   string
	}{{40, "IncreaseHeld"}, {60, `"history"`}, {40, "memory is at 40%"}} {
		labelled.SetLoad(usingMemory(step.memory))
		clustertest.Eventually(t, func() error {
			records := ns.Kubectl("get", "configmaps", "--namespace", cluster.ServerNamespace, "--selector=scalebridge.dev/guard-record", "-o=jsonpath={..data.*}")
			if !strings.Contains(records, step.want) {
				return fmt.Errorf("want %s in the guard's record: %s", step.want, records)
			}
			return nil
		})
	}
	labelled.WaitForReadyPods("app=sale", 3)
	shop{labelled, t}.awaitEvent("RevisionRetired", "from 1 to 0")
	ns.Kubectl("wait", "--for=condition=HPALost", "scaletarget/mapped", "--timeout=2m")
	clustertest.Eventually(t, func() error { return everyFieldUsed(t, c) })

	c.ControllerManager.Kill()
	clustertest.Must(t, c.Server.Terminate(t.Context()))
	clustertest.Must(t, errors.Join(
		os.WriteFile(filepath.Join(fixtures, *record), dumpStore(t, c), 0o600),
		os.MkdirAll(hostFixtures, 0o700),
		os.WriteFile(filepath.Join(hostFixtures, *record), dumpHost(t, c), 0o600)))
}

// everyFieldUsed names the fields of scalebridge.dev/v1 that no object sets.
func everyFieldUsed(t *testing.T, c *cluster.Cluster) error {
	client := c.Scalebridge.ScalebridgeV1()
	configs, configsErr := c.Scalebridge.AppsV1().DeploymentConfigs("").List(t.Context(), metav1.ListOptions{})
	targets, targetsErr := client.ScaleTargets("").List(t.Context(), metav1.ListOptions{})
	groups, groupsErr := client.ScaleGroups("").List(t.Context(), metav1.ListOptions{})
	profile, profileErr := client.ScaleProfiles().Get(t.Context(), "recorded", metav1.GetOptions{})
	if err := errors.Join(configsErr, targetsErr, groupsErr, profileErr); err != nil {
		return err
	}
	used, ours := map[string]bool{}, reflect.TypeFor[scalebridgev1.ScaleTarget]().PkgPath()
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			walk(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case reflect.Struct:
			for i := range v.NumField() {
				if field := v.Type().Field(i); v.Type().PkgPath() == ours && !field.Anonymous {
					name := v.Type().Name() + "." + field.Name
					used[name] = used[name] || !v.Field(i).IsZero()
				}
				if v.Type().Field(i).IsExported() {
					walk(v.Field(i))
				}
			}
		}
	}
	for _, objects := range []any{configs.Items, targets.Items, groups.Items, profile} {
		walk(reflect.ValueOf(objects))
	}
	var unused []string
	for name, set := range used {
		if !set {
			unused = append(unused, name)
		}
	}
	if slices.Sort(unused); len(unused) > 0 {
		return fmt.Errorf("add objects to testdata/objects.yaml that use %v", unused)
	}
	return nil
}

func dumpStore(t *testing.T, c *cluster.Cluster) (fixture []byte) {
	t.Helper()
	etcd, err := embeddedetcd.Start(t.Context(), embeddedetcd.Config{Dir: c.Server.Flag("--data-dir")})
	clustertest.Must(t, err)
	defer etcd.Close()
	all, err := etcd.Client.Get(t.Context(), "/registry/", clientv3.WithPrefix())
	clustertest.Must(t, err)
	for _, entry := range all.Kvs {
		// Each release has built-in profiles of its own.
		if key := string(entry.Key); !strings.Contains(key, "/scaleprofiles/") || strings.HasSuffix(key, "/recorded") {
			fixture = fmt.Appendf(fixture, "%s\n%s\n", key, strings.TrimSpace(string(entry.Value)))
		}
	}
	return fixture
}

// dumpHost returns what the server has stored in the host, after the objects that this is about.
func dumpHost(t *testing.T, c *cluster.Cluster) (fixture []byte) {
	t.Helper()
	for _, source := range []struct{ apiVersion, kind, namespace, labels, fields string }{
		{apiVersion: "v1", kind: "Namespace", fields: "metadata.name=" + recordedNamespace},
		// Each release brings its own definition of ScaleHolds.
		{apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", fields: "metadata.name!=scaleholds.policy.scalebridge.dev"},
		{apiVersion: knativeServing, kind: "Revision", namespace: recordedNamespace},
		{apiVersion: knativeAutoscaling, kind: "PodAutoscaler", namespace: recordedNamespace},
		{apiVersion: "apps/v1", kind: "Deployment", namespace: recordedNamespace},
		{apiVersion: "apps/v1", kind: "ReplicaSet", namespace: recordedNamespace, labels: "!pod-template-hash"},
		{apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", namespace: recordedNamespace},
		{apiVersion: "policy.scalebridge.dev/v1", kind: "ScaleHold", namespace: recordedNamespace},
		{apiVersion: "v1", kind: "ReplicationController", namespace: metav1.NamespaceDefault},
		{apiVersion: "v1", kind: "ConfigMap", namespace: cluster.ServerNamespace, fields: "metadata.name!=kube-root-ca.crt"},
	} {
		resource, err := c.Resource(schema.FromAPIVersionAndKind(source.apiVersion, source.kind), source.namespace)
		clustertest.Must(t, err)
		list, err := resource.List(t.Context(), metav1.ListOptions{LabelSelector: source.labels, FieldSelector: source.fields})
		clustertest.Must(t, err)
		for _, obj := range list.Items {
			obj.SetManagedFields(nil)
			obj.SetResourceVersion("")
			line, err := json.Marshal(obj.Object)
			clustertest.Must(t, err)
			fixture = fmt.Appendf(fixture, "%s\n", line)
		}
	}
	return fixture
}
