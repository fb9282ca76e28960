// Package operators tests Scalebridge under other projects' real controllers, on the control plane
// of package cluster. They take many minutes to build, so the tests are skipped unless
// SCALEBRIDGE_OPERATORS is set, as `make test-operators` does.
package operators

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// isolatedVariable marks the process that has a network namespace of its own.
const isolatedVariable = "SCALEBRIDGE_OPERATORS_ISOLATED"

// An operator is started once, for all tests.
type operator struct {
	tools.Operator
	// start gets the directories of its programs and of its source. It is nil if the tests start the operator themselves.
	start func(ctx context.Context, bin, source string) error
	// programs are those that it needs beside its own.
	programs []string
}

// operators are those that SCALEBRIDGE_OPERATORS names.
var operators []operator

var known = map[string]operator{
	"argo":    {Operator: tools.ArgoRollouts, start: startArgo},
	"flagger": {Operator: tools.Flagger, start: startFlagger},
	"keda":    {Operator: tools.KEDA, start: startKEDA},
	"kuberay": {Operator: tools.KubeRay, start: startKubeRay},
}

func chosen() []string { return strings.Fields(os.Getenv("SCALEBRIDGE_OPERATORS")) }

// need skips a test of an operator that is not running.
func need(t *testing.T, name string) {
	t.Helper()
	if !slices.Contains(chosen(), name) {
		t.Skipf("OPERATORS does not name %s", name)
	}
}

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	var err error
	for _, name := range chosen() {
		o, ok := known[name]
		if operators = append(operators, o); !ok {
			err = fmt.Errorf("there is no operator %q; choose among %q", name, slices.Sorted(maps.Keys(known)))
		}
	}
	switch ctx := context.Background(); {
	case err != nil:
	case len(operators) == 0:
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
	_, helmErr := tools.Find(ctx, "helm")
	unshare, unshareErr := exec.LookPath("unshare")
	if err := errors.Join(kubernetesErr, serverErr, etcdErr, helmErr, unshareErr); err != nil {
		return err
	}
	for _, o := range operators {
		if _, _, err := o.Install(ctx); err != nil {
			return err
		}
		for _, program := range o.programs {
			if _, err := tools.Find(ctx, program); err != nil {
				return err
			}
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
	if operators = slices.DeleteFunc(operators, func(o operator) bool { return o.start == nil }); len(operators) == 0 {
		if m.Run() != 0 {
			return errors.New("some tests have failed")
		}
		return nil
	}
	options := cluster.Options{NoControllerManager: true}
	if slices.Contains(chosen(), "knative") {
		options.ControllerManagerFlags = []string{"--controllers=endpoints-controller"}
		if options.Scalebridge.Manifest, err = chartWithKnative(ctx); err != nil {
			return err
		}
	}
	if shared, err = cluster.Start(ctx, options); err != nil {
		return err
	}
	if err = startControllers(ctx); err == nil && m.Run() == 0 {
		shared.Stop()
		return nil
	}
	shared.Halt()
	return errors.Join(err, fmt.Errorf("the cluster's logs are in %s", shared.Dir))
}

func chartWithKnative(ctx context.Context) (string, error) {
	helm, helmErr := tools.Find(ctx, "helm")
	root, rootErr := tools.Root()
	if err := errors.Join(helmErr, rootErr); err != nil {
		return "", err
	}
	manifest, err := exec.CommandContext(ctx, helm, "template", "scalebridge", filepath.Join(root, "artifacts", "chart"),
		"--namespace="+cluster.ServerNamespace, "--set=knative.enabled=true").Output()
	return string(manifest), err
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

// listens is ready once a port of loopback accepts a connection.
func listens(port int) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// install applies an operator's own manifests but for their Deployments, and returns the
// kubeconfig of the ServiceAccount that those would run as.
func install(ctx context.Context, namespace, account, source string, patterns ...string) (kubeconfig string, err error) {
	var objects []*unstructured.Unstructured
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(source, pattern)) // The patterns are constants.
		for _, path := range paths {
			manifest, err := os.ReadFile(path)
			if err != nil {
				return "", err
			}
			decoded, err := cluster.Decode(string(manifest))
			if err != nil {
				return "", err
			}
			objects = append(objects, decoded...)
		}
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
