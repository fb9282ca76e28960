package operators

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
)

// What can be wrong with a Revision, beside cannotPull.
const (
	neverReady   = "never-ready"
	crashes      = "crashes"
	crashesLater = "crashes-later"
	oneCrashes   = "one-crashes"
)

// A knativeService has two Revisions, first and second.
type knativeService struct {
	*clustertest.Namespace
	t                  *testing.T
	name, class, fault string
	minScale           int
}

func (s knativeService) first() string  { return s.name + "-00001" }
func (s knativeService) second() string { return s.name + "-00002" }

// deploy makes a Revision with a fault, or with none. One without a min-scale has requests, or it would scale to zero.
func (s knativeService) deploy(fault, traffic string) {
	s.t.Helper()
	// The webhook refuses everything until it has registered itself.
	clustertest.Eventually(s.t, func() error {
		return s.TryApply(fmt.Sprintf(`{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: %s}, spec: {traffic: [%s], template: {
  metadata: {labels: {%s: %q, %s: "%t"}, annotations: {autoscaling.knative.dev/class: %s.autoscaling.knative.dev, autoscaling.knative.dev/min-scale: "%d"}},
  spec: {containers: [{image: dev.local/web}]}}}}`, s.name, traffic, faultLabel, fault, idleLabel, s.minScale > 0, s.class, s.minScale))
	})
}

const toTheLatest = "{latestRevision: true, percent: 100}"

func (s knativeService) toTheFirst() string {
	return fmt.Sprintf("{revisionName: %s, percent: 100}", s.first())
}

// await waits for a condition of one of Knative's objects, as of its present generation.
func (s knativeService) await(kind, name, condition, status string) {
	s.t.Helper()
	apiVersion := "serving.knative.dev/v1"
	if kind == "PodAutoscaler" {
		apiVersion = "autoscaling.internal.knative.dev/v1alpha1"
	}
	clustertest.Eventually(s.t, func() error {
		obj, err := s.Get(apiVersion, kind, name)
		if err != nil {
			return err
		}
		observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
		conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
		if observed != obj.GetGeneration() || !slices.ContainsFunc(conditions, func(c any) bool {
			return c.(map[string]any)["type"] == condition && c.(map[string]any)["status"] == status
		}) {
			return fmt.Errorf("the %s %s/%s does not have %s=%s: %v", kind, s.Name, name, condition, status, obj.Object["status"])
		}
		return nil
	})
}

func (s knativeService) pods(revision string) []corev1.Pod {
	return s.Pods("serving.knative.dev/revision=" + revision)
}

func (s knativeService) hasPods(revision string, want bool) error {
	if n := len(s.pods(revision)); n > 0 != want {
		return fmt.Errorf("%s/%s has %d pods", s.Name, revision, n)
	}
	return nil
}

func (s knativeService) retirements(revision string) []corev1.Event {
	s.t.Helper()
	events, err := s.Client.Kube.CoreV1().Events(s.Name).List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=RevisionRetired,involvedObject.name=" + revision})
	clustertest.Must(s.t, err)
	return events.Items
}

// isRetired returns how late the last write came, to the second: after the end of the stable window,
// or after the second Revision turned Ready, which on a busy machine can be later.
func (s knativeService) isRetired() (late time.Duration) {
	s.t.Helper()
	why := map[string]string{neverReady: "has not been ready", cannotPull: "ImagePullBackOff", crashes: "CrashLoopBackOff", crashesLater: "CrashLoopBackOff"}[s.fault]
	var events []corev1.Event
	clustertest.Eventually(s.t, func() error {
		if events = s.retirements(s.first()); len(events) == 0 || !strings.Contains(events[0].Message, why) {
			return fmt.Errorf("no Event of %s says %q: %v", s.first(), why, events)
		}
		return s.hasPods(s.first(), false)
	})
	revision, err := s.Get("serving.knative.dev/v1", "Revision", s.first())
	clustertest.Must(s.t, err)
	reserved, err := time.Parse(time.RFC3339, revision.GetAnnotations()["serving.knative.dev/routingStateModified"])
	clustertest.Must(s.t, err)
	superseded, err := time.Parse(time.RFC3339, s.Kubectl("get", "revision/"+s.second(), `-o=jsonpath={.status.conditions[?(@.type=="Ready")].lastTransitionTime}`))
	clustertest.Must(s.t, err)
	last := events[len(events)-1].LastTimestamp
	return min(last.Sub(reserved.Add(stableWindow)), last.Sub(superseded))
}

func (s knativeService) servesFromTheFirst() {
	s.t.Helper()
	s.await("Service", s.name, "Ready", "True")
	s.await("Revision", s.first(), "Ready", "True")
	clustertest.Eventually(s.t, func() error {
		if pods := s.pods(s.first()); !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return kubelet.IsReady(&pod) }) {
			return fmt.Errorf("none of the %d pods of %s/%s is ready", len(pods), s.Name, s.first())
		}
		return nil
	})
}

