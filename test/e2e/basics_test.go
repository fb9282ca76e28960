package e2e

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const basicsPods = "deploymentconfig=web"

// basicsManifest is a DeploymentConfig called web, with extra lines in its spec.
func basicsManifest(group string, spec ...string) string {
	return fmt.Sprintf(`
apiVersion: %s/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  selector: {app: web}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
  %s
`, group, strings.Join(spec, "\n  "))
}

// basicsInEachGroup runs a test once for each group, in a namespace of its own.
func basicsInEachGroup(t *testing.T, test func(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource)) {
	t.Parallel()
	for _, group := range configGroups {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			test(t, newNamespace(t), schema.GroupResource{Group: group, Resource: "deploymentconfigs"})
		})
	}
}

func basicsGet(t *testing.T, ns *clustertest.Namespace) *appsv1.DeploymentConfig {
	t.Helper()
	config, err := shared.Scalebridge.AppsV1().DeploymentConfigs(ns.Name).Get(t.Context(), "web", metav1.GetOptions{})
	clustertest.Must(t, err)
	return config
}

func basicsWantCount(t *testing.T, ns *clustertest.Namespace, after string, want int32) {
	t.Helper()
	if got := *basicsGet(t, ns).Spec.Replicas; got != want {
		t.Fatalf("after %s the count is %d, want %d", after, got, want)
	}
}

// basicsScale changes the count as the HPA does: a GET, then a PUT.
func basicsScale(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource, replicas int32) error {
	scales := ns.Client.Scales.Scales(ns.Name)
	scale, err := scales.Get(t.Context(), configs, "web", metav1.GetOptions{})
	if err != nil {
		return err
	}
	scale.Spec.Replicas = replicas
	_, err = scales.Update(t.Context(), configs, scale, metav1.UpdateOptions{FieldManager: "hpa"})
	return err
}

func basicsUIDs(pods []corev1.Pod) (uids []string) {
	for _, pod := range pods {
		uids = append(uids, string(pod.UID))
	}
	slices.Sort(uids)
	return uids
}

func TestKubectlWorksOnDeploymentConfigs(t *testing.T) {
	basicsInEachGroup(t, func(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource) {
		applied := ns.TryKubectl(basicsManifest(configs.Group, "replicas: 2"), "apply", "-f", "-")
		if want := "deploymentconfig." + configs.Group + "/web created\n"; applied.Stdout != want {
			t.Fatalf("want %q from %s", want, applied)
		}
		ns.WaitForReadyPods(basicsPods, 2)

		watch := ns.Client.Kubectl(t.Context(), "-n", ns.Name, "get", configs.String(), "--watch")
		out, err := watch.StdoutPipe()
		clustertest.Must(t, err)
		clustertest.Must(t, watch.Start())
		defer func() {
			_ = watch.Process.Kill()
			_ = watch.Wait()
		}()
		// The host ends a watch only after half an hour, so a missing row needs its own limit.
		defer time.AfterFunc(clustertest.Patience, func() { _ = watch.Process.Kill() }).Stop()
		rows := bufio.NewScanner(out)
		waitForRow := func(want ...string) {
			t.Helper()
			for rows.Scan() {
				if cells := strings.Fields(rows.Text()); len(cells) >= len(want) && slices.Equal(cells[:len(want)], want) {
					return
				}
			}
			t.Fatalf("kubectl get --watch printed no row that starts with %q", want)
		}
		waitForRow("NAME", "REVISION", "DESIRED", "CURRENT")
		waitForRow("web", "1", "2", "2")

		ns.Kubectl("scale", configs.String()+"/web", "--replicas=3")
		waitForRow("web", "1", "3", "3")
		ns.Kubectl("scale", configs.String()+"/web", "--current-replicas=3", "--replicas=1")
		waitForRow("web", "1", "1", "1")
		if stale := ns.TryKubectl("", "scale", configs.String()+"/web", "--current-replicas=3", "--replicas=5"); stale.ExitCode == 0 {
			t.Errorf("a wrong precondition was let through: %s", stale)
		}

		explained := ns.Kubectl("explain", "deploymentconfigs.spec.replicas", "--api-version="+configs.Group+"/v1")
		if !strings.Contains(explained, "replicas <integer>") || strings.Contains(explained, "<empty>") {
			t.Errorf("kubectl explain does not describe the field:\n%s", explained)
		}
	})
}

func TestDCAndAllShowAConfigOnce(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.Apply(basicsManifest("apps.scalebridge.dev", "replicas: 0"))
	for _, name := range []string{"dc", "all"} {
		listed := slices.DeleteFunc(strings.Fields(ns.Kubectl("get", name, "-o", "name")), func(line string) bool {
			return !strings.HasPrefix(line, "deploymentconfig.")
		})
		if diff := cmp.Diff([]string{"deploymentconfig.apps.openshift.io/web"}, listed); diff != "" {
			t.Errorf("kubectl get %s (-want +got):\n%s", name, diff)
		}
	}
}

func TestEachUserCanDoOnlyWhatRBACAllows(t *testing.T) {
	basicsInEachGroup(t, func(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource) {
		ns.Apply(basicsManifest(configs.Group, "replicas: 1"))
		type rights struct{ Read, Scale, Edit bool }
		count := int32(1)
		for _, tc := range []struct {
			user *clustertest.Namespace
			want rights
		}{
			{ns.User("nobody"), rights{}},
			{ns.User("scaler", clustertest.Rule(configs.Group, "deploymentconfigs/scale", "get,update")), rights{Scale: true}},
			{ns.UserWithRole("viewer", "view"), rights{Read: true}},
			{ns.UserWithRole("editor", "edit"), rights{Read: true, Scale: true, Edit: true}},
		} {
			allowed := func(err error) bool {
				if err != nil && !apierrors.IsForbidden(err) {
					t.Fatalf("%s got neither success nor 403: %v", tc.user.Client.UserName, err)
				}
				return err == nil
			}
			_, err := tc.user.Get(configs.Group+"/v1", "DeploymentConfig", "web")
			got := rights{
				Read:  allowed(err),
				Scale: allowed(basicsScale(t, tc.user, configs, count+1)),
				Edit:  allowed(tc.user.TryApply(basicsManifest(configs.Group, "minReadySeconds: 1"))),
			}
			if got != tc.want {
				t.Errorf("%s can %+v, want %+v", tc.user.Client.UserName, got, tc.want)
			}
			if tc.want.Scale {
				count++
			}
			basicsWantCount(t, ns, tc.user.Client.UserName, count)
		}
	})
}

func TestDeletingAConfigRemovesItsPods(t *testing.T) {
	basicsInEachGroup(t, func(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource) {
		ns.Apply(basicsManifest(configs.Group, "replicas: 2"))
		ns.WaitForReadyPods(basicsPods, 2)
		ns.Kubectl("delete", configs.String(), "web")
		ns.WaitForReadyPods(basicsPods, 0)
		if left := ns.Kubectl("get", "rc", "-o", "name"); left != "" {
			t.Errorf("left behind: %s", left)
		}
	})
}

func TestDeletingANamespaceRemovesItsConfigsAndPods(t *testing.T) {
	// It is not parallel, or it would queue behind the namespaces of all the others.
	ns := newNamespace(t)
	ns.Apply(basicsManifest("apps.openshift.io", "replicas: 2"))
	ns.WaitForReadyPods(basicsPods, 2)
	ns.Kubectl("delete", "namespace", ns.Name)
	if left := ns.Kubectl("get", "dc,rc,pods", "-o", "name"); left != "" {
		t.Errorf("left behind: %s", left)
	}
}
