package operators

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// A protection puts a workload under the guard, and returns the reference that its autoscaler is to scale.
type protection func(w *workload) (scaleTargetRef string)

// protections are the ways in which every case is run.
var protections = map[string]protection{
	"ScaleTarget": func(w *workload) string {
		w.apply(`{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: web}, spec: {targetRef: %s}}`, w.ref())
		return `{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web}`
	},
	"the label": func(w *workload) string {
		w.Kubectl("label", "namespace", w.Name, "scalebridge.dev/guard=enabled")
		return w.ref()
	},
}

// unprotected is for the twin that shows the fault.
func unprotected(w *workload) string { return w.ref() }

// eachProtection runs a test once for each, in parallel.
func eachProtection(t *testing.T, test func(*testing.T, protection)) {
	for name, protect := range protections {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, protect)
		})
	}
}

// A workload is an operator's object called web, alone in a namespace.
type workload struct {
	*clustertest.Namespace
	t        *testing.T
	resource schema.GroupVersionResource
	kind     string

	mu     sync.Mutex
	counts []int64
}

// newWorkload records each value that the object will have in spec.replicas.
func newWorkload(t *testing.T, resource schema.GroupVersionResource, kind string) *workload {
	t.Helper()
	w := &workload{Namespace: clustertest.NewNamespace(t, shared), t: t, resource: resource, kind: kind}
	informer := dynamicinformer.NewFilteredDynamicInformer(w.Client.Dynamic, resource, w.Name, 0, nil, nil).Informer()
	w.follow(informer, func(obj any) {
		count, _, _ := unstructured.NestedInt64(obj.(*unstructured.Unstructured).Object, "spec", "replicas")
		w.mu.Lock()
		defer w.mu.Unlock()
		w.counts = slices.Compact(append(w.counts, count))
	})
	t.Cleanup(func() {
		t.Logf("the counts in %s were %v", w.Name, w.history())
	})
	return w
}

// follow runs an informer until the test ends, and calls changed for each new or updated object.
func (w *workload) follow(informer cache.SharedIndexInformer, changed func(obj any)) {
	w.t.Helper()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, obj any) { changed(obj) }})
	clustertest.Must(w.t, err)
	go informer.RunWithContext(w.t.Context())
	cache.WaitForCacheSync(w.t.Context().Done(), informer.HasSynced)
}

func (w *workload) history() []int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.counts)
}

func (w *workload) ref() string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, name: web}", w.resource.GroupVersion(), w.kind)
}

// apply applies a manifest in YAML's flow style, which would otherwise be taken for JSON.
func (w *workload) apply(format string, args ...any) {
	w.t.Helper()
	w.Apply("---\n" + fmt.Sprintf(format, args...))
}

func (w *workload) patch(patch string, subresources ...string) {
	w.t.Helper()
	_, err := w.Client.Dynamic.Resource(w.resource).Namespace(w.Name).
		Patch(w.t.Context(), "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	clustertest.Must(w.t, err)
}

// autoscale adds an HPA that holds CPU at 50% and memory at 85% with 1 to 20 replicas, and waits until it has read both.
func (w *workload) autoscale(protect protection) {
	w.t.Helper()
	w.apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {scaleTargetRef: %s, maxReplicas: 20, metrics: [
  {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}},
  {type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 85}}}]}}`, protect(w))
	w.hpaHasMetrics()
}

func (w *workload) hpaHasMetrics() {
	w.t.Helper()
	clustertest.Eventually(w.t, func() error {
		hpa, err := w.Client.Kube.AutoscalingV2().HorizontalPodAutoscalers(w.Name).Get(w.t.Context(), "web", metav1.GetOptions{})
		if err == nil && (len(hpa.Status.CurrentMetrics) == 0 || hpa.Status.CurrentMetrics[0].Resource == nil) {
			return fmt.Errorf("the HPA has no metrics: %+v", hpa.Status.Conditions)
		}
		return err
	})
}

// reaches waits until the count is at least that high, and checks that it stays so for two more polls of the HPA.
func (w *workload) reaches(count int64) {
	w.t.Helper()
	check := func() error {
		if counts := w.history(); counts[len(counts)-1] < count {
			return fmt.Errorf("the counts are %v, want %d; the guard said %q", counts, count, w.guardEvents())
		}
		return nil
	}
	clustertest.Eventually(w.t, check)
	clustertest.Consistently(w.t, 2*cluster.DefaultHPAPeriod, check)
}

// staysAt outlasts the HPA's stabilization. Since the workload was
// created, its count must have done nothing but climb to this one.
func (w *workload) staysAt(count int64) {
	w.t.Helper()
	w.outlast(func() {
		if counts := w.history(); !slices.IsSorted(counts) || slices.Max(counts) != count {
			w.t.Fatalf("the counts are %v, want %d; the guard said %q", counts, count, w.guardEvents())
		}
	})
}

// outlast calls check until the HPA has polled for longer than its stabilization.
func (w *workload) outlast(check func()) {
	w.t.Helper()
	const polls = 2 + int(cluster.DownscaleStabilization/cluster.DefaultHPAPeriod)
	audit := w.Cluster.Audit()
	clustertest.Eventually(w.t, func() error {
		requests, err := audit.Requests(cluster.HPAUser)
		clustertest.Must(w.t, err)
		check()
		requests = slices.DeleteFunc(requests, func(r cluster.Request) bool {
			return r.Namespace != w.Name || r.Verb != "get" || r.Subresource != "scale" || r.Code >= 300
		})
		if len(requests) <= polls {
			return fmt.Errorf("the HPA has polled %d times", len(requests))
		}
		return nil
	})
}

// told waits until the guard has left an Event with the text on the HPA.
func (w *workload) told(text string) {
	w.t.Helper()
	clustertest.Eventually(w.t, func() error {
		if messages := w.guardEvents(); !strings.Contains(strings.Join(messages, "\n"), text) {
			return fmt.Errorf("the guard said %q, want %q; the counts are %v", messages, text, w.history())
		}
		return nil
	})
}

func (w *workload) guardEvents() (messages []string) {
	w.t.Helper()
	events, err := w.Client.Kube.CoreV1().Events(w.Name).List(w.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=HorizontalPodAutoscaler"})
	clustertest.Must(w.t, err)
	for _, event := range events.Items {
		if strings.Contains(event.Reason, "Guard") {
			messages = append(messages, event.Message)
		}
	}
	return messages
}
