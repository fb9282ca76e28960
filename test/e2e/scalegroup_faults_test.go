package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func (f groupFleet) anOutageHolds(t *testing.T, symptom string, breakEast, mendEast func()) {
	hub, east := f.sites(t)
	hub.deploy("a=3 total=0")
	east.deploy("b=3")
	members := []string{groupMember("a"), groupMember("b", "cluster: east")}
	hub.Apply(groupManifest("g", "replicas: 6", members...))
	hub.Apply(groupManifest("sum", groupMirror("total"), members...))
	hub.await("g", "6: a=3 b=3")
	hub.awaitCounts("total=6")

	breakEast()
	broken := time.Now()
	// Whatever else is going on, the Scale answers and neither it nor the mirror dips.
	clustertest.Eventually(t, func() error {
		stale := hub.shows("g", "6: a=3 b=3(stale) Degraded/MemberStale")
		clustertest.Must(t, errors.Join(hub.hasTotal("g", 6), hub.hasTotal("sum", 6), hub.hasCounts("a=3 total=6")))
		return stale
	})
	t.Logf("the member was stale after %v", time.Since(broken))
	hub.awaitMessage("g", "Degraded", symptom)
	since := hub.await("sum", "6: a=3 b=3(stale) Degraded/MemberStale").Status.Members[1].StaleSince

	clustertest.Must(t, f.hub.Server.Terminate(t.Context()))
	clustertest.Must(t, f.hub.Server.Start(t.Context()))
	clustertest.Must(t, errors.Join(hub.shows("sum", "6: a=3 b=3(stale) Degraded/MemberStale"), hub.hasCounts("a=3 total=6")))
	hub.setTotal("g", 10)
	hub.await("g", "10: a=7 b=3(stale) Degraded/MemberStale")
	hub.awaitCounts("a=7 total=10")
	if after := hub.await("sum", "10: a=7 b=3(stale) Degraded/MemberStale").Status.Members[1].StaleSince; !after.Equal(since) {
		t.Errorf("staleSince went from %v to %v", since, after)
	}

	mendEast()
	mended := time.Now()
	hub.await("g", "10: a=5 b=5")
	t.Logf("the group had recovered after %v", time.Since(mended))
	hub.await("sum", "10: a=5 b=5")
	east.awaitCounts("b=5")
	hub.awaitCounts("a=5 total=10")
}

func (s groupSite) hasTotal(name string, want int32) error {
	scale, err := s.Client.Scalebridge.ScalebridgeV1().ScaleGroups(s.Name).GetScale(s.t.Context(), name, metav1.GetOptions{})
	if err == nil && scale.Spec.Replicas != want {
		return fmt.Errorf("the Scale of %s is at %d, want %d", name, scale.Spec.Replicas, want)
	}
	return err
}

func (f groupFleet) aKilledServerConverges(t *testing.T) {
	hub, east := f.sites(t)
	hub.deploy("a=6")
	east.deploy("b=0")

	// A webhook on the local member kills the server just as its write arrives, and refuses that write.
	var armed atomic.Bool
	killed := make(chan struct{})
	port, err := f.hub.ServeTLS("killer", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: !*review.Request.DryRun}
		if armed.Swap(false) {
			f.hub.Server.Kill()
			review.Response.Allowed = false
			close(killed)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	clustertest.Must(t, err)
	hub.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: killer}
webhooks:
- name: killer.example.com
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  clientConfig: {url: "https://127.0.0.1:%d", caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
  rules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments/scale]}]`,
		port, base64.StdEncoding.EncodeToString(f.hub.CA.PEM), hub.Name))
	clustertest.Eventually(t, func() error {
		if result := hub.TryKubectl("", "scale", "deployment", "a", "--replicas=6", "--dry-run=server"); !strings.Contains(result.Stderr, "denied") {
			return fmt.Errorf("the webhook is not in force yet: %s", result)
		}
		return nil
	})

	armed.Store(true)
	// The answer to this request can be lost with the server.
	created := hub.TryApply(groupManifest("g", "replicas: 6", groupMember("a"), groupMember("b", "cluster: east", "weight: 2")))
	select {
	case <-killed:
	case <-time.After(clustertest.Patience):
		t.Fatalf("the server never wrote to the local member; creating the group gave %v", created)
	}
	clustertest.Must(t, errors.Join(east.hasCounts("b=4"), hub.hasCounts("a=6")))

	clustertest.Must(t, f.hub.Server.Start(t.Context()))
	hub.await("g", "6: a=2 b=4")
	clustertest.Must(t, errors.Join(east.hasCounts("b=4"), hub.hasCounts("a=2")))
}