// The test is not parallel, as it stops the server.
func TestKnativeRevisionsThatFailAreRetiredAndComeBack(t *testing.T) {
	need(t, "knative")
	for _, class := range []string{"kpa", "hpa"} {
		t.Run(class, func(t *testing.T) { testKnativeClass(t, class) })
	}
}

// All cases go through each step together, since the steps are mostly waiting.
func testKnativeClass(t *testing.T, class string) {
	var crashed, mended atomic.Bool
	namespace := func(labelled bool) *clustertest.Namespace {
		ns := clustertest.NewNamespace(t, shared)
		if labelled {
			ns.Label("scalebridge.dev/knative", "retire")
		}
		return ns
	}
	rule := func(pod *corev1.Pod) kubelet.Behavior {
		switch fault := pod.Labels[faultLabel]; {
		case mended.Load():
		case fault == neverReady:
			return kubelet.NeverReady
		case fault == cannotPull:
			return kubelet.Held
		case fault == crashes, fault == crashesLater && crashed.Load():
			return kubelet.CrashLoop
		}
		return kubelet.Ready
	}
	labelled, twin, unlabelled, abandoned := namespace(true), namespace(false), namespace(true), namespace(true)
	applyRule := func() {
		for _, ns := range []*clustertest.Namespace{labelled, twin, unlabelled, abandoned} {
			shared.Kubelet.SetRule(ns.Name, rule)
		}
	}
	applyRule()

	service := func(ns *clustertest.Namespace, name, fault string, minScale int) knativeService {
		return knativeService{ns, t, fmt.Sprintf("%s-%d", name, minScale), class, fault, minScale}
	}
	var retired, twins []knativeService
	for _, fault := range []string{neverReady, crashes, crashesLater, cannotPull} {
		retired = append(retired, service(labelled, fault, fault, 0), service(labelled, fault, fault, 2))
		twins = append(twins, service(twin, fault, fault, 0))
	}
	released, stranded := service(unlabelled, "released", crashes, 0), service(abandoned, "stranded", crashes, 0)
	routed, tagged := service(labelled, "routed", crashesLater, 0), service(labelled, "tagged", crashesLater, 0)
	pinned, halfWell := service(labelled, "pinned", "", 0), service(labelled, "half-well", oneCrashes, 0)
	rolledBack, untouched := retired, append([]knativeService{routed, tagged, pinned, halfWell}, twins...)
	retired = append([]knativeService{released, stranded}, retired...)
	all := slices.Concat(untouched, retired)

	t.Log("The first Revisions start, and some crash later.")
	for _, s := range all {
		s.deploy(s.fault, toTheLatest)
	}
	for _, s := range all {
		clustertest.Eventually(t, func() error { return s.hasPods(s.first(), true) })
		if slices.Contains([]string{"", crashesLater, oneCrashes}, s.fault) {
			s.servesFromTheFirst()
		}
	}
	// No Deployment owns this pod, so no autoscaler takes it away.
	pod := halfWell.pods(halfWell.first())[0]
	pod.ObjectMeta, pod.Status = metav1.ObjectMeta{Name: halfWell.name, Labels: pod.Labels}, corev1.PodStatus{}
	delete(pod.Labels, "pod-template-hash")
	pod.Labels[faultLabel] = crashes
	_, err := shared.Kube.CoreV1().Pods(labelled.Name).Create(t.Context(), &pod, metav1.CreateOptions{})
	clustertest.Must(t, err)
	crashed.Store(true)
	applyRule()

	t.Log("They are superseded.")
	routed.deploy("", fmt.Sprintf("{revisionName: %s, percent: 10}, {latestRevision: true, percent: 90}", routed.first()))
	tagged.deploy("", fmt.Sprintf("{revisionName: %s, percent: 0, tag: old}, %s", tagged.first(), toTheLatest))
	pinned.deploy(crashes, pinned.toTheFirst())
	for _, s := range slices.Concat([]knativeService{halfWell}, twins, retired) {
		s.deploy("", toTheLatest)
	}
	for _, s := range append([]knativeService{routed, tagged, halfWell}, twins...) {
		s.await("Revision", s.second(), "Ready", "True")
	}
	for _, s := range retired {
		s.isRetired()
	}

	t.Log("In a long retirement, Knative's autoscaler gives up.")
	gaveUp := slices.DeleteFunc(slices.Clone(retired), func(s knativeService) bool { return s.class != "kpa" || s.fault == neverReady || s.fault == cannotPull })
	clustertest.Consistently(t, stableWindow, func() error { return twins[0].hasPods(twins[0].first(), true) })
	for _, s := range retired {
		t.Logf("%s: %d writes, the last %s late", s.name, len(s.retirements(s.first())), s.isRetired())
	}
	for _, s := range gaveUp {
		clustertest.Eventually(t, func() error {
			if result := s.TryKubectl("", "annotate", "podautoscaler/"+s.first(), "serving.knative.dev/progress-deadline=1s"); result.ExitCode != 0 {
				return errors.New(result.String())
			}
			return nil
		})
	}
	for _, s := range gaveUp {
		s.await("PodAutoscaler", s.first(), "Active", "False")
	}

	t.Log("The retired stay away, and the others are untouched.")
	for _, s := range retired {
		clustertest.Must(t, s.hasPods(s.first(), false))
	}
	for _, s := range untouched {
		failing := s.first()
		if s.fault == "" {
			failing = s.second()
		}
		if err, events := s.hasPods(failing, true), s.retirements(failing); err != nil || len(events) > 0 {
			t.Errorf("%s was touched: %v %v", failing, err, events)
		}
	}

	t.Log("The profile counts the pods that fail.")
	for _, s := range twins {
		s.Apply(fmt.Sprintf(`{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: %s},
  spec: {targetRef: {apiVersion: serving.knative.dev/v1, kind: Revision, name: %s}}}`, s.name, s.first()))
		clustertest.Eventually(t, func() error {
			scale, err := s.Client.Scales.Scales(s.Name).Get(t.Context(), schema.GroupResource{Group: "scalebridge.dev", Resource: "scaletargets"}, s.name, metav1.GetOptions{})
			if err == nil && (scale.Spec.Replicas != 1 || scale.Status.Replicas != 1) {
				return fmt.Errorf("%s has the Scale %+v %+v, with 1 pod", s.name, scale.Spec, scale.Status)
			}
			return err
		})
	}

	t.Log("Traffic comes back: after the label has gone, with the server gone, and after a restart.")
	mended.Store(true)
	applyRule()
	unlabelled.Kubectl("label", "namespace", unlabelled.Name, "scalebridge.dev/knative-")
	clustertest.Eventually(t, func() error { return released.hasPods(released.first(), true) })
	released.deploy("", released.toTheFirst())
	released.servesFromTheFirst()

	shared.Server.Kill()
	t.Cleanup(func() { clustertest.Must(t, shared.Server.Start(context.WithoutCancel(t.Context()))) })
	stranded.deploy("", stranded.toTheFirst())
	clustertest.Consistently(t, 3*time.Second, func() error { return stranded.hasPods(stranded.first(), false) })
	stranded.Kubectl("delete", "podautoscalers,deployments", "-l", "serving.knative.dev/revision="+stranded.first())
	stranded.servesFromTheFirst()

	clustertest.Must(t, shared.Server.Start(t.Context()))
	for _, s := range rolledBack {
		s.deploy("", s.toTheFirst())
	}
	for _, s := range rolledBack {
		s.servesFromTheFirst()
	}
}

