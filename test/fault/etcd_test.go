package fault

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestAFailingEtcdCostsNoPod(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true, NoControllerManager: true})
	etcd, err := c.StartEtcd(t.Context(), 1, 8<<20)
	clustertest.Must(t, err)
	clustertest.Must(t, c.Install(t.Context(), cluster.Installation{Flags: etcd.Flags()}))
	clustertest.Must(t, c.ControllerManager.Start(t.Context()))
	member, namespace := etcd.Members[0], clustertest.NewNamespace(t, c)
	deploy(t, namespace, "web", 2, "app:1")

	// recovers needs the same server process to take a write, and its controller to act on it.
	recovers := func(t *testing.T, ns *clustertest.Namespace, replicas int) {
		clustertest.Eventually(t, func() error {
			_, err := doScale(t.Context(), scaleWrite(c.Client, ns.Name, "web", "", int32(replicas)))
			return errors.Join(err, c.Server.Ready(t.Context()))
		})
		ns.WaitForReadyPods("app=web", replicas)
	}

	t.Run("down", func(t *testing.T) {
		ns := clustertest.In(t, c, namespace.Name)
		pods := podUIDs(ns)
		member.Kill()
		expectOnlyServerErrors(t, ns)
		clustertest.Eventually(t, func() error {
			if c.Server.Ready(t.Context()) == nil {
				return errors.New("the server is still ready")
			}
			return nil
		})
		direct, err := c.Server.Direct(t.Context())
		clustertest.Must(t, err)
		if err := direct.Kube.Discovery().RESTClient().Get().AbsPath("/livez").Do(t.Context()).Error(); err != nil {
			t.Errorf("the liveness probe fails, so the kubelet would restart the server: %v", err)
		}
		expectPodsToSurviveCollection(t, ns, pods, missingConfigMap)
		clustertest.Must(t, member.Start(t.Context()))
		recovers(t, ns, 3)
	})

	t.Run("full", func(t *testing.T) {
		ns := clustertest.In(t, c, namespace.Name)
		pods := podUIDs(ns)
		clustertest.Eventually(t, func() error {
			if _, err := etcd.Client.Put(t.Context(), "ballast", strings.Repeat("x", 1<<20)); !errors.Is(err, rpctypes.ErrNoSpace) {
				return errors.Join(errors.New("etcd is not full"), err)
			}
			return nil
		})
		if _, err := doScale(t.Context(), scaleWrite(c.Client, ns.Name, "web", "", 9)); !isServerError(err) {
			t.Errorf("a write got %v, want 5xx", err)
		}
		if scale, err := doScale(t.Context(), scaleRequest(c.Client, "GET", ns.Name, "web")); err != nil || int(scale.Spec.Replicas) != len(pods) {
			t.Errorf("a read got %d and %v, want %d", scale.Spec.Replicas, err, len(pods))
		}
		expectSamePods(t, ns, pods)

		// What the operator of that etcd does.
		deleted, err := etcd.Client.Delete(t.Context(), "ballast")
		clustertest.Must(t, err)
		_, compactErr := etcd.Client.Compact(t.Context(), deleted.Header.Revision, clientv3.WithCompactPhysical())
		_, defragmentErr := etcd.Client.Defragment(t.Context(), etcd.Endpoints[0])
		_, disarmErr := etcd.Client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
		clustertest.Must(t, errors.Join(compactErr, defragmentErr, disarmErr))
		recovers(t, ns, 4)
	})

	// With its old token and a higher revision, nothing tells the server that this is not the same store.
	t.Run("restored under the running server", func(t *testing.T) {
		ns := clustertest.In(t, c, namespace.Name)
		snapshot, err := etcd.Client.Snapshot(t.Context())
		clustertest.Must(t, err)
		content, err := io.ReadAll(snapshot)
		backup := filepath.Join(t.TempDir(), "backup.db")
		clustertest.Must(t, errors.Join(err, snapshot.Close(), os.WriteFile(backup, content, 0o600)))
		deploy(t, ns, "newer", 1, "app:1")
		pods := podUIDs(ns)

		member.Kill()
		restoreMember(t, member.Args[0], backup, "")
		clustertest.Must(t, member.Start(t.Context()))
		clustertest.Eventually(t, func() error {
			if _, err := ns.Get(configAPI, "DeploymentConfig", "newer"); !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("the config that is newer than the backup is not 404"), err)
			}
			return nil
		})
		expectPodsToSurviveCollection(t, ns, pods, missingConfig)
		deploy(t, ns, "newer", 1, "app:1")
		expectSamePods(t, ns, pods)
	})

	t.Run("wiped under the running server", func(t *testing.T) {
		ns := clustertest.In(t, c, namespace.Name)
		pods := podUIDs(ns)
		member.Kill()
		clustertest.Must(t, os.RemoveAll(strings.TrimSuffix(member.Args[0], ".yaml")))
		clustertest.Must(t, member.Start(t.Context()))
		expectOnlyServerErrors(t, ns)
		expectExit(t, c.Server, "was replaced under the running server")
		clustertest.Must(t, c.Server.Launch())
		expectExit(t, c.Server, "--accept-new-store=")
		expectSamePods(t, ns, pods)
	})
}

// expectOnlyServerErrors makes the requests by which the garbage collector would conclude that an owner is gone.
func expectOnlyServerErrors(t *testing.T, ns *clustertest.Namespace) {
	t.Helper()
	client := ns.Client.Scalebridge.AppsV1().RESTClient()
	requests := map[string]string{"/web": "", "/web/scale": "", "/other": "", "": "0"}
	errs := make(chan error)
	for path, version := range requests {
		go func() {
			err := client.Get().AbsPath("/apis", configAPI, "namespaces", ns.Name, "deploymentconfigs"+path).
				Param("resourceVersion", version).Param("timeout", "10s").MaxRetries(0).Do(t.Context()).Error()
			// A server that has found its store replaced is stopping, and sends requests away with 429.
			if isServerError(err) || apierrors.IsTooManyRequests(err) {
				errs <- nil
				return
			}
			errs <- errors.Join(fmt.Errorf("GET deploymentconfigs%s got neither 5xx nor 429", path), err)
		}()
	}
	for range requests {
		if err := <-errs; err != nil {
			t.Error(err)
		}
	}
}
