package fault

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// restartWithout takes resources out of the server's roles and restarts it. It returns a function that puts them back.
func restartWithout(t *testing.T, c *cluster.Cluster, resources ...string) (grant func()) {
	t.Helper()
	roles := c.Kube.RbacV1().ClusterRoles()
	var undo []*rbacv1.ClusterRole
	for _, name := range []string{"scalebridge:server", "scalebridge:api", "scalebridge:deploymentconfig-controller", "scalebridge:built-in-targets"} {
		role, err := roles.Get(t.Context(), name, metav1.GetOptions{})
		clustertest.Must(t, err)
		role.ResourceVersion = ""
		undo = append(undo, role.DeepCopy())
		for _, rule := range role.Rules {
			for i, resource := range rule.Resources {
				if slices.Contains(resources, resource) {
					rule.Resources[i] = "withheld"
				}
			}
		}
		_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
		clustertest.Must(t, err)
	}
	clustertest.Must(t, c.Server.Restart(t.Context()))
	return func() {
		for _, role := range undo {
			_, err := roles.Update(t.Context(), role, metav1.UpdateOptions{})
			clustertest.Must(t, err)
		}
	}
}

func TestAMissingRightStopsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{})
	ns := clustertest.NewNamespace(t, c)
	ns.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: services}
spec:
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE]}]}
  validations: [{expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: services}
spec: {policyName: services, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Allow}}`)
	grant := restartWithout(t, c, "flowschemas", "prioritylevelconfigurations", "horizontalpodautoscalers")
	deploy(t, ns, "web", 2, "app:1")
	pods := podUIDs(ns)
	grant()

	grant = restartWithout(t, c, "pods", "replicationcontrollers", "resourcequotas", "namespaces", "validatingwebhookconfigurations")
	_, err := ns.Get(configAPI, "DeploymentConfig", "web")
	clustertest.Must(t, err)
	if err := ns.TryApply(config("web", 3, "app:1")); !apierrors.IsServiceUnavailable(err) || !strings.Contains(err.Error(), "verbs: [list, watch]") {
		t.Errorf("a write that the cluster's webhooks cannot judge: %v, want 503 with the rule to add", err)
	}
	expectSamePods(t, ns, pods)
	grant()
	clustertest.Eventually(t, func() error { return ns.TryApply(config("web", 3, "app:1")) })
	waitForRollout(t, ns, "web", 3, "app:1")
}

func TestPodsThatCannotBeOrphanedSurviveAnOldBackup(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{})
	ns, free := clustertest.NewNamespace(t, c), clustertest.NewNamespace(t, c)
	backup := filepath.Join(t.TempDir(), "backup.db")
	store := func(command string) {
		if result := ns.Run("", c.Server.Path, command, "--data-dir", c.Server.Flag("--data-dir"), backup); result.ExitCode != 0 {
			t.Fatal(result)
		}
	}
	store("snapshot")
	deploy(t, ns, "web", 2, "app:1")
	deploy(t, free, "web", 1, "app:1")
	owner, err := free.Get(configAPI, "DeploymentConfig", "web")
	clustertest.Must(t, err)
	free.Apply(fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: decoy, ownerReferences: [{apiVersion: %s, kind: DeploymentConfig, name: web, uid: %q}]}", configAPI, owner.GetUID()))
	pods := podUIDs(ns)
	ns.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers], operations: [UPDATE]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
  validations: [{expression: "false", message: frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}`, ns.Name))
	clustertest.Eventually(t, func() error {
		if ns.TryKubectl("", "label", "rc/web-1", "a=b", "--dry-run=server").ExitCode == 0 {
			return errors.New("the policy is not in force")
		}
		return nil
	})

	clustertest.Must(t, c.Server.Terminate(t.Context()))
	store("restore")
	clustertest.Must(t, c.Server.Start(t.Context()))
	expectOrphaned(t, free, "web-1")
	if _, err := ns.Get(configAPI, "DeploymentConfig", "web"); !apierrors.IsNotFound(err) {
		t.Errorf("the lost config: %v, want 404", err)
	}

	clustertest.Eventually(t, func() error {
		if !strings.Contains(ns.Kubectl("get", "events", "--field-selector=reason=FailedOrphan"), "frozen") {
			return errors.New("no Event gives the policy's refusal")
		}
		return nil
	})
	// The running collector knew both configs. The decoy goes once it has listed again, and missed its owner.
	free.Kubectl("wait", "--for=delete", "configmap/decoy", "--timeout=2m")
	expectSamePods(t, ns, pods)
	expectPodsToSurviveCollection(t, ns, pods, missingConfig)

	ns.Kubectl("delete", "validatingadmissionpolicybinding", "frozen")
	ns.Apply(config("web", 2, "app:1"))
	waitForRollout(t, ns, "web", 2, "app:1")
	expectSamePods(t, ns, pods)
}
