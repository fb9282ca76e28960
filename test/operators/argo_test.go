package operators

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/test/argo"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// linger keeps the pods that have lost their traffic for longer than the HPA's stabilization.
const linger = "scaleDownDelaySeconds: 10, abortScaleDownDelaySeconds: 10"

// An argoCase is a Rollout at 10 replicas under an HPA, and something that may mislead the HPA.
type argoCase struct {
	strategy string
	mislead  func(*rollout)
	// fault, if set, is the count that an unguarded twin reaches.
	fault   int64
	guarded func(*rollout)
}

func (c argoCase) run(t *testing.T) {
	t.Parallel()
	misled := func(t *testing.T, protect protection) *rollout {
		r := newRollout(t, c.strategy)
		r.autoscale(protect)
		c.mislead(r)
		return r
	}
	if c.fault != 0 {
		t.Run("twin", func(t *testing.T) {
			t.Parallel()
			misled(t, unprotected).reaches(c.fault)
		})
	}
	eachProtection(t, func(t *testing.T, protect protection) { c.guarded(misled(t, protect)) })
}

func TestArgoCanaryKeepsItsCountAndGetsRealLoadServed(t *testing.T) {
	argoCase{
		strategy: canary(80, linger), mislead: (*rollout).revise, fault: 20,
		guarded: func(r *rollout) {
			r.weightIs(80)
			r.told("asked for 13, kept 10: 18 pods")
			r.staysAt(10)

			r.serve(15)
			r.reaches(15)
			r.staysAt(15)
			r.sizesAre(15, 12)

			r.promote()
			r.sizesAre(0, 15)
			r.staysAt(15)
		},
	}.run(t)
}

func TestArgoCanaryKeepsItsCountThroughOneSlowMetricsRead(t *testing.T) {
	slow := metrics.Fault{User: cluster.ServerUser, Delay: 2 * time.Second, Once: true}
	argoCase{
		strategy: canary(80, linger),
		mislead: func(r *rollout) {
			r.Cluster.Metrics.SetFault(r.Name, slow)
			r.revise()
		},
		guarded: func(r *rollout) {
			r.weightIs(80)
			r.told("kept")
			r.staysAt(10)
			if r.Cluster.Metrics.Fault(r.Name) == slow {
				r.t.Error("no read was slow")
			}
		},
	}.run(t)
}

// argoproj/argo-rollouts#4607: with all of the canary's pods running, it has three quarters of the traffic on half of the pods.
func TestArgoCanaryThatIsHotBesideIdleStablePodsIsRaisedOnRequest(t *testing.T) {
	t.Parallel()
	const strategy = `{canary: {stableService: stable, canaryService: next, trafficRouting: {nginx: {stableIngress: web}},
  steps: [{setCanaryScale: {weight: 100}}, {setWeight: 74}, {pause: {}}]}}`
	hot := func(t *testing.T, protect protection) *rollout {
		r := newRollout(t, strategy)
		r.Kubectl("annotate", "namespace", r.Name, "scalebridge.dev/guard-raises=enabled")
		r.route(func() { r.load.MemoryBytes = 1 << 20 })
		r.revise()
		r.weightIs(74)
		r.sizesAre(10, 10)
		r.WaitForReadyPods("app=web", 20)
		// The canary is at 74% and the stable pods at 26%, so the mean is on target.
		r.route(func() { r.load.MilliCPU = 10_000 })
		r.autoscale(protect)
		return r
	}
	t.Run("twin", func(t *testing.T) {
		t.Parallel()
		hot(t, unprotected).staysAt(10)
	})
	eachProtection(t, func(t *testing.T, protect protection) {
		r := hot(t, protect)
		r.reaches(15)
		r.sizesAre(15, 15)
		r.staysAt(15)
	})
}

// There is no fault to show: the controller's selector has only the active revision.
func TestArgoBlueGreenKeepsItsCountAndGetsRealLoadServed(t *testing.T) {
	argoCase{
		strategy: `{blueGreen: {activeService: stable, previewService: next, autoPromotionEnabled: false, ` + linger + `}}`,
		mislead:  (*rollout).revise,
		guarded: func(r *rollout) {
			r.phaseIs("Paused")
			r.sizesAre(10, 10)
			r.staysAt(10)

			r.serve(15)
			r.reaches(15)
			r.staysAt(15)
			r.sizesAre(15, 15)

			r.promote()
			r.sizesAre(0, 15)
			r.staysAt(15)
		},
	}.run(t)
}

