package operators

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func startFlagger(ctx context.Context, bin, source string) error {
	kubeconfig, err := install(ctx, "flagger-system", "flagger", filepath.Join(source, "kustomize", "base", "flagger"), "crd.yaml", "account.yaml", "rbac.yaml")
	if err != nil {
		return err
	}
	port, err := cluster.FreePort()
	if err != nil {
		return err
	}
	// With the provider kubernetes and no metric, it needs neither a mesh nor Prometheus.
	return shared.Run(ctx, listens(port), filepath.Join(bin, "flagger"), "-kubeconfig="+kubeconfig, "-port="+strconv.Itoa(port),
		"-mesh-provider=kubernetes", "-metrics-server=http://127.0.0.1:"+strconv.Itoa(port), "-control-loop-interval=1s")
}

// A release is a Canary whose webhooks stand in for its router: traffic for 12 pods goes
// to the canary before the analysis, and back to the primary after it.
type release struct {
	*workload
	// ready is told how many pods were ready for the traffic, each time that it has moved.
	ready   chan int32
	failing atomic.Bool
}

func (r *release) route(to string) {
	loads := map[string]int64{to: 12 * 500}
	r.SetLoad(
		metrics.Load{Selector: map[string]string{"app": "web"}, MilliCPU: loads["web"]},
		metrics.Load{Selector: map[string]string{"app": "web-primary"}, MilliCPU: loads["web-primary"]})
}

func (r *release) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	to := filepath.Base(request.URL.Path)
	if to == "analysis" {
		if r.failing.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return
	}
	deployment, err := r.Client.Kube.AppsV1().Deployments(r.Name).Get(request.Context(), to, metav1.GetOptions{})
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	r.route(to)
	r.ready <- deployment.Status.ReadyReplicas
}

func newRelease(t *testing.T) *release {
	r := &release{workload: newWorkload(t, appsv1.SchemeGroupVersion.WithResource("deployments"), "Deployment"), ready: make(chan int32, 16)}
	router := httptest.NewServer(r)
	t.Cleanup(router.Close)
	r.route("web-primary")
	r.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: %s}}`, podTemplate)
	r.apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {scaleTargetRef: %s, minReplicas: 2, maxReplicas: 12,
  behavior: {scaleDown: {stabilizationWindowSeconds: 2}}, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}}`, r.ref())
	r.apply(`{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: web}, spec: {targetRef: %s, service: {port: 80},
  autoscalerRef: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: web},
  analysis: {interval: 10s, iterations: 2, threshold: 2, webhooks: [
    {name: to-canary, type: pre-rollout, url: "%[2]s/web"}, {name: analysis, type: rollout, url: "%[2]s/analysis"}, {name: to-primary, type: post-rollout, url: "%[2]s/web-primary"}]}}}`,
		r.ref(), router.URL)
	r.phaseIs("Initialized")
	r.WaitForReadyPods("app=web-primary", 12)
	return r
}

func (r *release) phaseIs(phase string) {
	r.Kubectl("wait", "canary/web", "--for=jsonpath={.status.phase}="+phase, "--timeout=110s")
}

// run releases an image, and returns how many pods met the traffic: in the canary, and then in the primary.
func (r *release) run(image, outcome string) (canary, primary int32) {
	r.t.Helper()
	r.failing.Store(outcome == "Failed")
	r.Kubectl("set", "image", "deployment/web", "*="+image)
	for _, ready := range []*int32{&canary, &primary} {
		clustertest.Within(r.t, 2*clustertest.Patience, func() error {
			select {
			case *ready = <-r.ready:
				return nil
			default:
				return fmt.Errorf("the traffic has not moved: %s", r.Kubectl("get", "canary/web", "-o=jsonpath={.status}"))
			}
		})
	}
	r.phaseIs(outcome)
	r.WaitForReadyPods("app=web", 0)
	r.WaitForReadyPods("app=web-primary", 12)
	return canary, primary
}

func TestTwoHoldsKeepFlaggersCanaryAndPrimaryWhole(t *testing.T) {
	t.Parallel()
	need(t, "flagger")
	for name, want := range map[string]int32{"twin": 2, "held": 12} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRelease(t)
			if name == "held" {
				r.Apply(clustertest.ReadFile(t, clustertest.Path(t, "artifacts/examples/scalehold-flagger.yaml")))
			}
			for i, outcome := range []string{"Succeeded", "Failed"} {
				if canary, primary := r.run(fmt.Sprint("web:", 2+i), outcome); canary != want || primary != want {
					t.Errorf("%s: the traffic met %d pods of the canary, and then %d of the primary, want %d", outcome, canary, primary, want)
				}
			}
			if name == "held" {
				r.WaitForHold("web-canary", "TargetStopped", "")
				r.WaitForHold("web-primary", "FollowedStopped", "")
			}
			// Both have let go.
			r.route("")
			r.WaitForReadyPods("app=web-primary", 2)
		})
	}
}
