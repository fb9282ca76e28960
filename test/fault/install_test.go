package fault

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

func TestInstallingLeavesAnotherServersAPIServiceAlone(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true, NoControllerManager: true})
	ns := clustertest.NewNamespace(t, c)
	ns.Apply(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.apps.openshift.io}
spec: {group: apps.openshift.io, version: v1, groupPriorityMinimum: 9900, versionPriority: 15, service: {namespace: openshift-apiserver, name: api}}`)
	spec := func() any {
		theirs, err := c.Dynamic.Resource(cluster.APIServices).Get(t.Context(), "v1.apps.openshift.io", metav1.GetOptions{})
		clustertest.Must(t, err)
		return theirs.Object["spec"]
	}
	before := spec()

	helm := clustertest.Tool(t, "helm")
	install := []string{"install", "scalebridge", clustertest.Path(t, "artifacts/chart"), "--namespace", cluster.ServerNamespace, "--create-namespace"}
	if result := ns.Run("", helm, install...); result.ExitCode == 0 || !strings.Contains(result.Stderr, "serveOpenShiftGroup: another server") {
		t.Errorf("want a refusal that names the value to set: %s", result)
	}
	for _, args := range [][]string{append(install, "--set=serveOpenShiftGroup=false"), {"uninstall", "scalebridge", "--namespace", cluster.ServerNamespace}} {
		if result := ns.Run("", helm, args...); result.ExitCode != 0 {
			t.Fatal(result)
		}
	}
	if _, err := c.Kube.CoreV1().PersistentVolumeClaims(cluster.ServerNamespace).Get(t.Context(), "scalebridge", metav1.GetOptions{}); err != nil {
		t.Errorf("uninstalling did not keep the volume: %v", err)
	}

	// Nothing stops kubectl apply, so install.yaml and the server must do no harm.
	clustertest.Must(t, c.Install(t.Context(), cluster.Installation{}))
	clustertest.Eventually(t, func() error {
		if !strings.Contains(c.Server.LogTail(1000), "another server has apps.openshift.io") {
			return errors.New("the server has not said that the group is taken")
		}
		return nil
	})
	ns.Apply(config("web", 1, "app:1"))
	if diff := cmp.Diff(before, spec()); diff != "" {
		t.Errorf("the other server's APIService changed:\n%s", diff)
	}
}

func TestSuppliedCertificatesAreReplacedWithoutARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ca, err := cluster.NewAuthority("supplied")
	clustertest.Must(t, err)
	clustertest.Must(t, ca.IssueFiles(filepath.Join(dir, "tls"), serverName))
	c := clustertest.Start(t, cluster.Options{NoControllerManager: true, Scalebridge: cluster.Installation{
		Manifest: render(t, "--set=tls.existingSecret=supplied", "--set-file=tls.caBundle="+filepath.Join(dir, "tls-ca.crt")),
		Volumes:  map[string]string{"tls": dir},
	}})
	ns := clustertest.NewNamespace(t, c)
	ns.Apply(config("web", 1, "app:1"))

	first, err := handshake(t.Context(), c.Server, ca.PEM)
	clustertest.Must(t, err)
	clustertest.Must(t, ca.IssueFiles(filepath.Join(dir, "tls"), serverName))
	clustertest.Eventually(t, func() error {
		served, err := handshake(t.Context(), c.Server, ca.PEM)
		if err == nil && served.Equal(first) {
			return errors.New("the server still has the first certificate")
		}
		return err
	})

	// The aggregator may keep a connection from before, so this connects as it would next time.
	clustertest.Must(t, c.ReplaceFrontProxyCA())
	proxy, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{
		CAData: ca.PEM, ServerName: serverName,
		CertFile: filepath.Join(c.Dir, "front-proxy.crt"), KeyFile: filepath.Join(c.Dir, "front-proxy.key"),
	}})
	clustertest.Must(t, err)
	url := fmt.Sprintf("https://127.0.0.1:%d/apis/%s/namespaces/%s/deploymentconfigs/web", c.Server.Port, configAPI, ns.Name)
	clustertest.Eventually(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		clustertest.Must(t, err)
		request.Close, request.Header = true, http.Header{"X-Remote-User": {cluster.AdminUser}, "X-Remote-Group": {"system:masters"}}
		response, err := proxy.Do(request)
		if err != nil {
			return err
		}
		if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return errors.Join(fmt.Errorf("the new front proxy got %s", response.Status), err)
		}
		_, err = ns.Get(configAPI, "DeploymentConfig", "web")
		return err
	})
}

func TestAPreparedUninstallCostsNoPodAndLeavesNothingStuck(t *testing.T) {
	t.Parallel()
	// That controller takes its finalizer off the server's volume claim.
	c := clustertest.Start(t, cluster.Options{ControllerManagerFlags: []string{"--controllers=persistentvolumeclaim-protection-controller"}})
	plugin, err := tools.Build(t.Context(), "./cmd/kubectl-scalebridge")
	clustertest.Must(t, err)
	ns := clustertest.NewNamespace(t, c)
	deploy(t, ns, "web", 3, "app:1")
	pods := podUIDs(ns)

	export := filepath.Join(t.TempDir(), "export.yaml")
	if result := ns.Run("", plugin, "prepare-uninstall", "--export", export); result.ExitCode != 0 {
		t.Fatal(result)
	}
	if exported, err := os.ReadFile(export); err != nil || !strings.Contains(string(exported), "name: web") {
		t.Errorf("the export lacks the config: %v\n%s", err, exported)
	}
	// The server runs on until its Deployment goes, and must undo nothing meanwhile.
	expectSamePods(t, ns, pods)
	clustertest.Must(t, c.Server.Terminate(t.Context()))
	// This waits for the server's namespace to go, which no unavailable APIService would allow.
	if output, err := c.Kubectl(t.Context(), "delete", "--ignore-not-found", "--timeout=2m", "-f", clustertest.Path(t, "artifacts/install.yaml")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if _, err := c.Dynamic.Resource(cluster.APIServices).Get(t.Context(), "v1.apps.openshift.io", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the APIService that the server registered: %v, want 404", err)
	}
	expectPodsToSurviveCollection(t, ns, pods, missingConfigMap)
}

func TestAPlainUninstallCostsNoPodAndLeavesNothingStuck(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true, ControllerManagerFlags: []string{"--controllers=persistentvolumeclaim-protection-controller"}})
	installWithHelm(t, c)
	ns, doomed := clustertest.NewNamespace(t, c), clustertest.NewNamespace(t, c)
	deploy(t, ns, "web", 2, "app:1")
	deploy(t, doomed, "web", 1, "app:1")
	pods := podUIDs(ns)
	uninstall := func(remove func()) {
		t.Helper()
		// A new garbage collector knows the kind for 30 seconds, and so believes a 404.
		expectPodsToSurviveCollection(t, ns, pods, missingConfig)
		remove()
		ns.LookUpOwners("web-1")
		expectSamePods(t, ns, pods)
		awaitNoAPIService(t, c, "v1.scalebridge.dev", "v1.apps.scalebridge.dev", "v1.apps.openshift.io")
		c.Server.Kill()
	}

	uninstall(func() {
		mustHelm(t, c, "uninstall", "scalebridge", "--no-hooks")
		doomed.LookUpOwners("web-1")
	})

	t.Log("a new release has the old store, and the garbage collector still remembers that the configs were not found")
	installWithHelm(t, c)
	deploy(t, ns, "web", 3, "app:1")
	if now := podUIDs(ns); slices.ContainsFunc(pods, func(uid types.UID) bool { return !slices.Contains(now, uid) }) {
		t.Fatalf("the pods were %v, and are %v", pods, now)
	}
	pods = podUIDs(ns)
	doomed.Kubectl("delete", "deploymentconfigs.apps.scalebridge.dev/web")
	doomed.WaitForReadyPods("", 0)

	t.Log("the server is down, and everything is deleted in the foreground, as Argo CD does")
	uninstall(func() {
		c.Server.Kill()
		clustertest.In(t, c, "").Kubectl("delete", "--cascade=foreground", "--wait=false", "-f", clustertest.Path(t, "artifacts/install.yaml"))
	})
	expectPodsToSurviveCollection(t, ns, pods, missingConfigMap)
	// No unavailable APIService would allow this.
	ns.Kubectl("wait", "--for=delete", "namespace/"+cluster.ServerNamespace, "--timeout=110s")

	t.Log("a new installation has an empty store")
	clustertest.Must(t, c.Install(t.Context(), cluster.Installation{Volumes: map[string]string{"data": t.TempDir()}}))
	deploy(t, ns, "web", 3, "app:1")
	expectOwned(t, ns, "web-1")
	expectSamePods(t, ns, pods)
}
