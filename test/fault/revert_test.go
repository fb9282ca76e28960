package fault

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// twinTargets are two ScaleTargets, each with a Deployment of its name. Their names are their externalChanges.
type twinTargets struct {
	*clustertest.Namespace
	t *testing.T
}

// newTwinTargets scales both to 3.
func newTwinTargets(t *testing.T, c *cluster.Cluster) twinTargets {
	t.Helper()
	twins := twinTargets{clustertest.NewNamespace(t, c), t}
	for _, policy := range []string{"Revert", "Accept"} {
		name := strings.ToLower(policy)
		twins.Apply(shopWorkload("Deployment", name, "{app: "+name+"}", 1, "") + fmt.Sprintf(`---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: %s}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, externalChanges: %s}`, name, policy))
		twins.Kubectl("wait", "--for=condition=Ready", "scaletarget/"+name, "--timeout=2m")
		twins.Kubectl("scale", "scaletarget/"+name, "--replicas=3")
	}
	return twins
}

// expectToStay waits until the status has a count, and no other to put back.
func (w twinTargets) expectToStay(name string, want int32) {
	w.t.Helper()
	clustertest.Eventually(w.t, func() error {
		target, err := w.Client.Scalebridge.ScalebridgeV1().ScaleTargets(w.Name).Get(w.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status := target.Status
		if got := w.Kubectl("get", "deployment", name, "-o=jsonpath={.spec.replicas}"); got != strconv.Itoa(int(want)) {
			w.t.Fatalf("%s has the count %s, want %d; its history is %+v", name, got, want, status.History)
		}
		if *status.DesiredReplicas != want || name == "revert" && *status.LastWrittenReplicas != want {
			return fmt.Errorf("%s has the status %+v", name, status)
		}
		return nil
	})
}

func TestAFullEtcdTakesNoWriteThatItWouldRevert(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true, NoMetrics: true, Controllers: []string{}})
	etcd, err := c.StartEtcd(t.Context(), 1, 8<<20)
	clustertest.Must(t, err)
	clustertest.Must(t, c.Install(t.Context(), cluster.Installation{Flags: etcd.Flags()}))
	twins := newTwinTargets(t, c)
	clustertest.Eventually(t, func() error {
		if _, err := etcd.Client.Put(t.Context(), "ballast", strings.Repeat("x", 1<<20)); !errors.Is(err, rpctypes.ErrNoSpace) {
			return errors.Join(errors.New("etcd is not full"), err)
		}
		return nil
	})

	twins.Kubectl("scale", "scaletarget/accept", "--replicas=9")
	want := int32(9)
	if result := twins.TryKubectl("", "scale", "scaletarget/revert", "--replicas=9"); result.ExitCode != 0 {
		if want = 3; !strings.Contains(result.Stderr, "space exceeded") {
			t.Errorf("the refusal does not say why: %s", result)
		}
	}

	deleted, err := etcd.Client.Delete(t.Context(), "ballast")
	clustertest.Must(t, err)
	_, compactErr := etcd.Client.Compact(t.Context(), deleted.Header.Revision, clientv3.WithCompactPhysical())
	_, defragmentErr := etcd.Client.Defragment(t.Context(), etcd.Endpoints[0])
	_, disarmErr := etcd.Client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
	clustertest.Must(t, errors.Join(compactErr, defragmentErr, disarmErr))
	twins.expectToStay("accept", 9)
	twins.expectToStay("revert", want)
	twins.Kubectl("scale", "scaletarget/revert", "--replicas=8")
	twins.expectToStay("revert", 8)
}

func TestARestoreRevertsNoWriteThatIsNewerThanTheBackup(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoMetrics: true, Controllers: []string{}})
	twins, backup := newTwinTargets(t, c), filepath.Join(t.TempDir(), "backup.db")
	store := func(command string) {
		t.Helper()
		if result := twins.Run("", c.Server.Path, command, "--data-dir", c.Server.Flag("--data-dir"), backup); result.ExitCode != 0 {
			t.Fatal(result)
		}
	}
	store("snapshot")
	twins.Kubectl("scale", "scaletarget/accept", "scaletarget/revert", "--replicas=9")
	clustertest.Must(t, c.Server.Terminate(t.Context()))
	store("restore")
	// An apply takes the field, so that nothing shows who wrote the count.
	twins.Apply(shopWorkload("Deployment", "revert", "{app: revert}", 9, ""))
	clustertest.Must(t, c.Server.Start(t.Context()))
	twins.expectToStay("accept", 9)
	twins.expectToStay("revert", 9)

	t.Log("After a mere restart, a change that the server has missed is still put back.")
	clustertest.Must(t, c.Server.Terminate(t.Context()))
	twins.Apply(shopWorkload("Deployment", "revert", "{app: revert}", 1, ""))
	clustertest.Must(t, c.Server.Start(t.Context()))
	twins.Kubectl("wait", "deployment/revert", "--for=jsonpath={.spec.replicas}=9", "--timeout=2m")
}
