package fault

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

func tryHelm(t *testing.T, c *cluster.Cluster, args ...string) clustertest.Result {
	t.Helper()
	return clustertest.In(t, c, "").Run("", clustertest.Tool(t, "helm"), append(args, "-n", cluster.ServerNamespace)...)
}

func mustHelm(t *testing.T, c *cluster.Cluster, args ...string) string {
	t.Helper()
	result := tryHelm(t, c, args...)
	if result.ExitCode != 0 {
		t.Fatal(result)
	}
	return result.Stdout
}

// installWithHelm makes a release, and runs its server.
func installWithHelm(t *testing.T, c *cluster.Cluster, args ...string) {
	t.Helper()
	mustHelm(t, c, append([]string{"install", "scalebridge", clustertest.Path(t, "artifacts/chart"), "--create-namespace"}, args...)...)
	clustertest.Must(t, c.Install(t.Context(), cluster.Installation{Manifest: mustHelm(t, c, "get", "manifest", "scalebridge")}))
}

// expectRights checks rights of the server in kube-system, each written as VERB RESOURCE[.GROUP][/SUBRESOURCE].
func expectRights(t *testing.T, c *cluster.Cluster, want bool, rights ...string) {
	t.Helper()
	for _, right := range rights {
		a := &authorizationv1.ResourceAttributes{Namespace: metav1.NamespaceSystem}
		a.Verb, a.Resource, _ = strings.Cut(right, " ")
		a.Resource, a.Subresource, _ = strings.Cut(a.Resource, "/")
		a.Resource, a.Group, _ = strings.Cut(a.Resource, ".")
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: cluster.ServerUser, ResourceAttributes: a}}
		clustertest.Eventually(t, func() error {
			answer, err := c.Kube.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), review, metav1.CreateOptions{})
			if err == nil && answer.Status.Allowed != want {
				return fmt.Errorf("the server may %s: %t, want %t", right, !want, want)
			}
			return err
		})
	}
}

func awaitNoAPIService(t *testing.T, c *cluster.Cluster, names ...string) {
	t.Helper()
	for _, name := range names {
		clustertest.Eventually(t, func() error {
			if _, err := c.Dynamic.Resource(cluster.APIServices).Get(t.Context(), name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return errors.Join(fmt.Errorf("the APIService %s is left behind", name), err)
			}
			return nil
		})
	}
}

// An upgrade with --reuse-values takes the values of the older chart in place of this one's defaults.
func TestValuesThatLackThePartsGiveTheWholeInstall(t *testing.T) {
	if diff := cmp.Diff(render(t), render(t, "--set=api=null,deploymentConfigs=null,networkPolicy=null")); diff != "" {
		t.Error(diff)
	}
}

func TestOpenShiftsGroupIsGuardedInPlaceUnlessItIsServed(t *testing.T) {
	for value, served := range map[string]bool{"api.enabled=true": true, "api.enabled=false": false, "deploymentConfigs.enabled=false": false, "serveOpenShiftGroup=false": false} {
		if named := strings.Contains(render(t, "--show-only=templates/webhook.yaml", "--set="+value), "apps.openshift.io"); named == served {
			t.Errorf("with %s the webhooks name apps.openshift.io: %t", value, named)
		}
	}
}