func TestArgoCanaryKeepsItsCountThroughAnAbort(t *testing.T) {
	argoCase{
		strategy: canary(80, linger), fault: 13,
		mislead: func(r *rollout) {
			r.revise()
			r.weightIs(80)
			r.abort()
			r.weightIs(0)
		},
		guarded: func(r *rollout) {
			r.told("asked for 13, kept 10: 18 pods")
			r.sizesAre(10, 0)
			r.staysAt(10)
		},
	}.run(t)
}

// The stable revision shrinks only when the canary is ready, so the extra pods last as long as its start.
func TestArgoCanaryWithADynamicStableScaleKeepsItsCountAndGetsRealLoadServed(t *testing.T) {
	argoCase{
		strategy: canary(80, "dynamicStableScale: true"), fault: 20,
		mislead: func(r *rollout) {
			r.Cluster.Kubelet.SetRule(r.Name, func(pod *corev1.Pod) kubelet.Behavior {
				if pod.Labels[argo.RoleLabel] == "canary" {
					return kubelet.NeverReady
				}
				return kubelet.Ready
			})
			r.revise()
		},
		guarded: func(r *rollout) {
			r.told("asked for 13, kept 10: 18 pods")
			r.Cluster.Kubelet.SetRule(r.Name, func(*corev1.Pod) kubelet.Behavior { return kubelet.Ready })
			r.sizesAre(2, 8)
			r.staysAt(10)

			// The guard may first pay its debt of 13, which Argo rounds up to 14 pods. A load for 15 would
			// then be within the HPA's tolerance.
			r.serve(16)
			r.reaches(16)
			r.staysAt(16)
			r.sizesAre(4, 13)

			r.promote()
			r.sizesAre(0, 16)
			r.staysAt(16)
		},
	}.run(t)
}

// They differ in time: the real one keeps the old revision for scaleDownDelaySeconds after a promotion.
func TestTheArgoStandInSizesACanaryAsTheRealControllerDoes(t *testing.T) {
	t.Parallel()
	need(t, "argo")
	const weight = 25
	follow := func(w *workload, revise, promote func()) {
		expect := func(first, second int32) {
			w.t.Helper()
			w.sizesAre(first, second)
			clustertest.Eventually(w.t, func() error {
				scale, err := w.Client.Scales.Scales(w.Name).Get(w.t.Context(), rollouts.GroupResource(), "web", metav1.GetOptions{})
				if err == nil && (scale.Status.Replicas != first+second || scale.Status.Selector != "app=web") {
					return fmt.Errorf("the Scale has %+v, want all %d pods", scale.Status, first+second)
				}
				return err
			})
		}
		expect(10, 0)
		revise()
		expect(10, 3)
		w.patch(`{"spec": {"replicas": 17}}`, "scale")
		expect(17, 5)
		w.patch(`{"spec": {"replicas": 4}}`, "scale")
		expect(4, 1)
		promote()
		expect(0, 4)
	}
	t.Run("real", func(t *testing.T) {
		t.Parallel()
		r := newRollout(t, canary(weight, linger))
		follow(r.workload, r.revise, r.promote)
	})
	t.Run("stand-in", func(t *testing.T) {
		t.Parallel()
		w := newWorkload(t, rollouts, argo.Kind)
		controller, err := argo.Start(t.Context(), w.Client.Config, w.Name)
		clustertest.Must(t, err)
		var template corev1.PodTemplateSpec
		clustertest.Must(t, yaml.Unmarshal([]byte(podTemplate), &template))
		delete(template.Labels, argo.RoleLabel)
		r, err := controller.Create(t.Context(), "web", 10, template)
		clustertest.Must(t, err)
		follow(w, func() { clustertest.Must(t, r.StartCanary(t.Context(), weight)) }, func() { clustertest.Must(t, r.Promote(t.Context())) })
	})
}
