package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/scalein/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const (
	scaleInQueue  = `{type: External, external: {metric: {name: queue-length}, target: {type: AverageValue, averageValue: "1"}}}`
	scaleInAtOnce = `{scaleDown: {stabilizationWindowSeconds: 0}}`
)

var scaleInPods = guardFront{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "pods"}}

// scaleInQueueOf is a load for which the metric scaleInQueue wants so many replicas.
func scaleInQueueOf(replicas float64) metrics.Load {
	return metrics.Load{External: map[string]float64{"queue-length": replicas}}
}

// A scaleInApp knows its pods by their places in the order of their names.
type scaleInApp struct {
	*guardApp
	pods []string
}

type scaleInWorkload func(t *testing.T, ns *clustertest.Namespace, replicas int) *guardApp

// scaleInDeployment has pods that go at once when they are deleted, even from a node.
func scaleInDeployment(t *testing.T, ns *clustertest.Namespace, replicas int) *guardApp {
	t.Helper()
	a := newGuardApp(t, ns, guardDeployment)
	a.apply(strings.Replace(guardDeploymentYAML("web", replicas, "50%"), "containers:", "terminationGracePeriodSeconds: 0, containers:", 1))
	return a
}

// newScaleInApp leaves the label out if its value is empty.
func newScaleInApp(t *testing.T, label string, workload scaleInWorkload, replicas int) *scaleInApp {
	t.Helper()
	ns := newNamespace(t)
	if label != "" {
		ns.Label(scalebridgev1.ScaleInLabel, label)
	}
	a := &scaleInApp{guardApp: workload(t, ns, replicas)}
	for _, pod := range a.WaitForReadyPods("app=web", replicas) {
		a.pods = append(a.pods, pod.Name)
	}
	return a
}

// scaleInTwins runs the same workload in a labelled namespace and in a plain one, and releases each once it is prepared.
func scaleInTwins(t *testing.T, workload scaleInWorkload, replicas int, prepare func(*scaleInApp)) (labelled, twin *scaleInApp) {
	t.Helper()
	labelled, twin = newScaleInApp(t, scalebridgev1.LabelEnabled, workload, replicas), newScaleInApp(t, "", workload, replicas)
	prepare(labelled)
	prepare(twin)
	labelled.awaitWebhook()
	labelled.release()
	twin.release()
	return labelled, twin
}

// pin gives the app an HPA whose minimum is the count that it began with.
func (a *scaleInApp) pin(metric, behavior string, loads ...metrics.Load) {
	a.t.Helper()
	a.autoscale(guardHPA{minReplicas: len(a.pods), metrics: []string{metric}, behavior: behavior}, loads...)
}

// awaitWebhook waits until the host and the server both know of the label and of the HPA.
func (a *scaleInApp) awaitWebhook() {
	a.t.Helper()
	hpa := a.hpaUser()
	clustertest.Eventually(a.t, func() error {
		if a.askAs(hpa, 1, metav1.DryRunAll) == 1 {
			return fmt.Errorf("a decrease in %s would not be held", a.Name)
		}
		return nil
	})
}

func (a *scaleInApp) release() { a.t.Helper(); a.setMinimum(1) }

func (a *scaleInApp) setMinimum(replicas int) {
	a.t.Helper()
	a.patch(guardFrontOf("autoscaling/v2", "HorizontalPodAutoscaler"), "web", fmt.Sprintf(`{"spec": {"minReplicas": %d}}`, replicas))
}

func (a *scaleInApp) annotate(key, value string, places ...int) {
	a.t.Helper()
	for _, i := range places {
		a.patch(scaleInPods, a.pods[i], fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value))
	}
}

// expose gives pods the lowest cost, so that a stock ReplicaSet is sure to take them.
func (a *scaleInApp) expose(places ...int) {
	a.t.Helper()
	a.annotate(corev1.PodDeletionCost, "-1", places...)
}

// declare has pods say that they are busy, and exposes them.
func (a *scaleInApp) declare(places ...int) {
	a.t.Helper()
	a.annotate(scalebridgev1.BusyAnnotation, "true", places...)
	a.expose(places...)
}

