package fault

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const threeMembers = "--set=replicas=3"

func wipe(t *testing.T, server *cluster.Server) {
	t.Helper()
	server.Kill()
	clustertest.Must(t, os.RemoveAll(server.Flag("--data-dir")))
}

func TestThreeServersKeepOneStoreThroughLostVolumes(t *testing.T) {
	t.Parallel()
	encryption := filepath.Join(t.TempDir(), "encryption.yaml")
	clustertest.Must(t, os.WriteFile(encryption, fmt.Appendf(nil, `{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
		"resources": [{"resources": ["*.*"], "providers": [{"secretbox": {"keys": [{"name": "first", "secret": "%s="}]}}]}]}`, strings.Repeat("A", 43)), 0o600))
	c := clustertest.Start(t, cluster.Options{Scalebridge: cluster.Installation{
		Manifest: render(t, threeMembers),
		Flags:    []string{"--encryption-provider-config=" + encryption},
	}})
	ns := clustertest.NewNamespace(t, c)
	deploy(t, ns, "web", 2, "secret-image")
	pods := podUIDs(ns)
	var direct []*cluster.Client
	for _, server := range c.Servers {
		client, err := server.Direct(t.Context())
		clustertest.Must(t, err)
		direct = append(direct, client)
	}
	last := direct[2]
	expectServed := func(client *cluster.Client) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			scale, err := doScale(t.Context(), scaleRequest(client, "GET", ns.Name, "web"))
			if apierrors.IsNotFound(err) || (err == nil && scale.Spec.Replicas != 2) {
				t.Fatalf("the config is lost: %+v, %v", scale, err)
			}
			return err
		})
	}
	expectSeries := func(series ...string) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			metrics, err := last.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
			for _, want := range series {
				if !strings.Contains(string(metrics), "\n"+want+"\n") {
					return errors.Join(err, fmt.Errorf("there is no %s", want))
				}
			}
			return nil
		})
	}

	t.Log("the first loses its volume")
	wipe(t, c.Servers[0])
	expectSeries("scalebridge_store_has_quorum 1", `scalebridge_store_member_up{member="scalebridge-0"} 0`, `scalebridge_store_member_up{member="scalebridge-1"} 1`)
	expectServed(last)
	clustertest.Must(t, c.Servers[0].Start(t.Context()))
	expectServed(direct[0])

	t.Log("the second's volume is put back by a moment, which the others may not have heard of")
	second, earlier := c.Servers[1], t.TempDir()
	second.Freeze()
	clustertest.Must(t, os.CopyFS(earlier, os.DirFS(second.Flag("--data-dir"))))
	second.Thaw()
	clustertest.Eventually(t, func() error { return ns.As(direct[1]).TryApply(config("later", 0, "app:1")) })
	second.Kill()
	second.Args = append(second.Args, "--data-dir="+earlier)
	if err := second.Start(t.Context()); err != nil {
		t.Log("raft has noticed, and panicked")
		clustertest.Must(t, second.Start(t.Context()))
	}
	clustertest.Eventually(t, func() error {
		err := scaleRequest(direct[1], "GET", ns.Name, "later").Do(t.Context()).Error()
		if apierrors.IsNotFound(err) {
			t.Fatal("it serves its earlier copy")
		}
		return err
	})

	t.Log("two lose theirs, and each answer of the third is 503, from the first on")
	wipe(t, c.Servers[0])
	wipe(t, c.Servers[1])
	configs := last.Scalebridge.AppsV1().DeploymentConfigs(ns.Name)
	requests := map[string]func(context.Context) error{
		"a read":  func(ctx context.Context) error { return scaleRequest(last, "GET", ns.Name, "web").Do(ctx).Error() },
		"a write": func(ctx context.Context) error { return scaleWrite(last, ns.Name, "web", "", 2).Do(ctx).Error() },
		"a read of what is absent": func(ctx context.Context) error {
			_, err := configs.Get(ctx, "absent", metav1.GetOptions{})
			return err
		},
		"a list from the cache": func(ctx context.Context) error {
			_, err := configs.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
			return err
		},
	}
	answers := make(chan error)
	for name, request := range requests {
		go func() {
			if err := request(t.Context()); !apierrors.IsServiceUnavailable(err) {
				answers <- errors.Join(fmt.Errorf("%s did not get 503", name), err)
				return
			}
			answers <- nil
		}()
	}
	var wrong []error
	for range requests {
		wrong = append(wrong, <-answers)
	}
	clustertest.Must(t, errors.Join(wrong...))
	expectSeries("scalebridge_store_has_quorum 0")

	t.Log("they wait for the third's snapshot")
	for _, server := range c.Servers[:2] {
		clustertest.Must(t, server.Launch())
	}
	clustertest.Eventually(t, func() error {
		if log := c.Servers[0].LogTail(20); !strings.Contains(log, "the store is on scalebridge-2, but has no quorum") {
			return fmt.Errorf("the first does not say what it waits for:\n%s", log)
		}
		return nil
	})
	backup := filepath.Join(t.TempDir(), "backup.db")
	for _, step := range []struct {
		command string
		server  *cluster.Server
	}{{"snapshot", c.Servers[2]}, {"restore", c.Servers[0]}} {
		if result := ns.Run("", step.server.Path, step.command, "--data-dir", step.server.Flag("--data-dir"), backup); result.ExitCode != 0 {
			t.Fatal(result)
		}
	}
	if content := clustertest.ReadFile(t, backup); strings.Contains(content, "secret-image") || !strings.Contains(content, "k8s:enc:secretbox") {
		t.Error("the snapshot is not encrypted")
	}
	expectExit(t, c.Servers[2], "was replaced under the running server")
	for i, server := range c.Servers {
		clustertest.Must(t, server.Start(t.Context()))
		expectServed(direct[i])
	}
	expectOwned(t, ns, "web-1")
	expectSamePods(t, ns, pods)
}
