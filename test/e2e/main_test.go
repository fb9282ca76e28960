// Package e2e tests Scalebridge as its users meet it: through a real
// kube-apiserver, with the real HorizontalPodAutoscaler, kubectl and oc.
//
// The tests share one cluster. A parallel test keeps to its own namespace. A
// test that is not parallel has the cluster to itself, and may restart parts of
// it if it leaves them running.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// parallelism replaces go test's default, the number of cores: these tests
// mostly wait.
const parallelism = "8"

// shared is the cluster of every test that needs no special one.
var shared *cluster.Cluster

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// The command line, parsed next, has the last word.
	if err := flag.Set("test.parallel", parallelism); err != nil {
		return err
	}
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipping the end-to-end tests: they need a control plane, which -short leaves out")
		return nil
	}
	// Safe scale-in does nothing without its label, so every other test also shows that.
	shared, err = cluster.Start(context.Background(), cluster.Options{Scalebridge: cluster.Installation{Set: []string{"scaleIn.enabled=true"}}})
	if err != nil {
		return err
	}
	if m.Run() != 0 {
		shared.Halt()
		return fmt.Errorf("the shared cluster's logs are in %s", shared.Dir)
	}
	shared.Stop()
	if slices.ContainsFunc([]string{"test.run", "test.skip", "test.list"}, func(name string) bool { return flag.Lookup(name).Value.String() != "" }) {
		return nil
	}
	return allAdviceWasFollowed()
}

// newNamespace gives a test a namespace of its own in the shared cluster.
func newNamespace(t *testing.T) *clustertest.Namespace {
	t.Helper()
	return clustertest.NewNamespace(t, shared)
}