// scaleInWorking selects the pods that setWorking has set so.
var scaleInWorking = map[string]string{"working": "true"}

func (a *scaleInApp) setWorking(working bool, places ...int) {
	a.t.Helper()
	for _, i := range places {
		a.patch(scaleInPods, a.pods[i], fmt.Sprintf(`{"metadata": {"labels": {"working": "%t"}}}`, working))
	}
}

func (a *scaleInApp) bind(place int, node string) {
	a.t.Helper()
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: a.pods[place]}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	clustertest.Must(a.t, a.Client.Kube.CoreV1().Pods(a.Name).Bind(a.t.Context(), binding, metav1.CreateOptions{}))
}

// left returns the places of the pods that are still there.
func (a *scaleInApp) left() (places []int) {
	a.t.Helper()
	for _, pod := range a.Pods("app=web") {
		places = append(places, slices.Index(a.pods, pod.Name))
	}
	slices.Sort(places)
	return places
}

// fallsTo waits until just so many pods are left, and returns their places.
func (a *scaleInApp) fallsTo(pods int) (places []int) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		if places = a.left(); len(places) > pods {
			return fmt.Errorf("%s has the pods %v, want %d", a.Name, places, pods)
		}
		return nil
	})
	return places
}

// leaves waits until just those pods are left.
func (a *scaleInApp) leaves(places ...int) {
	a.t.Helper()
	if got := a.fallsTo(len(places)); !slices.Equal(got, places) {
		a.t.Fatalf("%s has the pods %v, want %v:\n%s", a.Name, got, places, a.Kubectl("get", "events", "--field-selector=source=scalebridge"))
	}
}

// keeps watches the count through several polls of the HPA. Unlike stays, it allows the conflicts that a decrease can cause.
func (a *scaleInApp) keeps(replicas int32, polls int) {
	a.t.Helper()
	audit := a.Cluster.Audit()
	clustertest.Eventually(a.t, func() error {
		requests, err := audit.Requests(cluster.HPAUser)
		clustertest.Must(a.t, err)
		scale, err := a.scale()
		if clustertest.Must(a.t, err); scale.Spec.Replicas != replicas {
			a.t.Fatalf("%s has %d replicas, want %d", a.Name, scale.Spec.Replicas, replicas)
		}
		requests = slices.DeleteFunc(requests, func(r cluster.Request) bool { return r.Namespace != a.Name || r.Subresource != "scale" || r.IsWrite() })
		if len(requests) <= polls {
			return fmt.Errorf("the HPA in %s has polled %d times", a.Name, len(requests))
		}
		return nil
	})
}

// loses waits until none of some pods is left.
func (a *scaleInApp) loses(places ...int) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		if left := a.left(); slices.ContainsFunc(places, func(i int) bool { return slices.Contains(left, i) }) {
			return fmt.Errorf("%s has the pods %v, want none of %v", a.Name, left, places)
		}
		return nil
	})
}

func scaleInIsMarked(pod corev1.Pod) bool {
	_, marked := rules.MarkOn(&pod)
	return marked
}

// hasCosts waits until no pod is marked, and the costs are these, in the order of the pods. A dash stands for none.
func (a *scaleInApp) hasCosts(want string) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		pods, costs := a.Pods("app=web"), []string{}
		for _, pod := range pods {
			costs = append(costs, cmp.Or(pod.Annotations[corev1.PodDeletionCost], "-"))
		}
		if got := strings.Join(costs, " "); got != want || slices.ContainsFunc(pods, scaleInIsMarked) {
			return fmt.Errorf("the costs in %s are %s, want %s and no mark", a.Name, got, want)
		}
		return nil
	})
}

// writes returns those of a user to a resource of the namespace, since a point in the audit log.
func (a *scaleInApp) writes(since cluster.Audit, user, resource string) []cluster.Request {
	a.t.Helper()
	requests, err := since.Requests(user)
	clustertest.Must(a.t, err)
	return slices.DeleteFunc(requests, func(r cluster.Request) bool { return r.Namespace != a.Name || r.Resource != resource || !r.IsWrite() })
}
