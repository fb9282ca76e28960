package fault

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/pkg/apiserver/embeddedetcd"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// Each file here is what one release stored, as lines of an etcd key and then its value. A release
// adds its own, and no file is ever changed.
const fixtures = "testdata/stored"

var record = flag.String("record", "", "Name of a release whose stored bytes to add to "+fixtures+".")

func TestWhatEveryReleaseStoredIsStillServed(t *testing.T) {
	t.Parallel()
	releases, err := os.ReadDir(fixtures)
	if err != nil || len(releases) == 0 {
		t.Fatalf("there are no fixtures: %v", err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			c := clustertest.Start(t, cluster.Options{NoControllerManager: true, Scalebridge: cluster.Installation{NoStart: true}})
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
		})
	}
}

func expectServed(t *testing.T, c *cluster.Cluster, value string) {
	t.Helper()
	var stored unstructured.Unstructured
	clustertest.Must(t, json.Unmarshal([]byte(value), &stored))
	served, err := clustertest.In(t, c, stored.GetNamespace()).Get(stored.GetAPIVersion(), stored.GetKind(), stored.GetName())
	clustertest.Must(t, err)
	// A later release may add fields.
	added := cmp.FilterPath(func(path cmp.Path) bool {
		old, _ := path.Last().Values()
		_, field := path.Last().(cmp.MapIndex)
		return field && !old.IsValid()
	}, cmp.Ignore())
	if diff := cmp.Diff(stored.Object, served.Object, added); diff != "" {
		t.Errorf("%s %s (-stored +served):\n%s", stored.GetKind(), stored.GetName(), diff)
	}
}

func TestRecordWhatThisReleaseStores(t *testing.T) {
	if *record == "" {
		t.Skip("runs with -record=RELEASE")
	}
	c := clustertest.Start(t, cluster.Options{})
	ns := clustertest.In(t, c, metav1.NamespaceDefault)
	ns.Apply(clustertest.ReadFile(t, "testdata/objects.yaml"))
	ns.Kubectl("wait", "--for=condition=Ready", "scaletarget/web", "scalegroup/web", "--timeout=2m")
	ns.Kubectl("scale", "--replicas=3", "dc/web", "scalegroup/web")
	ns.WaitForReadyPods("app=web", 3)
	ns.WaitForReadyPods("app=workers", 3)
	clustertest.Must(t, c.Server.Terminate(t.Context()))

	etcd, err := embeddedetcd.Start(t.Context(), embeddedetcd.Config{Dir: c.Server.Flag("--data-dir")})
	clustertest.Must(t, err)
	defer etcd.Close()
	all, err := etcd.Client.Get(t.Context(), "/registry/", clientv3.WithPrefix())
	clustertest.Must(t, err)
	var fixture []byte
	for _, entry := range all.Kvs {
		// Each release has built-in profiles of its own.
		if key := string(entry.Key); !strings.Contains(key, "/scaleprofiles/") || strings.HasSuffix(key, "/recorded") {
			fixture = fmt.Appendf(fixture, "%s\n%s\n", key, strings.TrimSpace(string(entry.Value)))
		}
	}
	clustertest.Must(t, os.WriteFile(filepath.Join(fixtures, *record), fixture, 0o600))
}
