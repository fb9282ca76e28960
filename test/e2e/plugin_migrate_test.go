package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
		var jobs []*unstructured.Unstructured
		objects, jobs = splitHookJobs(t, objects)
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
		for _, job := range jobs {
			job.SetNamespace(u.Name)
			client, err := u.Client.Resource(job.GroupVersionKind(), u.Name)
			clustertest.Must(t, err)
			_, err = client.Create(t.Context(), job, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
			if config, _, _ := strings.Cut(job.GetName(), "-hook-"); err != nil && !strings.Contains(result.Stderr, "DeploymentConfig "+config+": will be refused") {
				t.Errorf("Job %s: %v", job.GetName(), err)
			}
		}
		t.Logf("%v: %d of %d are accepted, beside %d Jobs", flags, accepted, len(files), len(jobs))
	}
}

// splitHookJobs opens the Lists in which migrate puts a JSON file's Deployment and Jobs.
func splitHookJobs(t *testing.T, all []*unstructured.Unstructured) (workloads, jobs []*unstructured.Unstructured) {
	t.Helper()
	for _, object := range all {
		switch {
		case object.IsList():
			list, err := object.ToList()
			clustertest.Must(t, err)
			workloads = append(workloads, &list.Items[0])
			for _, job := range list.Items[1:] {
				jobs = append(jobs, &job)
			}
		case object.GetKind() == "Job":
			jobs = append(jobs, object)
		default:
			workloads = append(workloads, object)
		}
	}
	return workloads, jobs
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
