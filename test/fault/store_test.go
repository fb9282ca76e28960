package fault

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestAnOldBackupCostsNoPod(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{})
	ns := clustertest.NewNamespace(t, c)
	store := func(command, file string) clustertest.Result {
		return ns.Run("", c.Server.Path, command, "--data-dir", c.Server.Flag("--data-dir"), file)
	}
	deploy(t, ns, "unchanged", 2, "app:1")
	deploy(t, ns, "redeployed", 2, "app:1")
	backup := filepath.Join(t.TempDir(), "backup.db")
	if result := store("snapshot", backup); result.ExitCode != 0 {
		t.Fatal(result)
	}
	deploy(t, ns, "redeployed", 2, "app:2")
	deploy(t, ns, "newer", 2, "app:1")
	pods := podUIDs(ns)

	if result := store("restore", backup); result.ExitCode == 0 {
		t.Fatalf("restored under a running server: %s", result)
	}
	clustertest.Must(t, c.Server.Terminate(t.Context()))
	if result := store("restore", backup); result.ExitCode != 0 {
		t.Fatal(result)
	}
	clustertest.Must(t, c.Server.Start(t.Context()))

	if _, err := ns.Get(configAPI, "DeploymentConfig", "newer"); !apierrors.IsNotFound(err) {
		t.Fatalf("a config that is newer than the backup: %v, want 404", err)
	}
	expectOrphaned(t, ns, "newer-1")
	expectOwned(t, ns, "unchanged-1")
	expectPodsToSurviveCollection(t, ns, pods, missingConfig)

	ns.Apply(config("newer", 2, "app:1"))
	ns.Apply(config("redeployed", 2, "app:2"))
	expectOwned(t, ns, "newer-1")
	expectSamePods(t, ns, pods)
}

func TestALostStoreCostsNoPod(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{})
	ns := clustertest.NewNamespace(t, c)
	deploy(t, ns, "web", 2, "app:1")
	deploy(t, ns, "web", 2, "app:2")
	pods := podUIDs(ns)
	configs := c.Scalebridge.AppsV1().DeploymentConfigs(ns.Name)
	before, err := configs.List(t.Context(), metav1.ListOptions{})
	clustertest.Must(t, err)
	record, err := c.Kube.CoreV1().ConfigMaps(cluster.ServerNamespace).Get(t.Context(), "scalebridge-store", metav1.GetOptions{})
	clustertest.Must(t, err)
	accept := "--accept-new-store=" + record.Data["identity"]

	c.Server.Kill()
	dir := c.Server.Flag("--data-dir")
	clustertest.Must(t, os.Rename(dir, dir+".lost"))
	for _, flags := range [][]string{nil, {"--accept-new-store=another"}} {
		c.Server.Args = append(c.Server.Args, flags...)
		clustertest.Must(t, c.Server.Launch())
		expectExit(t, c.Server, accept)
	}

	c.Server.Args = append(c.Server.Args, accept)
	clustertest.Must(t, c.Server.Start(t.Context()))
	expectOrphaned(t, ns, "web-2")
	// The new store is far behind the resourceVersion that clients have, and they must not wait for it.
	if _, err := configs.Watch(t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion + "00"}); !apierrors.IsResourceExpired(err) {
		t.Errorf("a watch that continues from the lost store: %v, want 410", err)
	}
	expectPodsToSurviveCollection(t, ns, pods, missingConfig)
	ns.Apply(config("web", 2, "app:2"))
	expectOwned(t, ns, "web-2")
	expectSamePods(t, ns, pods)

	// The flag was for one change of store. Left in place, it does not let the lost one back in.
	c.Server.Kill()
	c.Server.Args = append(c.Server.Args, "--data-dir="+dir+".lost")
	clustertest.Must(t, c.Server.Launch())
	expectExit(t, c.Server, "is a different one")
}

func expectOrphaned(t *testing.T, ns *clustertest.Namespace, name string) {
	t.Helper()
	rc, err := ns.Get("v1", "ReplicationController", name)
	clustertest.Must(t, err)
	if owners := rc.GetOwnerReferences(); len(owners) > 0 {
		t.Fatalf("the server is serving, and %s is still owned by %v", name, owners)
	}
	clustertest.Eventually(t, func() error {
		events, err := ns.Client.Kube.CoreV1().Events(ns.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Orphaned,involvedObject.name=" + name})
		if err == nil && len(events.Items) == 0 {
			return errors.New("no Event tells of the orphaning")
		}
		return err
	})
}

func expectOwned(t *testing.T, ns *clustertest.Namespace, name string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		rc, err := ns.Get("v1", "ReplicationController", name)
		if err == nil && metav1.GetControllerOf(rc) == nil {
			return fmt.Errorf("%s has no owner", name)
		}
		return err
	})
}