func TestAPartThatIsInUseCannotBeTurnedOff(t *testing.T) {
	t.Parallel()
	const noAPI, noConfigs = "--set=api.enabled=false", "--set=deploymentConfigs.enabled=false"
	plugin, err := tools.Build(t.Context(), "./cmd/kubectl-scalebridge")
	clustertest.Must(t, err)
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true})
	installWithHelm(t, c)
	ns := clustertest.NewNamespace(t, c)
	deploy(t, ns, "old", 2, "app:1")
	ns.Apply(shopWorkload("Deployment", "web", "{app: web}", 1, "") + `---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: web}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---` + strings.Replace(shopHPA, "apps/v1, kind: Deployment", "scalebridge.dev/v1, kind: ScaleTarget", 1))
	ns.WaitForReadyPods("", 3)
	pods := podUIDs(ns)

	// The test cluster has taken over the ports, hence the force.
	upgrade := []string{"upgrade", "scalebridge", clustertest.Path(t, "artifacts/chart"), "--reuse-values", "--force-conflicts"}
	helmRefuses := func(value, object, wayOut string) {
		t.Helper()
		if result := tryHelm(t, c, append(slices.Clone(upgrade), value)...); result.ExitCode == 0 || !strings.Contains(result.Stderr, object) || !strings.Contains(result.Stderr, wayOut) {
			t.Fatalf("want a refusal with %q and %q: %s", object, wayOut, result)
		}
	}
	// replace applies a manifest, prunes nothing, and stops the server that was running.
	replace := func(in cluster.Installation) {
		t.Helper()
		for _, server := range c.Servers {
			server.Kill()
		}
		clustertest.Must(t, c.Install(t.Context(), in))
	}
	serverRefuses := func(in cluster.Installation, object, wayOut string) {
		t.Helper()
		in.NoStart = true
		replace(in)
		clustertest.Must(t, c.Server.Launch())
		expectExit(t, c.Server, object)
		expectExit(t, c.Server, wayOut)
	}

	t.Log("Helm looks")
	helmRefuses(noConfigs, "DeploymentConfig "+ns.Name+"/old", "--cascade=orphan")
	helmRefuses(noAPI, "ScaleTarget "+ns.Name+"/web", "prepare-uninstall")
	helmRefuses(externalEtcd, "embedded etcd", "Move to an external etcd")

	t.Log("the server looks, given the flag alone or a manifest from helm template")
	serverRefuses(cluster.Installation{Flags: []string{"--deployment-configs=false"}}, ns.Name+"/old", "--cascade=orphan")
	serverRefuses(cluster.Installation{Flags: []string{"--serve-api=false"}}, ns.Name+"/old", "prepare-uninstall")
	serverRefuses(cluster.Installation{Manifest: render(t, noConfigs)}, ns.Name+"/old", "--cascade=orphan")
	serverRefuses(cluster.Installation{Manifest: render(t, noAPI)}, "HorizontalPodAutoscaler "+ns.Name+"/web", "prepare-uninstall")
	// Helm, which comes back below, would not take these over.
	clustertest.In(t, c, cluster.ServerNamespace).Kubectl("delete", "poddisruptionbudget/scalebridge", "clusterrole/scalebridge:in-place-targets")

	t.Log("a tool prunes the group all the same")
	ns.Kubectl("delete", "apiservice", "v1.apps.scalebridge.dev")
	serverRefuses(cluster.Installation{Manifest: render(t, noConfigs)}, ns.Name+"/old", "--cascade=orphan")
	expectPodsToSurviveCollection(t, ns, pods, missingConfigMap)
	awaitNoAPIService(t, c, "v1.apps.openshift.io")
	replace(cluster.Installation{})
	expectPodsToSurviveCollection(t, ns, pods, missingConfig)

	t.Log("the way out of DeploymentConfigs, with an apply that prunes nothing")
	if output, err := c.Kubectl(t.Context(), "delete", "deploymentconfigs.apps.scalebridge.dev", "--all", "--all-namespaces", "--cascade=orphan").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	replace(cluster.Installation{Manifest: render(t, noConfigs)})
	awaitNoAPIService(t, c, "v1.apps.scalebridge.dev", "v1.apps.openshift.io")

	t.Log("and with Helm, which takes the rights away")
	mustHelm(t, c, append(slices.Clone(upgrade), noConfigs)...)
	expectRights(t, c, false, "create pods", "delete pods", "get pods/log", "create replicationcontrollers")
	replace(cluster.Installation{Manifest: render(t, noConfigs)})
	ns.Kubectl("get", "scaletarget/web", "--subresource=scale")

	t.Log("the way out of the API")
	if result := ns.Run("", plugin, "prepare-uninstall", "--export", filepath.Join(t.TempDir(), "export.yaml")); result.ExitCode != 0 {
		t.Fatal(result)
	}
	mustHelm(t, c, append(slices.Clone(upgrade), noAPI)...)
	replace(cluster.Installation{Manifest: render(t, noAPI)})
	if kind := ns.Kubectl("get", "hpa/web", "-o=jsonpath={.spec.scaleTargetRef.kind}"); kind != "Deployment" {
		t.Errorf("the HPA is stranded on a %s", kind)
	}
	expectPodsToSurviveCollection(t, ns, pods, missingConfigMap)
}
