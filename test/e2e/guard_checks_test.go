package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// guardObject is what the three kinds have in common.
type guardObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		History    []scalebridgev1.ScaleChange  `json:"history"`
		Rollout    *scalebridgev1.RolloutWindow `json:"rollout"`
		Conditions []metav1.Condition           `json:"conditions"`
	} `json:"status"`
}

func (a *guardApp) object() (object guardObject) {
	a.t.Helper()
	raw, err := a.Get(a.front.GroupVersion().String(), a.front.kind, "web")
	clustertest.Must(a.t, err)
	clustertest.Must(a.t, runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &object))
	return object
}

func (a *guardApp) scale() (scale autoscalingv1.Scale, err error) {
	raw, err := a.Client.Dynamic.Resource(a.front.GroupVersionResource).Namespace(a.Name).Get(a.t.Context(), "web", metav1.GetOptions{}, "scale")
	if err != nil {
		return scale, err
	}
	return scale, runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &scale)
}

// askAs writes a count as the client, and returns what was stored.
func (a *guardApp) askAs(client *cluster.Client, replicas int32, dryRun ...string) int32 {
	a.t.Helper()
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Namespace: a.Name, Name: "web"}, Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
	stored, err := client.Scales.Scales(a.Name).Update(a.t.Context(), a.front.GroupResource(), scale, metav1.UpdateOptions{DryRun: dryRun})
	clustertest.Must(a.t, err)
	return stored.Spec.Replicas
}

func (a *guardApp) hpaUser() *cluster.Client {
	a.t.Helper()
	client, err := a.Cluster.User(cluster.HPAUser)
	clustertest.Must(a.t, err)
	return client
}

func (a *guardApp) hpaIs(condition autoscalingv2.HorizontalPodAutoscalerConditionType) error {
	hpa, err := a.Client.Kube.AutoscalingV2().HorizontalPodAutoscalers(a.Name).Get(a.t.Context(), "web", metav1.GetOptions{})
	if err == nil && !slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	}) {
		return fmt.Errorf("the HPA in %s is not %s: %+v", a.Name, condition, hpa.Status.Conditions)
	}
	return err
}

// reaches waits until the count has been between the two, inclusive, for longer than one that is only passing through would be.
func (a *guardApp) reaches(low, high int32) {
	a.t.Helper()
	const stay = 5 * cluster.DefaultHPAPeriod / 2
	outside := time.Now()
	clustertest.Eventually(a.t, func() error {
		scale, err := a.scale()
		if n := scale.Spec.Replicas; err == nil && (n < low || n > high) {
			err = fmt.Errorf("%s has %d replicas, want %d to %d", a.Name, n, low, high)
		}
		if err != nil {
			outside = time.Now()
		} else if time.Since(outside) < stay {
			err = fmt.Errorf("%s has only just come to %d replicas", a.Name, scale.Spec.Replicas)
		}
		return err
	})
}

// stays watches the count through several polls of the HPA, none of which may fail.
func (a *guardApp) stays(replicas int32, polls int) {
	a.t.Helper()
	a.staysWithin(replicas, replicas, polls)
}

func (a *guardApp) staysWithin(low, high int32, polls int) {
	a.t.Helper()
	a.watchPolls(low, high, polls, 0)
	clustertest.Must(a.t, a.hpaIs(autoscalingv2.AbleToScale))
}

// keeps is stays for a workload whose pods may still be starting, so that a write of the HPA can conflict with its status.
func (a *guardApp) keeps(replicas int32, polls int) {
	a.t.Helper()
	a.watchPolls(replicas, replicas, polls, http.StatusConflict)
}

func (a *guardApp) watchPolls(low, high int32, polls, toleratedCode int) {
	a.t.Helper()
	audit := a.Cluster.Audit()
	clustertest.Eventually(a.t, func() error {
		requests, err := audit.Requests(cluster.HPAUser)
		clustertest.Must(a.t, err)
		scale, err := a.scale()
		clustertest.Must(a.t, err)
		if scale.Spec.Replicas < low || scale.Spec.Replicas > high {
			a.t.Fatalf("%s has %d replicas, want %d to %d; history: %+v; skipped: %v",
				a.Name, scale.Spec.Replicas, low, high, a.object().Status.History, a.events(a.front.kind, "GuardSkipped"))
		}
		seen := 0
		for _, r := range requests {
			if r.Namespace != a.Name || !strings.Contains(r.URI, "/scale") {
				continue
			}
			if r.Code >= 300 && r.Code != toleratedCode {
				a.t.Fatalf("a request of the HPA failed: %s", r)
			}
			if !r.IsWrite() {
				seen++
			}
		}
		// The start of one poll proves the end of the last.
		if seen <= polls {
			return fmt.Errorf("the HPA in %s has polled %d times", a.Name, seen)
		}
		return nil
	})
}

