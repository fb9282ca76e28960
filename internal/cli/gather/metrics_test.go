package gather

import (
	"errors"
	"fmt"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
)

func factsOf(t *testing.T, hpa string) *diagnose.Facts {
	t.Helper()
	return &diagnose.Facts{HPA: parse[autoscalingv2.HorizontalPodAutoscaler](t, hpa)}
}

// scaledTo gives facts a count, and a pod of each revision.
func scaledTo(t *testing.T, facts *diagnose.Facts, replicas int32, revisions string) *diagnose.Facts {
	t.Helper()
	facts.Scale = newScale(&replicas, &replicas, "app=web")
	for i, revision := range revisions {
		facts.Pods = append(facts.Pods, parse[corev1.Pod](t, pod("ns", fmt.Sprint("p", i), fmt.Sprintf("pod-template-hash: %c", revision))))
	}
	return facts
}

func TestAMetricWithoutAListIsAskedForWhereTheStatusCannotTell(t *testing.T) {
	const custom, cpu = "metrics: [{pods: {}}]", "metrics: [{resource: {name: cpu}}]"
	for name, tc := range map[string]struct {
		spec      string
		replicas  int32
		revisions string
		want      bool
	}{
		"at rest":                  {custom, 2, "aa", false},
		"the count has moved":      {custom, 3, "aaa", true},
		"an extra pod":             {custom, 2, "aaa", true},
		"two revisions":            {custom, 2, "ab", true},
		"a metric that has a list": {cpu, 3, "ab", false},
		"switched off at zero":     {custom, 0, "", false},
		"asleep at zero":           {custom + ", minReplicas: 0", 0, "", true},
	} {
		facts := scaledTo(t, factsOf(t, "{spec: {"+tc.spec+"}, status: {currentReplicas: 2}}"), tc.replicas, tc.revisions)
		if got := outrunsStatus(facts); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAReportedMetricCountsOnlyAtTheCountItWasTakenAt(t *testing.T) {
	for name, tc := range map[string]struct {
		source, current string
		takenAt         int
		// value is the total, or that of each pod, in thousandths. It is 0 for none.
		value int64
	}{
		"a mean of pods":      {"pods", "averageValue: 3", 2, 3000},
		"a total":             {"object", "value: 3", 2, 3000},
		"a rounded-up mean":   {"external", "averageValue: 3", 2, 5998},
		"at another count":    {"external", "averageValue: 3", 1, 0},
		"a status of no kind": {"external", "", 2, 0},
	} {
		facts := factsOf(t, fmt.Sprintf("{spec: {metrics: [{%s: {}}]}, status: {currentReplicas: %d, currentMetrics: [{type: Any, %[1]s: {current: {%[3]s}}}]}}", tc.source, tc.takenAt, tc.current))
		reading := readReported(scaledTo(t, facts, 2, "aa"), 0)
		if got := reading.Value + reading.Pods["p1"]; got != tc.value || errors.Is(reading.Err, diagnose.ErrNotRead) != (tc.value == 0) {
			t.Errorf("%s: got %+v", name, reading)
		}
	}
}
