package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/hparef"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func rolloutAutoscaler(name, apiVersion, kind string) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: %s},
  spec: {scaleTargetRef: {apiVersion: %q, kind: %s, name: %[1]s}, maxReplicas: 5, targetCPUUtilizationPercentage: 50}}`, name, apiVersion, kind)
}

func TestStaleReferenceIsMendedAndScales(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t)
	ns, warnings := web.WithWarnings()
	ns.Apply(rolloutAutoscaler("web", "v1", "DeploymentConfig"))
	rolloutMentions(t, strings.Join(warnings.All(), "\n"), `changed to "apps.openshift.io/v1"`)
	web.SetLoad(metrics.Load{MilliCPU: 300})
	web.WaitForReadyPods("deploymentconfig=web", 3)

	// Applying the old manifest again must not put the stale reference back.
	ns.Apply(rolloutAutoscaler("web", "v1", "DeploymentConfig"))
	if got := web.Kubectl("get", "hpa/web", "-o=jsonpath={.spec.scaleTargetRef.apiVersion}"); got != "apps.openshift.io/v1" {
		t.Errorf("the reference is to %s", got)
	}
}

// A copy of the installed configuration points at a webhook that only takes note. An HPA that is
// not sent cannot wait for a server that is down.
func TestStaleReferencesAloneAreSentToTheWebhook(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	var sent sync.Map
	port, err := shared.ServeTLS("hpa-ref-witness", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			sent.Store(review.Request.Name, true)
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(review) // The caller ignores a failure, too.
		}
	}))
	clustertest.Must(t, err)

	configurations := shared.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations()
	witness, err := configurations.Get(t.Context(), "scalebridge", metav1.GetOptions{})
	clustertest.Must(t, err)
	// Webhooks are called in the order of their names, and this one must see the reference unmended.
	witness.ObjectMeta = metav1.ObjectMeta{Name: "a-" + ns.Name}
	hook := &witness.Webhooks[0]
	if *hook.FailurePolicy != admissionregistrationv1.Ignore {
		t.Errorf("the failure policy is %s", *hook.FailurePolicy)
	}
	hook.ClientConfig = admissionregistrationv1.WebhookClientConfig{URL: new(fmt.Sprintf("https://127.0.0.1:%d", port)), CABundle: shared.CA.PEM}
	hook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": ns.Name}}
	_, err = configurations.Create(t.Context(), witness, metav1.CreateOptions{})
	clustertest.Must(t, err)
	defer func() { clustertest.Must(t, configurations.Delete(t.Context(), witness.Name, metav1.DeleteOptions{})) }()

	var count int
	isSent := func(apiVersion, kind string) (bool, error) {
		count++
		name := fmt.Sprint("hpa-", count)
		err := ns.TryApply(rolloutAutoscaler(name, apiVersion, kind))
		_, was := sent.Load(name)
		return was, err
	}
	clustertest.Eventually(t, func() error {
		if was, err := isSent("v1", "Deployment"); !was {
			return fmt.Errorf("the witness is not yet called (%w)", err)
		}
		return nil
	})
	for _, kind := range []string{"DeploymentConfig", "Deployment", "ReplicaSet", "ReplicationController"} {
		for _, apiVersion := range []string{"", "v1", "apps/v1", "extensions/v1beta1", "apps.openshift.io/v1"} {
			_, stale := hparef.Mend(apiVersion, kind, "")
			if was, err := isSent(apiVersion, kind); was != stale || stale && err != nil {
				t.Errorf("%s in %q: sent is %t, stale is %t, and the error is %v", kind, apiVersion, was, stale, err)
			}
		}
	}
}
