// Package clustertest is package cluster for tests: its helpers fail the test
// instead of returning errors, and clean up after it.
package clustertest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// Patience is how long Eventually waits. It covers a busy machine, and the 30
// seconds that the controller manager may need to learn of a new kind.
const Patience = 2 * time.Minute

// SkipIfShort skips a test that needs a control plane under go test -short.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a control plane, which -short leaves out")
	}
}

// dependOnSources reads the directories that the server is built and installed
// from. go test notes what a test reads, and would otherwise answer from its
// cache after they have changed.
var dependOnSources = sync.OnceValue(func() error {
	root, err := tools.Root()
	for _, dir := range []string{"artifacts", "cmd", "internal", "pkg"} {
		err = errors.Join(err, filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	return err
})

// Start starts a cluster for one test, and keeps its logs if the test fails.
func Start(t testing.TB, options cluster.Options) *cluster.Cluster {
	t.Helper()
	SkipIfShort(t)
	Must(t, dependOnSources())
	c, err := cluster.Start(t.Context(), options)
	Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			c.Halt()
			t.Logf("the cluster's logs are in %s", c.Dir)
			return
		}
		c.Stop()
	})
	return c
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until check returns nil, or ends the test with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Within(t, Patience, check)
}

// Within is Eventually with a limit of the caller's.
func Within(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	Must(t, cluster.Poll(ctx, func(context.Context) error { return check() }))
}

// Consistently ends the test if check fails at any time during the period.
func Consistently(t testing.TB, period time.Duration, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		elapsed := time.Since(start)
		if err := check(); err != nil {
			t.Fatalf("after %s: %v", elapsed.Round(time.Millisecond), err)
		}
		if elapsed >= period {
			return
		}
	}
}

// Tool returns the path of "oc" or "helm". Where it cannot be installed the
// test is skipped, unless SCALEBRIDGE_REQUIRE_TOOLS is set, as it is in CI.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := tools.Find(t.Context(), name)
	if errors.Is(err, tools.ErrUnavailable) && os.Getenv("SCALEBRIDGE_REQUIRE_TOOLS") == "" {
		t.Skip(err)
	}
	Must(t, err)
	return path
}

// Path returns the absolute form of a path in the repository.
func Path(t testing.TB, path string) string {
	t.Helper()
	root, err := tools.Root()
	Must(t, err)
	return filepath.Join(root, path)
}

// Testdata returns the path of a file or directory among the manifests and
// CRDs of other projects. They are not part of this repository, so the test is
// skipped where they are absent.
func Testdata(t testing.TB, path string) string {
	t.Helper()
	dir := Path(t, "../shared/testdata")
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("needs other projects' manifests: %v", err)
	}
	return filepath.Join(dir, path)
}

// ReadFile returns the content of a file, such as one from Path or Testdata.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	return string(content)
}