// loadBetweenPolls changes the load at the poll that follows one of the HPA's held writes. If the guard saw it before
// the HPA, the climb would take several steps, and could end anywhere within the tolerance.
func (a *guardApp) loadBetweenPolls(loads ...metrics.Load) {
	a.t.Helper()
	audit := a.Cluster.Audit()
	clustertest.Eventually(a.t, func() error {
		requests, err := audit.Requests(cluster.HPAUser)
		requests = slices.DeleteFunc(requests, func(r cluster.Request) bool { return r.Namespace != a.Name || !strings.Contains(r.URI, "/scale") })
		if err == nil && (len(requests) == 0 || !requests[len(requests)-1].IsWrite()) {
			return fmt.Errorf("the HPA in %s has not just written", a.Name)
		}
		return err
	})
	a.Cluster.Metrics.SetLoadAtNextRead(a.Name, cluster.HPAUser, loads...)
}

// changes waits for the count to have changed at least n times, and returns all changes, oldest first.
func (a *guardApp) changes(n int) (changes []string) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		changes = nil
		for _, c := range slices.Backward(a.object().Status.History) {
			changes = append(changes, fmt.Sprintf("%d to %d %s", c.From, c.To, c.Reason))
		}
		if len(changes) < n {
			return fmt.Errorf("the history in %s is %q, want %d changes", a.Name, changes, n)
		}
		return nil
	})
	return changes
}

// neverChanged checks the records, so that nothing can have happened between two looks.
func (a *guardApp) neverChanged() {
	a.t.Helper()
	if changes := a.changes(0); len(changes) > 0 {
		a.t.Errorf("the history in %s is %q", a.Name, changes)
	}
	if failed := a.events("HorizontalPodAutoscaler", "FailedRescale"); len(failed) > 0 {
		a.t.Errorf("the HPA's writes failed: %q", failed)
	}
}

// climbed checks that the count has only risen, and returns in how many steps. There is more than
// one if the load rose between the HPA's reading and the guard's, since the HPA then asks for less.
func (a *guardApp) climbed(to int32) (steps int) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		history := a.object().Status.History
		if len(history) == 0 || history[0].To != to || slices.ContainsFunc(history, func(c scalebridgev1.ScaleChange) bool { return c.To < c.From }) {
			return fmt.Errorf("the history in %s is %+v, want a climb to %d", a.Name, history, to)
		}
		steps = len(history)
		return nil
	})
	return steps
}

// guarding waits for the Guarding condition to have a status, and a message that begins so.
func (a *guardApp) guarding(status metav1.ConditionStatus, message string) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		object := a.object()
		c := meta.FindStatusCondition(object.Status.Conditions, scalebridgev1.ConditionGuarding)
		if c == nil || c.Status != status || !strings.HasPrefix(c.Message, message) {
			return fmt.Errorf("in %s, Guarding is %+v, want %s with %q; history: %+v; skipped: %v",
				a.Name, c, status, message, object.Status.History, a.events(a.front.kind, "GuardSkipped"))
		}
		return nil
	})
}

// events returns the message of each Event with the reason, as often as it was recorded.
func (a *guardApp) events(kind, reason string) (messages []string) {
	a.t.Helper()
	list, err := a.Client.Kube.CoreV1().Events(a.Name).List(a.t.Context(),
		metav1.ListOptions{FieldSelector: "involvedObject.kind=" + kind + ",reason=" + reason})
	clustertest.Must(a.t, err)
	for _, event := range list.Items {
		messages = append(messages, slices.Repeat([]string{event.Message}, max(1, int(event.Count)))...)
	}
	return messages
}

// told waits for an Event that contains the text, on the object and on its HPA.
func (a *guardApp) told(reason, text string) {
	a.t.Helper()
	a.toldOn(a.front.kind, reason, text)
	a.toldOn("HorizontalPodAutoscaler", reason, text)
}

func (a *guardApp) toldOn(kind, reason, text string) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		if messages := a.events(kind, reason); !strings.Contains(strings.Join(messages, "\n"), text) {
			return fmt.Errorf("the %s Events on the %s in %s are %q, want %q", reason, kind, a.Name, messages, text)
		}
		return nil
	})
}

// rolloutIs waits until the start or the end of a rollout is in the status, and returns the record.
func (a *guardApp) rolloutIs(inProgress bool) (window *scalebridgev1.RolloutWindow) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		if window = a.object().Status.Rollout; window == nil || window.InProgress != inProgress {
			return fmt.Errorf("status.rollout in %s is %+v", a.Name, window)
		}
		return nil
	})
	return window
}