// The test is not parallel, as it changes Knative's configuration.
func TestWithoutScaleToZeroThePodThatKnativeKeepsIsLeftAlone(t *testing.T) {
	need(t, "knative")
	scaleToZero := func(enabled bool) {
		patch := fmt.Appendf(nil, `{"data": {"enable-scale-to-zero": "%t"}}`, enabled)
		clustertest.Eventually(t, func() error {
			_, err := shared.Kube.CoreV1().ConfigMaps(servingNamespace).Patch(context.WithoutCancel(t.Context()), "config-autoscaler", types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
	}
	scaleToZero(false)
	t.Cleanup(func() { scaleToZero(true) })
	ns := clustertest.NewNamespace(t, shared)
	ns.Label("scalebridge.dev/knative", "retire")
	shared.Kubelet.SetRule(ns.Name, func(pod *corev1.Pod) kubelet.Behavior {
		if pod.Labels[faultLabel] == crashes {
			return kubelet.CrashLoop
		}
		return kubelet.Ready
	})
	// The setting binds Knative's own autoscaler alone.
	kpa, hpa := knativeService{ns, t, "kpa", "kpa", crashes, 0}, knativeService{ns, t, "hpa", "hpa", crashes, 0}
	for _, s := range []knativeService{kpa, hpa} {
		s.deploy(crashes, toTheLatest)
		clustertest.Eventually(t, func() error { return s.hasPods(s.first(), true) })
		s.deploy("", toTheLatest)
		s.await("Revision", s.second(), "Ready", "True")
	}
	kept := kpa.pods(kpa.first())[0].UID
	hpa.isRetired()
	clustertest.Consistently(t, stableWindow, func() error {
		if pods, events := kpa.pods(kpa.first()), kpa.retirements(kpa.first()); len(pods) != 1 || pods[0].UID != kept || len(events) > 0 {
			return fmt.Errorf("its pod was replaced, or the Revision retired: %d pods, %v", len(pods), events)
		}
		return nil
	})

	scaleToZero(true)
	clustertest.Within(t, time.Minute+clustertest.Patience, func() error { return kpa.hasPods(kpa.first(), false) })
}
