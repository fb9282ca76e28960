package operators

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const kedaUser = "system:serviceaccount:keda:keda-operator"

func startKEDA(ctx context.Context, bin, source string) error {
	kubeconfig, err := install(ctx, "keda", "keda-operator", source, "config/crd/bases/*.yaml", "config/service_account/service_account.yaml", "config/rbac/role*.yaml")
	if err != nil {
		return err
	}
	// It serves its metrics adapter over TLS, even if there is none.
	certificates := filepath.Join(shared.Dir, "keda-certificates")
	certificate, key, certErr := certutil.GenerateSelfSignedCertKey("localhost", nil, nil)
	health, portErr := cluster.FreePort()
	err = errors.Join(certErr, portErr, os.Mkdir(certificates, 0o700))
	for name, content := range map[string][]byte{"ca.crt": certificate, "tls.crt": certificate, "tls.key": key} {
		err = errors.Join(err, os.WriteFile(filepath.Join(certificates, name), content, 0o600))
	}
	for name, value := range map[string]string{"WATCH_NAMESPACE": "", "POD_NAMESPACE": "keda", "KEDA_CLUSTER_OBJECT_NAMESPACE": "keda"} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		return err
	}
	return shared.Run(ctx, listens(health), filepath.Join(bin, "operator"), "--kubeconfig="+kubeconfig, "--cert-dir="+certificates,
		"--enable-prometheus-metrics=false", fmt.Sprintf("--health-probe-bind-address=127.0.0.1:%d", health))
}

// stalledUnderKEDA runs 8 replicas under a ScaledObject, and 4 surge pods that use memory but never become ready.
func stalledUnderKEDA(t *testing.T, protect protection) *workload {
	t.Helper()
	need(t, "keda")
	w := newWorkload(t, appsv1.SchemeGroupVersion.WithResource("deployments"), "Deployment")
	w.SetLoad(metrics.Load{MilliCPU: 8 * 500, MemoryBytes: 70 << 20})
	w.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 8, selector: {matchLabels: {app: web}},
  strategy: {rollingUpdate: {maxSurge: 50%%, maxUnavailable: 0}}, template: %s}}`, podTemplate)
	w.WaitForReadyPods("app=web", 8)
	w.apply(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web}, spec: {scaleTargetRef: %s,
  minReplicaCount: 1, maxReplicaCount: 20, advanced: {horizontalPodAutoscalerConfig: {name: web}}, triggers: [
  {type: cpu, metricType: Utilization, metadata: {value: "50"}}, {type: memory, metricType: Utilization, metadata: {value: "85"}}]}}`, protect(w))
	w.hpaHasMetrics()
	w.Kubectl("set", "image", "deployment/web", "*=web:never-ready")
	return w
}

func TestKEDAsHPAIsGuardedAndNothingOfKEDAsIsEdited(t *testing.T) {
	t.Parallel()
	t.Run("twin", func(t *testing.T) {
		t.Parallel()
		stalledUnderKEDA(t, unprotected).reaches(20)
	})
	t.Run("the label", func(t *testing.T) {
		t.Parallel()
		w := stalledUnderKEDA(t, protections["the label"])
		w.told("asked for 10, kept 8")
		versions := func() []string {
			return []string{
				w.Kubectl("get", "scaledobject/web", "-o=jsonpath={.metadata.generation} {.metadata.labels} {.metadata.annotations}"),
				w.Kubectl("get", "hpa/web", "-o=jsonpath={.metadata.uid} {.spec} {.metadata.labels} {.metadata.annotations}"),
			}
		}
		before, audit := versions(), w.Cluster.Audit()
		w.staysAt(8)

		w.SetLoad(metrics.Load{MilliCPU: 14 * 500, MemoryBytes: 70 << 20})
		w.reaches(14)
		w.staysAt(14)

		if after := versions(); !slices.Equal(before, after) {
			t.Errorf("KEDA's objects went from %q to %q", before, after)
		}
		requests, err := audit.Requests(kedaUser)
		clustertest.Must(t, err)
		for _, r := range requests {
			if r.Namespace == w.Name && r.Subresource != "status" && r.Resource != "events" && !slices.Contains([]string{"get", "list", "watch"}, r.Verb) {
				t.Errorf("KEDA had to write: %+v", r)
			}
		}
		hpa, err := w.Client.Kube.AutoscalingV2().HorizontalPodAutoscalers(w.Name).Get(t.Context(), "web", metav1.GetOptions{})
		clustertest.Must(t, err)
		if owner := metav1.GetControllerOf(hpa); owner == nil || owner.Kind != "ScaledObject" {
			t.Errorf("the HPA's owner is %+v", owner)
		}
	})
}

func TestAFloorWakesWhatKEDAPutToSleepAndItsPauseWins(t *testing.T) {
	t.Parallel()
	need(t, "keda")
	w := newWorkload(t, appsv1.SchemeGroupVersion.WithResource("deployments"), "Deployment")
	w.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, selector: {matchLabels: {app: web}}, template: %s}}`, podTemplate)
	// The trigger is active for one minute in four years.
	w.apply(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web}, spec: {scaleTargetRef: %s,
  minReplicaCount: 0, maxReplicaCount: 20, pollingInterval: 1, cooldownPeriod: 1, advanced: {horizontalPodAutoscalerConfig: {name: web}},
  triggers: [{type: cron, metadata: {timezone: UTC, start: "0 3 29 2 *", end: "1 3 29 2 *", desiredReplicas: "1"}}]}}`, w.ref())
	// settles waits for the counts so far, and checks that no other follows while KEDA polls.
	settles := func(want ...int64) {
		t.Helper()
		check := func() error {
			if counts := w.history(); !slices.Equal(counts, want) {
				return fmt.Errorf("the counts are %v, want %v", counts, want)
			}
			return nil
		}
		clustertest.Eventually(t, check)
		clustertest.Consistently(t, 5*time.Second, check)
	}
	settles(1, 0)

	w.Apply(clustertest.HoldManifest("sale", "minReplicas: 4, targetRef: "+w.ref()))
	w.WaitForHold("sale", "Holding", "")
	settles(1, 0, 4)
	clustertest.Eventually(t, func() error {
		if told := w.Kubectl("get", "events", "--field-selector=reason=HoldKept", "-o=jsonpath={.items[*].message}"); !strings.Contains(told, "asked for 0, kept 4") {
			return fmt.Errorf("the Events say %q", told)
		}
		return nil
	})

	w.Kubectl("annotate", "scaledobject/web", "autoscaling.keda.sh/paused-replicas=0")
	w.WaitForHold("sale", "NoAutoscaler", "KEDA has paused it")
	settles(1, 0, 4, 0)
	w.Kubectl("annotate", "scaledobject/web", "autoscaling.keda.sh/paused-replicas-")
	settles(1, 0, 4, 0, 4)
	w.Kubectl("delete", "scalehold/sale")
	settles(1, 0, 4, 0, 4, 0)
}
