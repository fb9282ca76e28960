// Package operators tests the guard under other projects' real controllers, on the control plane
// of package cluster. They take many minutes to build, so the tests are skipped unless
// SCALEBRIDGE_OPERATORS is set, as `make test-operators` does.
package operators

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// isolatedVariable marks the process that has a network namespace of its own.
const isolatedVariable = "SCALEBRIDGE_OPERATORS_ISOLATED"

// An operator is started once, for all tests.
type operator struct {
	tools.Operator
	// start gets the directories of its programs and of its source.
	start func(ctx context.Context, bin, source string) error
}

var operators = []operator{{tools.ArgoRollouts, startArgo}}

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	var err error
	switch ctx := context.Background(); {
	case os.Getenv("SCALEBRIDGE_OPERATORS") == "":
		fmt.Println("skipping the tests of real operators: run make test-operators")
	case os.Getenv(isolatedVariable) == "":
		err = isolate(ctx)
	default:
		err = run(ctx, m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// isolate starts this process over with only loopback, because operators listen on every address.
// Whatever needs a download is installed first.
func isolate(ctx context.Context) error {
	_, kubernetesErr := tools.Kubernetes(ctx, "")
	_, serverErr := tools.Build(ctx, "./cmd/apiserver")
	_, etcdErr := tools.Build(ctx, "./test/cluster/etcdmember")
	unshare, unshareErr := exec.LookPath("unshare")
	if err := errors.Join(kubernetesErr, serverErr, etcdErr, unshareErr); err != nil {
		return err
	}
	for _, o := range operators {
		if _, _, err := o.Install(ctx); err != nil {
			return err
		}
	}
	args := []string{unshare, "--net"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	args = slices.Concat(args, []string{"sh", "-c", `ip link set lo up && exec "$0" "$@"`}, os.Args)
	return syscall.Exec(unshare, args, append(os.Environ(), isolatedVariable+"=1"))
}

func run(ctx context.Context, m *testing.M) (err error) {
	if shared, err = cluster.Start(ctx, cluster.Options{NoControllerManager: true}); err != nil {
		return err
	}
	if err = startControllers(ctx); err == nil && m.Run() == 0 {
		shared.Stop()
		return nil
	}
	shared.Halt()
	return errors.Join(err, fmt.Errorf("the cluster's logs are in %s", shared.Dir))
}

func startControllers(ctx context.Context) error {
	for _, o := range operators {
		bin, source, err := o.Install(ctx)
		if err != nil {
			return err
		}
		if err := o.start(ctx, bin, source); err != nil {
			return err
		}
	}
	// It starts last because it reads discovery only every 30 seconds.
	return shared.ControllerManager.Start(ctx)
}

// install applies an operator's own manifest but for its Deployments, and returns the
// kubeconfig of the ServiceAccount that they would run as.
func install(ctx context.Context, path, namespace, account string) (kubeconfig string, err error) {
	manifest, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	objects, err := cluster.Decode(string(manifest))
	if err != nil {
		return "", err
	}
	if err := shared.EnsureNamespace(ctx, namespace); err != nil {
		return "", err
	}
	for _, obj := range objects {
		if obj.GetKind() == "Deployment" {
			continue
		}
		if err := shared.ApplyObjects(ctx, namespace, obj); err != nil {
			return "", err
		}
	}
	client, err := shared.ServiceAccount(ctx, namespace, account)
	if err != nil {
		return "", err
	}
	return client.Kubeconfig, nil
}
