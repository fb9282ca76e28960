package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/internal/apiserver/embeddedetcd"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// Each file in these is what one release stored. A release adds its own, and no file is ever changed.
const (
	// fixtures have lines of an etcd key and then its value.
	fixtures = "testdata/stored"
	// hostFixtures have an object of the host cluster on each line, after those whose UIDs it names.
	// The Secret of the certificates is left out: it holds private keys, and expires.
	hostFixtures = "testdata/stored-in-host"
)

// recordedNamespace is the labelled one of testdata/objects.yaml.
const recordedNamespace = "shop"

// withEveryPart returns a manifest for a server that stores all that it can.
func withEveryPart(t *testing.T) string {
	t.Helper()
	return render(t, "--set=knative.enabled=true", `--set=targets.widgets\.example\.com=Patch`)
}

// usingMemory is a load under which each pod of testdata/objects.yaml uses so much of its request.
func usingMemory(percent int64) metrics.Load { return metrics.Load{MemoryBytes: percent << 20} }

func TestWhatEveryReleaseStoredIsStillServed(t *testing.T) {
	t.Parallel()
	releases, err := os.ReadDir(fixtures)
	if err != nil || len(releases) == 0 {
		t.Fatalf("there are no fixtures: %v", err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			options := cluster.Options{NoControllerManager: true, Scalebridge: cluster.Installation{NoStart: true}}
			inHost, err := os.ReadFile(filepath.Join(hostFixtures, release.Name()))
			if !errors.Is(err, fs.ErrNotExist) {
				clustertest.Must(t, err)
				// With no HPA controller, only what is on record can make the server change a count.
				options.NoControllerManager, options.Controllers = false, []string{"deployment-controller", "replicaset-controller", "replicationcontroller-controller"}
				options.Scalebridge.Manifest = withEveryPart(t)
			}
			c := clustertest.Start(t, options)
			host := restoreHost(t, c, string(inHost))
			lines := strings.Split(strings.TrimSpace(clustertest.ReadFile(t, filepath.Join(fixtures, release.Name()))), "\n")
			etcd, err := embeddedetcd.Start(t.Context(), embeddedetcd.Config{Dir: c.Server.Flag("--data-dir")})
			clustertest.Must(t, err)
			for entry := range slices.Chunk(lines, 2) {
				_, err := etcd.Client.Put(t.Context(), entry[0], entry[1])
				clustertest.Must(t, err)
			}
			etcd.Close()
			// While another holds the Lease, no controller brings a status up to date.
			clustertest.Must(t, c.Apply(t.Context(), cluster.ServerNamespace,
				"apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata: {name: scalebridge}\nspec: {holderIdentity: another, leaseDurationSeconds: 3600}"))
			clustertest.Must(t, c.Server.Start(t.Context()))

			for entry := range slices.Chunk(lines, 2) {
				if strings.HasSuffix(entry[0], "/store-identity") {
					record, err := c.Kube.CoreV1().ConfigMaps(cluster.ServerNamespace).Get(t.Context(), "scalebridge-store", metav1.GetOptions{})
					if err != nil || record.Data["identity"] != entry[1] {
						t.Errorf("the store is not known as %s: %v, %v", entry[1], record.Data, err)
					}
					continue
				}
				expectServed(t, c, entry[1])
			}
			if len(host) == 0 {
				return
			}
			for _, obj := range host {
				if obj.GetKind() == "ScaleHold" {
					expectHoldWhole(t, c, obj)
				}
			}

			clustertest.Must(t, c.Kube.CoordinationV1().Leases(cluster.ServerNamespace).Delete(t.Context(), "scalebridge", metav1.DeleteOptions{}))
			t.Run("the guard grants what it had held", func(t *testing.T) { expectGuardRecordRead(t, c, host) })
			t.Run("a retired Revision is remembered", func(t *testing.T) { expectKnativeRecordRead(t, c) })
			t.Run("a config keeps its revisions", func(t *testing.T) { expectRevisionsRead(t, c) })
		})
	}
}

// restoreHost creates the objects of a fixture, and returns them once their pods run. The host
// chooses UIDs, so each new one replaces the old in the objects that follow.
func restoreHost(t *testing.T, c *cluster.Cluster, fixture string) (restored []*unstructured.Unstructured) {
	t.Helper()
	var uids []string
	pods := map[string]int{}
	for line := range strings.Lines(fixture) {
		obj := &unstructured.Unstructured{}
		clustertest.Must(t, obj.UnmarshalJSON([]byte(strings.NewReplacer(uids...).Replace(line))))
		oldUID := obj.GetUID()
		obj.SetUID("")
		clustertest.Must(t, c.ApplyObjects(t.Context(), "", obj))
		resource, err := c.Resource(obj.GroupVersionKind(), obj.GetNamespace())
		clustertest.Must(t, err)
		created, err := resource.Get(t.Context(), obj.GetName(), metav1.GetOptions{})
		clustertest.Must(t, err)
		if kind := obj.GetKind(); kind == "HorizontalPodAutoscaler" || kind == "ScaleHold" {
			created.Object["status"] = obj.Object["status"]
			_, err = resource.UpdateStatus(t.Context(), created, metav1.UpdateOptions{})
			clustertest.Must(t, err)
		}
		if replicas, found, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas"); found {
			pods[obj.GetNamespace()] += int(replicas)
		}
		uids, restored = append(uids, string(oldUID), string(created.GetUID())), append(restored, obj)
	}
	for namespace, count := range pods {
		clustertest.In(t, c, namespace).WaitForReadyPods("", count)
	}
	return restored
}

