package fault

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const encryptionConfig = `
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: ["*.*"]
  providers: [{secretbox: {keys: [{name: first, secret: %s}]}}]
`

func TestAnEncryptedStoreServesScalesAndItsBackupNeedsTheKey(t *testing.T) {
	t.Parallel()
	secret := t.TempDir()
	useKey := func(key string) {
		content := fmt.Appendf(nil, encryptionConfig, base64.StdEncoding.EncodeToString([]byte(key)))
		clustertest.Must(t, os.WriteFile(filepath.Join(secret, "encryption.yaml"), content, 0o600))
	}
	key := (rand.Text() + rand.Text())[:32]
	useKey(key)
	c := clustertest.Start(t, cluster.Options{Scalebridge: cluster.Installation{
		Manifest: render(t, "--set=extraArgs={--encryption-provider-config=/etc/encryption/encryption.yaml}",
			`--set-json=extraVolumes=[{"name": "encryption", "secret": {"secretName": "scalebridge-encryption"}}]`,
			`--set-json=extraVolumeMounts=[{"name": "encryption", "mountPath": "/etc/encryption"}]`),
		Volumes: map[string]string{"encryption": secret},
	}})
	ns := clustertest.NewNamespace(t, c)
	expectReplicas := func(want int32) {
		t.Helper()
		scale, err := doScale(t.Context(), scaleRequest(c.Client, http.MethodGet, ns.Name, "web"))
		if err != nil || scale.Spec.Replicas != want {
			t.Fatalf("the Scale has %d replicas (%v), want %d", scale.Spec.Replicas, err, want)
		}
	}
	store := func(command, file string) {
		t.Helper()
		if result := ns.Run("", c.Server.Path, command, "--data-dir", c.Server.Flag("--data-dir"), file); result.ExitCode != 0 {
			t.Fatal(result)
		}
	}

	const image = "secret-image:1"
	deploy(t, ns, "web", 1, image)
	ns.Apply(`{"apiVersion": "scalebridge.dev/v1", "kind": "ScaleTarget", "metadata": {"name": "web", "annotations": {"note": "` + image + `"}},
		"spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "absent"}}}`)
	for _, replicas := range []int32{2, 3} {
		_, err := doScale(t.Context(), scaleWrite(c.Client, ns.Name, "web", "", replicas))
		clustertest.Must(t, err)
		expectReplicas(replicas)
	}
	ns.WaitForReadyPods("app=web", 3)
	pods := podUIDs(ns)

	backup := filepath.Join(t.TempDir(), "backup.db")
	store("snapshot", backup)
	files, err := filepath.Glob(filepath.Join(c.Server.Flag("--data-dir"), "member", "*", "*"))
	clustertest.Must(t, err)
	for _, file := range append(files, backup) {
		content, err := os.ReadFile(file)
		clustertest.Must(t, err)
		if bytes.Contains(content, []byte(image)) {
			t.Errorf("%s has an object in the clear", file)
		}
		if file == backup && !bytes.Contains(content, []byte("k8s:enc:secretbox:v1:first:")) {
			t.Error("the backup has no encrypted object")
		}
	}

	// A config that cannot be decrypted must not pass for one that is gone.
	clustertest.Must(t, c.Server.Terminate(t.Context()))
	store("restore", backup)
	useKey(strings.Repeat("x", len(key)))
	clustertest.Must(t, c.Server.Launch())
	clustertest.Eventually(t, func() error {
		if log := c.Server.LogTail(1000); !strings.Contains(log, "output array was not large enough for encryption") {
			return fmt.Errorf("the server has not failed to decrypt:\n%s", log)
		}
		return nil
	})
	expectSamePods(t, ns, pods)

	useKey(key)
	clustertest.Must(t, c.Server.Restart(t.Context()))
	expectReplicas(3)
	expectOwned(t, ns, "web-1")
	expectSamePods(t, ns, pods)
}
