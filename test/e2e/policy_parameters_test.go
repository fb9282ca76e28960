package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// parameterPolicy refuses the name that its parameter has in data.name, unless the object is labelled as exempt.
// It holds for all of our kinds in one namespace. kube-apiserver would refuse its own kinds while it learns of a new parameter.
func parameterPolicy(ns *clustertest.Namespace, paramKind, paramRef, action string) string {
	return fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  paramKind: {%[2]s}
  matchConstraints:
    resourceRules: [{apiGroups: [apps.scalebridge.dev, scalebridge.dev], apiVersions: ["*"], resources: ["*/*"], operations: [CREATE, UPDATE], scope: Namespaced}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  matchConditions: [{name: in-scope, expression: "object.metadata.name != 'by-condition'"}]
  validations: [{expression: "object.metadata.name != params.data.name", message: that name is taken}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec:
  policyName: %[1]s
  validationActions: [%[4]s]
  paramRef: {%[3]s, parameterNotFoundAction: Deny}
  matchResources: {objectSelector: {matchExpressions: [{key: exempt, operator: DoesNotExist}]}}`, ns.Name, paramKind, paramRef, action)
}

func parameterCRD(group, scope string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: takennames.%[1]s}
spec:
  group: %[1]s
  scope: %[2]s
  names: {kind: TakenName, plural: takennames}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
{apiVersion: %[1]s/v1, kind: TakenName, metadata: {name: taken}, data: {name: bad}}`, group, scope)
}

func expectPolicyRefusal(t *testing.T, ns *clustertest.Namespace, name, message string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		if _, err := citizens[0].dryRun(t, ns, name); err == nil || !strings.Contains(err.Error(), message) {
			return errors.Join(fmt.Errorf("want %s to be refused with %q", name, message), err)
		}
		return nil
	})
	clustertest.Must(t, shared.Server.Ready(t.Context()))
}

func TestAPolicyWithACommonParameterIsEnforced(t *testing.T) {
	t.Parallel()
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: taken, labels: {is: taken}}\ndata: {name: bad}"
	for name, test := range map[string]struct{ objects, resource, paramKind, paramRef string }{
		"ConfigMap":  {configMap, "configmaps", "apiVersion: v1, kind: ConfigMap", "name: taken"},
		"Selector":   {configMap, "configmaps", "apiVersion: v1, kind: ConfigMap", "selector: {matchLabels: {is: taken}}"},
		"Gatekeeper": {parameterCRD("constraints.gatekeeper.sh", "Cluster"), "takennames.constraints.gatekeeper.sh", "apiVersion: constraints.gatekeeper.sh/v1, kind: TakenName", "name: taken"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := newNamespace(t)
			ns.Apply(test.objects)
			ns.Apply(parameterPolicy(ns, test.paramKind, test.paramRef, "Deny"))
			expectPolicyRefusal(t, ns, "bad", "that name is taken")
			ns.Apply(citizens[0].manifest("good", ""))
			ns.WaitForReadyPods("app=good", 1)

			ns.Kubectl("delete", test.resource, "taken")
			expectPolicyRefusal(t, ns, "other", "no params found")
		})
	}
}

func TestAnUnreadableParameterFailsOnlyItsPolicysScopeUntilItIsGranted(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	group := ns.Name + ".example.com"
	policy := func(action string) string {
		return parameterPolicy(ns, "apiVersion: "+group+"/v1, kind: TakenName", "name: taken", action)
	}
	ns.Apply(policy("Deny"))
	expectPolicyRefusal(t, ns, "good", "the cluster does not serve that kind")
	ns.Apply(citizens[0].manifest("by-label", "labels: {exempt: x}"))

	ns.Apply(parameterCRD(group, "Namespaced"))
	rule := fmt.Sprintf(`{apiGroups: [%q], resources: ["takennames"], verbs: [get, list]}`, group)
	expectPolicyRefusal(t, ns, "good", rule)
	ns.Apply(citizens[0].manifest("by-condition", ""))
	// The controller cannot roll out without writing the status.
	ns.WaitForReadyPods("app in (by-label, by-condition)", 2)

	ns.Apply(policy("Warn"))
	warned, warnings := ns.WithWarnings()
	clustertest.Eventually(t, func() error { _, err := citizens[0].dryRun(t, warned, "good"); return err })
	if !slices.ContainsFunc(warnings.All(), func(text string) bool { return strings.Contains(text, rule) }) {
		t.Errorf("a binding that only warns: got %q, want the rule", warnings.All())
	}

	ns.Apply(policy("Deny"))
	ns.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: taken}
rules: [%s]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: taken}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taken}
subjects: [{kind: User, name: %q}]`, rule, cluster.ServerUser))
	expectPolicyRefusal(t, ns, "bad", "that name is taken")
	ns.Apply(citizens[0].manifest("good", ""))
}

func TestASecretIsNeverAParameter(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.Apply(parameterPolicy(ns, "apiVersion: v1, kind: Secret", "name: taken", "Deny"))
	expectPolicyRefusal(t, ns, "good", "may not read secrets")
}