func expectServed(t *testing.T, c *cluster.Cluster, value string) {
	t.Helper()
	var stored unstructured.Unstructured
	clustertest.Must(t, json.Unmarshal([]byte(value), &stored))
	served, err := clustertest.In(t, c, stored.GetNamespace()).Get(stored.GetAPIVersion(), stored.GetKind(), stored.GetName())
	clustertest.Must(t, err)
	if diff := lost(stored.Object, served.Object); diff != "" {
		t.Errorf("%s %s (-stored +served):\n%s", stored.GetKind(), stored.GetName(), diff)
	}
}

func expectHoldWhole(t *testing.T, c *cluster.Cluster, stored *unstructured.Unstructured) {
	t.Helper()
	served, err := clustertest.In(t, c, stored.GetNamespace()).Get(stored.GetAPIVersion(), stored.GetKind(), stored.GetName())
	clustertest.Must(t, err)
	// The host has given it another UID and age.
	served.Object["metadata"] = stored.Object["metadata"]
	if diff := lost(stored.Object, served.Object); diff != "" {
		t.Errorf("ScaleHold %s (-stored +served):\n%s", stored.GetName(), diff)
	}
}

// lost is a diff without the fields that a later release has added.
func lost(stored, now map[string]any) string {
	return cmp.Diff(stored, now, cmp.FilterPath(func(path cmp.Path) bool {
		old, _ := path.Last().Values()
		_, field := path.Last().(cmp.MapIndex)
		return field && !old.IsValid()
	}, cmp.Ignore()))
}

// expectGuardRecordRead has the server add to a record, which it cannot do without encoding all of it again.
func expectGuardRecordRead(t *testing.T, c *cluster.Cluster, host []*unstructured.Unstructured) {
	at := slices.IndexFunc(host, func(obj *unstructured.Unstructured) bool {
		return obj.GetLabels()["scalebridge.dev/guard-record"] != ""
	})
	if at < 0 {
		t.Fatal("the fixture has no record of the guard")
	}
	decode := func(configMap *unstructured.Unstructured) (record map[string]any, history []any) {
		encoded, _, _ := unstructured.NestedString(configMap.Object, "data", "record.json")
		clustertest.Must(t, json.Unmarshal([]byte(encoded), &record))
		history, _ = record["history"].([]any)
		return record, history
	}
	stored, storedHistory := decode(host[at])
	// The condition tells of the present.
	delete(stored, "condition")

	clustertest.In(t, c, recordedNamespace).SetLoad(usingMemory(60))
	clustertest.Eventually(t, func() error {
		configMap, err := clustertest.In(t, c, cluster.ServerNamespace).Get("v1", "ConfigMap", host[at].GetName())
		if err != nil {
			return err
		}
		record, history := decode(configMap)
		added := len(history) - len(storedHistory)
		if added <= 0 || history[added-1].(map[string]any)["reason"] != "Released" {
			return fmt.Errorf("nothing was released: %v", record)
		}
		record["history"] = history[added:]
		if diff := lost(stored, record); diff != "" {
			t.Errorf("the record (-stored +now):\n%s", diff)
		}
		return nil
	})
}

func expectKnativeRecordRead(t *testing.T, c *cluster.Cluster) {
	s := shop{clustertest.In(t, c, recordedNamespace), t}
	s.Kubectl("scale", "deployment/old", "--replicas=1")
	s.awaitEvent("RevisionRetired", "written back")
	s.Kubectl("label", "revision/old", "serving.knative.dev/routingState=active", "--overwrite")
	s.awaitEvent("RevisionRestored", "from 0 to 1")
}

func expectRevisionsRead(t *testing.T, c *cluster.Cluster) {
	ns := clustertest.In(t, c, metav1.NamespaceDefault)
	ns.Kubectl("scale", "dc/web", "--replicas=4")
	ns.WaitForReadyPods("deployment=web-2", 4)
	if got := ns.Kubectl("get", "dc/web", "-o=jsonpath={.status.latestVersion}"); got != "2" {
		t.Errorf("the latest revision is %s, want 2: the upgrade has started a rollout", got)
	}
	rollback := &appsv1.DeploymentConfigRollback{Name: "web", Spec: appsv1.DeploymentConfigRollbackSpec{Revision: 1, IncludeTemplate: true}}
	first, err := c.Scalebridge.AppsV1().DeploymentConfigs(ns.Name).Rollback(t.Context(), "web", rollback, metav1.CreateOptions{})
	clustertest.Must(t, err)
	if image := first.Spec.Template.Spec.Containers[0].Image; image != "app:1" {
		t.Errorf("the first revision has the image %s, want app:1", image)
	}
}
