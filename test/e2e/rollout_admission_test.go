package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// forEachConfigGroup gives test a config without a revision, and the group that its rules are to name.
func forEachConfigGroup(t *testing.T, test func(t *testing.T, web rolloutSubject, group string)) {
	t.Parallel()
	for _, group := range configGroups {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			web := newRolloutSubject(t)
			web.Apply(rolloutManifest("web:1", "triggers: []"))
			web.waitFor(0, "WaitingForTrigger")
			test(t, web, group)
		})
	}
}

func (s rolloutSubject) updatesIn(group, rulesField string) string {
	return fmt.Sprintf(`namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}, %s: [{apiGroups: [%s], apiVersions: [v1], resources: [deploymentconfigs], operations: [UPDATE]}]`,
		s.Name, rulesField, group)
}

// startThrough asks for the first revision by a subresource of a group.
func (s rolloutSubject) startThrough(group, subresource string) error {
	client := s.Client.Scalebridge.AppsV1().RESTClient()
	request := client.Patch(types.MergePatchType).Body([]byte(`{"status":{"latestVersion":1}}`))
	if subresource == "instantiate" {
		request = client.Post().Body(fmt.Appendf(nil, `{"apiVersion":"%s/v1","kind":"DeploymentRequest","name":"web","force":true}`, group))
	}
	return request.AbsPath("apis", group, "v1/namespaces", s.Name, "deploymentconfigs/web", subresource).Do(s.t.Context()).Error()
}

func (s rolloutSubject) tryDryUpdate() (labels map[string]string, err error) {
	config, err := s.configs().Patch(s.t.Context(), "web", types.MergePatchType, []byte(`{"spec":{"minReadySeconds":1}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	return config.Labels, err
}

func TestNoSubresourceStartsARevisionThatAPolicyOnUpdatesForbids(t *testing.T) {
	forEachConfigGroup(t, func(t *testing.T, web rolloutSubject, group string) {
		rights := clustertest.Rule("*", "deploymentconfigs,deploymentconfigs/instantiate,deploymentconfigs/status", "create,patch")
		intern := rolloutSubject{web.User("intern", rights), t}
		web.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {%[2]s}
  validations:
  - expression: "!request.userInfo.username.endsWith(':intern') || object.spec.template.spec.containers[0].image != 'web:1'"
    message: not that image
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, web.Name, web.updatesIn(group, "resourceRules")))
		refused := func(err error) error {
			if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "not that image") {
				return nil
			}
			return errors.Join(errors.New("want the policy's refusal"), err)
		}
		clustertest.Eventually(t, func() error { _, err := intern.tryDryUpdate(); return refused(err) })

		for _, subresource := range []string{"status", "instantiate"} {
			for _, through := range configGroups {
				if err := refused(intern.startThrough(through, subresource)); err != nil {
					t.Errorf("%s through %s: %v", subresource, through, err)
				}
			}
		}
		if version := web.config().Status.LatestVersion; version != 0 {
			t.Fatalf("the config is at version %d", version)
		}
		_, err := intern.configs().Patch(t.Context(), "web", types.MergePatchType, []byte(`{"status":{"readyReplicas":1}}`), metav1.PatchOptions{}, "status")
		clustertest.Must(t, err)
		clustertest.Must(t, web.startThrough(group, "instantiate"))
		web.waitFor(1, rolloutComplete)
	})
}

func TestInstantiateStoresWhatAMutatingWebhookMakesOfIt(t *testing.T) {
	forEachConfigGroup(t, func(t *testing.T, web rolloutSubject, group string) {
		web.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s}
webhooks:
- {name: label.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "%s/Mutating", caBundle: %s}, %s}`,
			web.Name, citizenWebhook(t, group+"/v1"), base64.StdEncoding.EncodeToString(shared.CA.PEM), web.updatesIn(group, "rules")))
		clustertest.Eventually(t, func() error {
			labels, err := web.tryDryUpdate()
			if labels["mutated"] == "" {
				return errors.Join(errors.New("the webhook is not called yet"), err)
			}
			return err
		})
		clustertest.Must(t, web.startThrough("apps.openshift.io", "instantiate"))
		web.waitFor(1, rolloutComplete)
		if config := web.config(); config.Labels["mutated"] != "yes" || config.Generation != 2 || config.Status.Details == nil {
			t.Errorf("stored the labels %v at generation %d, with the status %+v", config.Labels, config.Generation, config.Status)
		}
	})
}
