package clustertest

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// A Namespace is one test's place in a cluster, as one user: the administrator,
// unless it came from As, User or UserWithRole.
type Namespace struct {
	Name    string
	Client  *cluster.Client
	Cluster *cluster.Cluster

	t testing.TB
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NewNamespace creates a namespace that is named after the test, and deleted
// after it so that its HPAs stop costing CPU.
func NewNamespace(t testing.TB, c *cluster.Cluster) *Namespace {
	t.Helper()
	SkipIfShort(t)
	Must(t, dependOnSources())
	prefix := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "")
	namespaces := c.Kube.CoreV1().Namespaces()
	created, err := namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: fmt.Sprintf("%.30s-", prefix)}}, metav1.CreateOptions{})
	Must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		// The test may have deleted the namespace, or stopped the cluster. A busy namespace controller
		// takes minutes to get to the HPAs, whose polls would meanwhile slow every other test.
		_ = c.Kube.AutoscalingV2().HorizontalPodAutoscalers(created.Name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
		_ = namespaces.Delete(ctx, created.Name, metav1.DeleteOptions{})
	})
	return In(t, c, created.Name)
}

// In returns an existing namespace, also for a subtest to use its parent's.
func In(t testing.TB, c *cluster.Cluster, name string) *Namespace {
	return &Namespace{Name: name, Client: c.Client, Cluster: c, t: t}
}

// Apply is cluster.Client.Apply, also of cluster-scoped objects and CRDs.
func (n *Namespace) Apply(manifest string) {
	n.t.Helper()
	Must(n.t, n.TryApply(manifest))
}

// TryApply is Apply that returns the server's refusal.
func (n *Namespace) TryApply(manifest string) error {
	return n.Client.Apply(n.t.Context(), n.Name, manifest)
}

// Get reads an object of any kind.
func (n *Namespace) Get(apiVersion, kind, name string) (*unstructured.Unstructured, error) {
	resource, err := n.Client.Resource(schema.FromAPIVersionAndKind(apiVersion, kind), n.Name)
	if err != nil {
		return nil, err
	}
	return resource.Get(n.t.Context(), name, metav1.GetOptions{})
}

// Pods returns the pods that match a selector and are not terminating.
func (n *Namespace) Pods(selector string) []corev1.Pod {
	n.t.Helper()
	list, err := n.Cluster.Kube.CoreV1().Pods(n.Name).List(n.t.Context(), metav1.ListOptions{LabelSelector: selector})
	Must(n.t, err)
	var pods []corev1.Pod
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// WaitForReadyPods waits until exactly so many pods match, all of them ready.
func (n *Namespace) WaitForReadyPods(selector string, want int) (pods []corev1.Pod) {
	n.t.Helper()
	Eventually(n.t, func() error {
		pods = n.Pods(selector)
		ready := 0
		for i := range pods {
			if kubelet.IsReady(&pods[i]) {
				ready++
			}
		}
		if len(pods) != want || ready != want {
			return fmt.Errorf("%d pods match %q in %s and %d are ready, want %d", len(pods), selector, n.Name, ready, want)
		}
		return nil
	})
	return pods
}

// SetLoad replaces the namespace's loads.
func (n *Namespace) SetLoad(loads ...metrics.Load) { n.Cluster.Metrics.SetLoad(n.Name, loads...) }

// Label sets a label of the namespace itself.
func (n *Namespace) Label(key, value string) {
	n.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, key, value)
	_, err := n.Cluster.Kube.CoreV1().Namespaces().Patch(n.t.Context(), n.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	Must(n.t, err)
}
