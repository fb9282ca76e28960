package fault

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// No test can hold a publicly signed key. That the default roots are the public ones is tested in cmd/apiserver.
func TestAWebhookWithNoCABundleIsVerifiedAgainstTheDefaultRoots(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoControllerManager: true})
	ns := clustertest.NewNamespace(t, c)
	port, err := c.ServeTLS("webhook", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "the webhook has answered"}}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	clustertest.Must(t, err)
	ns.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: by-url}
webhooks:
- name: by-url.example.com
  clientConfig: {url: "https://127.0.0.1:%d"}
  rules: [{apiGroups: [apps.scalebridge.dev], apiVersions: [v1], resources: [deploymentconfigs], operations: [CREATE, UPDATE]}]
  sideEffects: None
  admissionReviewVersions: [v1]`, port))
	expectRefusal := func(want string) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			if err := ns.TryApply(config("web", 0, "app:1")); err == nil || !strings.Contains(err.Error(), want) {
				return fmt.Errorf("got %q, want %q", fmt.Sprint(err), want)
			}
			return nil
		})
	}
	expectRefusal("certificate signed by unknown authority")

	c.Server.Path, c.Server.Args = "env", append([]string{"SSL_CERT_FILE=" + filepath.Join(c.Dir, "host-ca.crt"), c.Server.Path}, c.Server.Args...)
	clustertest.Must(t, c.Server.Restart(t.Context()))
	expectRefusal("the webhook has answered")
}
