package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestMigrateSaysExactlyWhichRealManifestsAClusterRefuses(t *testing.T) {
	dir := clustertest.Testdata(t, "deploymentconfigs")
	u := newPluginUser(t)
	files, err := filepath.Glob(filepath.Join(dir, "*.json"))
	clustertest.Must(t, err)
	for _, flags := range [][]string{nil, {"--to=deployment"}} {
		result := u.must(append([]string{"migrate", "-f", dir}, flags...)...)
		objects, err := cluster.Decode(result.Stdout)
		if err != nil || len(objects) != len(files) || len(files) == 0 {
			t.Fatalf("%v: got %d objects from %d files: %v", flags, len(objects), len(files), err)
		}
		accepted := 0
		for i, object := range objects {
			var notes string
			for line := range strings.Lines(result.Stderr) {
				if strings.HasPrefix(line, files[i]+":") {
					notes += line
				}
			}
			object.SetNamespace(u.Name)
			// kubectl create drops it too.
			object.SetResourceVersion("")
			client, err := u.Client.Resource(object.GroupVersionKind(), u.Name)
			clustertest.Must(t, err)
			_, err = client.Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
			// A cluster may refuse a template whose pods cannot run, or only the pods.
			if refused := strings.Contains(notes, "will be refused"); refused && err == nil || err != nil && !refused && !strings.Contains(notes, "will not run") {
				t.Errorf("%v %s: the cluster said: %v; migrate said:\n%s", flags, filepath.Base(files[i]), err, notes)
			}
			if err == nil {
				accepted++
			}
		}
		t.Logf("%v: %d of %d are accepted", flags, accepted, len(files))
	}
}

func TestAMigratedDeploymentKeepsItsServiceAndItsHPA(t *testing.T) {
	u := newPluginUser(t)
	u.loadFor(2)
	old := strings.Replace(pluginWorkload("DeploymentConfig", "web", 2), "apps.openshift.io/v1", "v1", 1) +
		pluginHPA("web", "{apiVersion: v1, kind: DeploymentConfig, name: web}", pluginCPU)
	result := u.Run(old, filepath.Join(pluginDir(t), "kubectl-scalebridge"), "migrate", "-f", "-", "--to", "deployment")
	if applied := u.TryKubectl(result.Stdout, "apply", "-f", "-"); applied.ExitCode != 0 {
		t.Fatal(result, applied)
	}
	// This is the selector that oc expose gives a Service.
	u.WaitForReadyPods("deploymentconfig=web", 2)
	u.healthy("web")
}
