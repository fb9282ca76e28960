package operators

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"

	"scalebridge.dev/scalebridge/test/argo"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const (
	hashLabel        = "rollouts-pod-template-hash"
	weightAnnotation = "nginx.ingress.kubernetes.io/canary-weight"

	// podTemplate has the label by which the stand-in tells its revisions apart.
	podTemplate = `{metadata: {labels: {app: web, role: stable}},
  spec: {containers: [{name: app, image: "web:1", resources: {requests: {cpu: "1", memory: 100Mi}}}]}}`
)

var rollouts = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"}

func startArgo(ctx context.Context, bin, source string) error {
	kubeconfig, err := install(ctx, "argo-rollouts", "argo-rollouts", source, "manifests/install.yaml")
	if err != nil {
		return err
	}
	health, err := cluster.FreePort()
	if err != nil {
		return err
	}
	// The instance id keeps it from the Rollouts of the stand-in.
	return shared.Run(ctx, listens(health), filepath.Join(bin, "rollouts-controller"),
		"--kubeconfig="+kubeconfig, "--leader-elect=false", "--instance-id=real", fmt.Sprintf("--healthzPort=%d", health))
}

// canary is a strategy that pauses with a percentage of the traffic on the new revision.
func canary(weight int, fields string) string {
	return fmt.Sprintf(`{canary: {stableService: stable, canaryService: next, trafficRouting: {nginx: {stableIngress: web}},
  steps: [{setWeight: %d}, {pause: {}}], %s}}`, weight, fields)
}

// A rollout is a Rollout of the real controller. Its load goes where nginx would send it: to the
// revisions that the controller has put in the two Services, by the weight that it has put on an Ingress.
type rollout struct {
	*workload

	routing sync.Mutex
	load    metrics.Load
	hashes  map[string]string // by Service
	weight  int
}

// newRollout runs 10 replicas with the load that they need.
func newRollout(t *testing.T, strategy string) *rollout {
	t.Helper()
	need(t, "argo")
	r := &rollout{workload: newWorkload(t, rollouts, argo.Kind), hashes: map[string]string{}}
	r.serve(10)
	factory := informers.NewSharedInformerFactoryWithOptions(r.Client.Kube, 0, informers.WithNamespace(r.Name))
	r.follow(factory.Core().V1().Services().Informer(), func(obj any) {
		service := obj.(*corev1.Service)
		r.route(func() { r.hashes[service.Name] = service.Spec.Selector[hashLabel] })
	})
	r.follow(factory.Networking().V1().Ingresses().Informer(), func(obj any) {
		if weight, err := strconv.Atoi(obj.(*networkingv1.Ingress).Annotations[weightAnnotation]); err == nil {
			r.route(func() { r.weight = weight })
		}
	})

	for _, name := range []string{"stable", "next"} {
		r.apply(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: web}, ports: [{port: 80}]}}`, name)
	}
	r.apply(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {ingressClassName: nginx,
  rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: stable, port: {number: 80}}}}]}}]}}`)
	r.apply(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web, labels: {argo-rollouts.argoproj.io/controller-instance-id: real}},
  spec: {replicas: 10, selector: {matchLabels: {app: web}}, template: %s, strategy: %s}}`, podTemplate, strategy)
	go wait.UntilWithContext(t.Context(), r.touch, 5*time.Second)
	r.phaseIs("Healthy")
	return r
}

// touch makes the controller read the Rollout again. It puts the result of its own write into its
// cache, at times over a newer spec, and would not learn of that one until the next change.
func (r *rollout) touch(ctx context.Context) {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"touched": %q}}}`, time.Now().Format(time.RFC3339))
	// If this fails, the next one will do.
	_, _ = r.Client.Dynamic.Resource(rollouts).Namespace(r.Name).Patch(ctx, "web", types.MergePatchType, patch, metav1.PatchOptions{})
}

// serve sets the CPU load to what so many replicas carry at their target. Memory is at 60% in every pod.
func (r *rollout) serve(replicas int64) {
	r.route(func() { r.load = metrics.Load{MilliCPU: replicas * 500, MemoryBytes: 60 << 20} })
}

func (r *rollout) route(change func()) {
	r.routing.Lock()
	defer r.routing.Unlock()
	change()
	load := r.load
	if stable := r.hashes["stable"]; stable != "" {
		load.WeightLabel, load.Weights = hashLabel, map[string]float64{stable: float64(100 - r.weight)}
		load.Weights[r.hashes["next"]] += float64(r.weight)
	}
	r.SetLoad(load)
}

// weightIs waits until that percentage of the traffic goes to the canary.
func (r *rollout) weightIs(want int) {
	r.t.Helper()
	clustertest.Eventually(r.t, func() error {
		r.routing.Lock()
		defer r.routing.Unlock()
		if r.weight != want {
			return fmt.Errorf("the canary's weight is %d, want %d", r.weight, want)
		}
		return nil
	})
}

func (r *rollout) phaseIs(want string) {
	r.t.Helper()
	clustertest.Eventually(r.t, func() error {
		obj, err := r.Client.Dynamic.Resource(rollouts).Namespace(r.Name).Get(r.t.Context(), "web", metav1.GetOptions{})
		if err != nil {
			return err
		}
		if phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase"); phase != want {
			return fmt.Errorf("the Rollout is not %s: %v", want, obj.Object["status"])
		}
		return nil
	})
}

func (r *rollout) revise() {
	r.t.Helper()
	r.patch(`{"spec": {"template": {"metadata": {"labels": {"role": "canary"}}}}}`)
}

// promote and abort write what `kubectl argo rollouts promote --full` and `abort` write.
func (r *rollout) promote() {
	r.t.Helper()
	r.patch(`{"status": {"promoteFull": true}}`, "status")
}

func (r *rollout) abort() {
	r.t.Helper()
	r.patch(`{"status": {"abort": true}}`, "status")
}

// sizesAre waits until the ReplicaSets of the first and the second revision have these sizes, and their pods.
func (w *workload) sizesAre(first, second int32) {
	w.t.Helper()
	clustertest.Eventually(w.t, func() error {
		sets, err := w.Client.Kube.AppsV1().ReplicaSets(w.Name).List(w.t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		sizes := map[string]int32{}
		for _, set := range sets.Items {
			if set.Status.Replicas != *set.Spec.Replicas {
				return fmt.Errorf("%s has %d of %d pods", set.Name, set.Status.Replicas, *set.Spec.Replicas)
			}
			sizes[set.Spec.Template.Labels[argo.RoleLabel]] += *set.Spec.Replicas
		}
		if sizes["stable"] != first || sizes["canary"] != second {
			return fmt.Errorf("the ReplicaSets in %s are %v, want %d and %d; the counts are %v", w.Name, sizes, first, second, w.history())
		}
		return nil
	})
}
