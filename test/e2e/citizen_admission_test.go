package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// dryRun creates nothing, so it can be repeated until the server has learnt of a new rule.
func (c citizen) dryRun(t *testing.T, ns *clustertest.Namespace, name string) (*unstructured.Unstructured, error) {
	t.Helper()
	objects, err := cluster.Decode(c.manifest(name, ""))
	clustertest.Must(t, err)
	return c.in(ns).Create(t.Context(), objects[0], metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// expectRefusal waits until a name is refused under every group of the kind.
func (c citizen) expectRefusal(t *testing.T, ns *clustertest.Namespace, name, message string) {
	t.Helper()
	for _, through := range []citizen{c, c.twin()} {
		clustertest.Eventually(t, func() error {
			if _, err := through.dryRun(t, ns, name); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), message) {
				return errors.Join(fmt.Errorf("through %s, want 403 with %q", through.group, message), err)
			}
			return nil
		})
	}
}

// scope returns the fields of a webhook or policy that choose creations of the kind in one namespace.
func (c citizen) scope(ns *clustertest.Namespace, rulesField string) string {
	return fmt.Sprintf(`namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}, %s: [{apiGroups: [%s], apiVersions: [v1], resources: [%s], operations: [CREATE]}]`,
		ns.Name, rulesField, c.group, c.resource().Resource)
}

func TestObjectCountQuotaHoldsThroughEitherGroup(t *testing.T) {
	t.Parallel()
	forEachCitizen(t, func(t *testing.T, ns *clustertest.Namespace, c citizen) {
		ns.Apply(fmt.Sprintf("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: one}\nspec: {hard: {count/%s: 1}}", c.resource().GroupResource()))
		ns.Kubectl("wait", "quota/one", "--for=jsonpath={.status.used.*}=0", "--timeout=2m")
		clustertest.Eventually(t, func() error { return ns.TryApply(c.twin().manifest("first", "")) })
		c.expectRefusal(t, ns, "second", "exceeded quota: one")

		clustertest.Must(t, c.twin().in(ns).Delete(t.Context(), "first", metav1.DeleteOptions{}))
		clustertest.Eventually(t, func() error { return ns.TryApply(c.manifest("second", "")) })
	})
}

func TestAdmissionPolicyHoldsThroughEitherGroup(t *testing.T) {
	t.Parallel()
	forEachCitizen(t, func(t *testing.T, ns *clustertest.Namespace, c citizen) {
		ns.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {%[2]s}
  validations: [{expression: "object.metadata.name != 'bad'", message: no bad names, reason: Forbidden}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, ns.Name, c.scope(ns, "resourceRules")))
		c.expectRefusal(t, ns, "bad", "no bad names")
		ns.Apply(c.twin().manifest("good", ""))
	})
}

func TestAdmissionWebhooksHoldThroughEitherGroup(t *testing.T) {
	t.Parallel()
	forEachCitizen(t, func(t *testing.T, ns *clustertest.Namespace, c citizen) {
		url := citizenWebhook(t, c.group+"/v1")
		for _, kind := range []string{"Mutating", "Validating"} {
			ns.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: %[1]sWebhookConfiguration
metadata: {name: %[2]s}
webhooks:
- {name: citizen.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "%[3]s/%[1]s", caBundle: %[4]s}, %[5]s}`,
				kind, ns.Name, url, base64.StdEncoding.EncodeToString(shared.CA.PEM), c.scope(ns, "rules")))
		}
		c.expectRefusal(t, ns, "bad", "no bad names")
		for _, through := range []citizen{c, c.twin()} {
			clustertest.Eventually(t, func() error {
				created, err := through.dryRun(t, ns, "good")
				if err == nil && created.GetLabels()["mutated"] != "yes" {
					return fmt.Errorf("through %s the labels are %v", through.group, created.GetLabels())
				}
				return err
			})
		}
	})
}

// citizenWebhook labels objects at /Mutating, and refuses the name "bad" at /Validating. It accepts
// only the API version that it is registered for, whichever the client used.
func citizenWebhook(t *testing.T, apiVersion string) (url string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var object metav1.PartialObjectMetadata
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &object) != nil || object.APIVersion != apiVersion {
			http.Error(w, "want a review of "+apiVersion, http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if r.URL.Path == "/Mutating" {
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			review.Response.Patch = []byte(`[{"op": "add", "path": "/metadata/labels", "value": {"mutated": "yes"}}]`)
		} else if object.Name == "bad" {
			review.Response.Allowed, review.Response.Result = false, &metav1.Status{Code: http.StatusForbidden, Message: "no bad names"}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	pair, err := shared.CA.Issue("webhook")
	clustertest.Must(t, err)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	clustertest.Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}
