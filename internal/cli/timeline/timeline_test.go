package timeline

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

var start = time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC)

func at(second int) metav1.Time {
	return metav1.NewTime(start.Add(time.Duration(second) * time.Second))
}

// A cluster remembers as a real one does: an Event that repeats keeps its first time and its last.
type cluster struct{ Sources }

func with(replicas int32) *cluster {
	return &cluster{Sources{Now: at(3000).Time, HPA: &autoscalingv2.HorizontalPodAutoscaler{}, Replicas: &replicas, Workload: &metav1.ObjectMeta{}}}
}

func (c *cluster) event(kind, source, reason, message string, seconds ...int) *cluster {
	for _, second := range seconds {
		i := slices.IndexFunc(c.Events, func(e *corev1.Event) bool { return e.InvolvedObject.Kind == kind && e.Message == message })
		if i < 0 {
			i, c.Events = len(c.Events), append(c.Events, &corev1.Event{
				InvolvedObject: corev1.ObjectReference{Kind: kind}, Source: corev1.EventSource{Component: source}, Reason: reason, Message: message, FirstTimestamp: at(second),
			})
		}
		c.Events[i].Count, c.Events[i].LastTimestamp = c.Events[i].Count+1, at(second)
	}
	return c
}

func (c *cluster) asks(size int, why string, seconds ...int) *cluster {
	return c.event("HorizontalPodAutoscaler", "hpa", ReasonRescale, fmt.Sprintf("New size: %d; reason: cpu %s target", size, why), seconds...)
}

func (c *cluster) scales(set string, from, to int, seconds ...int) *cluster {
	return c.event("Deployment", "deployment", ReasonScaling, fmt.Sprintf("Scaled up replica set %s from %d to %d", set, from, to), seconds...)
}

func (c *cluster) says(reason, message string, seconds ...int) *cluster {
	return c.event("Deployment", "scalebridge", reason, message, seconds...).event("HorizontalPodAutoscaler", "scalebridge", reason, message, seconds...)
}

func (c *cluster) writes(manager, field string, second int) *cluster {
	c.Workload.SetManagedFields(append(c.Workload.GetManagedFields(),
		metav1.ManagedFieldsEntry{Manager: manager, Time: new(at(second)), FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:` + field + `":{}}}`)}))
	return c
}

func (c *cluster) records(user string, from, to, requested int32, reason scalebridge.ScaleReason, second int) *cluster {
	c.HistoryStart, c.History = new(at(0)), append([]scalebridge.ScaleChange{{Time: at(second), User: user, From: from, To: to, Requested: requested, Reason: reason}}, c.History...)
	return c
}

func (c *cluster) revision(name string, replicas int32, second int) *cluster {
	c.Revisions = append(c.Revisions, Revision{Kind: "ReplicaSet", Name: name, Created: at(second).Time, Replicas: replicas})
	return c
}

func brief(e Entry) string {
	show := func(n *int32) string {
		if n == nil {
			return "?"
		}
		return fmt.Sprint(*n)
	}
	what := map[Type]string{Stored: show(e.From) + ">" + show(e.To), Asked: "asked " + show(e.Asked), Rollout: "rollout", Note: e.Reason}[e.Type]
	line := strings.TrimSpace(fmt.Sprint(e.Time.Sub(start).Seconds(), " ", what, " ", e.By))
	if e.Times > 0 {
		line += fmt.Sprint(" x", e.Times)
	}
	return line
}

func TestEachSceneIsToldAsItHappened(t *testing.T) {
	const held = "asked for 8, kept 6: 9 pods serve 6 replicas during a rollout, and memory is at "
	kept := with(4)
	kept.Kept = traces.Records{".spec.replicas": {Manager: "helm", Asked: new(int32(2)), Kept: 4, Time: at(5)}}
	for name, tc := range map[string]struct {
		*cluster
		want string
	}{
		"nothing":                {with(2), ""},
		"up and down":            {with(3).asks(6, "above", 10).scales("a", 2, 6, 11).asks(3, "below", 400).scales("a", 6, 3, 400), "11 2>6 the HPA; 400 6>3 the HPA"},
		"a StatefulSet":          {with(3).asks(6, "above", 10).asks(3, "below", 400), "10 ?>6 the HPA; 400 6>3 the HPA"},
		"the older wording":      {with(6).event("Deployment", "", ReasonScaling, "Scaled up replica set a to 2", 1).event("Deployment", "", ReasonScaling, "Scaled up replica set a to 6 from 2", 90), "1 0>2; 90 2>6"},
		"a reset":                {with(6).asks(6, "above", 10, 110).scales("a", 2, 6, 10, 110).scales("a", 6, 2, 100).writes("kapp", "template", 100), "10 2>6 the HPA; 100 6>2 kapp; 110 2>6 the HPA"},
		"all in one second":      {with(6).scales("a", 0, 6, 1).scales("a", 2, 6, 100).asks(6, "above", 100).scales("a", 6, 2, 100).writes("kapp", "template", 100), "1 0>6; 100 6>2 kapp; 100 2>6 the HPA"},
		"one that left no trace": {with(6).asks(6, "above", 10, 110), "10 ?>6 the HPA; 110 6>?; 110 ?>6 the HPA"},
		"kubectl scale":          {with(9).asks(6, "above", 10).writes("kubectl", "replicas", 50), "10 ?>6 the HPA; 50 6>9 kubectl"},
		"a rollout is no change": {
			with(4).revision("a", 0, -9000).revision("b", 4, 100).scales("b", 0, 1, 100).scales("a", 4, 3, 130).scales("b", 1, 4, 160).scales("a", 3, 0, 190), "-9000 rollout; 100 rollout",
		},
		"nor is Recreate":   {with(4).revision("a", 0, -9000).revision("b", 4, 130).scales("a", 4, 0, 100).scales("b", 0, 4, 130), "-9000 rollout; 130 rollout"},
		"nor is a rollback": {with(4).revision("a", 4, -9000).revision("b", 0, -5000).scales("a", 0, 4, 100).scales("b", 4, 0, 130), "-9000 rollout; -5000 rollout"},
		"held writes":       {with(6).asks(8, "above", 10, 25, 40, 55, 320).says("ScaleGuarded", held+"70%", 10).says("ScaleGuarded", held+"71%", 310), "10 asked 8 the HPA x5"},
		"held, and granted": {with(8).asks(8, "above", 10, 25, 40).says("ScaleGuarded", held+"70%", 10), "10 asked 8 the HPA x2; 40 ?>8 the HPA"},
		"held, and released": {
			with(8).asks(8, "above", 10).says("ScaleGuarded", held+"70%", 10).says("ScaleReleased", "the rollout guard went from 6 to 8: why", 11).scales("a", 6, 8, 11), "10 asked 8 the HPA; 11 6>8 Scalebridge",
		},
		"granted in part": {with(7).asks(9, "above", 10).says("ScaleGuarded", "asked for 9, granted 7: why", 10).scales("a", 6, 7, 10), "10 6>7 the HPA; 10 asked 9 the HPA"},
		"only observed":   {with(8).asks(8, "above", 10).says("GuardWouldHold", "asked for 8, would have kept 6: why", 10), "10 ?>8 the HPA; 10 GuardWouldHold Scalebridge"},
		"a release fails": {with(6).says("ReleaseFailed", "the rollout guard cannot go from 6 to 8", 10), "10 ReleaseFailed Scalebridge"},
		"a reason that is new": {
			with(12).says("Brand", "it raised the count from 2 to 12", 5).asks(2, "below", 20, 35).says("New", "asked for 2, kept 12: a floor", 20).says("Other", "words", 50),
			"5 2>12 Scalebridge; 20 asked 2 the HPA x2; 50 Other Scalebridge",
		},
		"a floor, which tells of its writes once": {
			with(4).says("HoldKept", "asked for 2, kept 9: a floor", 20).asks(2, "below", 20, 900).asks(3, "below", 1500, 1800).says("HoldEnded", "it was deleted", 2000).asks(4, "below", 2010),
			"20 asked 2 the HPA x4; 2000 HoldEnded Scalebridge; 2010 ?>4 the HPA",
		},
		"a kept apply":                     {with(4).says("CountKept", "helm (alice) asked for 2 in .spec.replicas; it stays at 4", 5, 400), "5 asked 2 helm (alice) x2"},
		"whose Event has gone":             {kept, "5 asked 2 helm"},
		"a metric fails":                   {with(2).event("HorizontalPodAutoscaler", "hpa", "FailedGetResourceMetric", "no request in app of Pod a", 5, 20).event("HorizontalPodAutoscaler", "hpa", "FailedGetResourceMetric", "no request in app of Pod b", 35), "5 FailedGetResourceMetric the HPA x3"},
		"before it was adopted":            {with(3).asks(6, "above", -50).records("alice", 6, 3, 3, "Requested", 50), "-50 ?>6 the HPA; 50 6>3 alice"},
		"held, in a history":               {with(6).records("hpa", 6, 6, 2, "Held", 10).records("hpa", 6, 6, 3, "Held", 900).says("HoldKept", "asked for 3, kept 6: why", 900), "10 asked 2 hpa; 900 asked 3 an autoscaler"},
		"a hold that is told once an hour": {with(12).says("HoldKept", "asked for 2, kept 12: a floor", 20).asks(2, "below", 20, 900, 2500), "20 asked 2 the HPA x3"},
		"and has ended": {
			with(2).says("HoldKept", "asked for 2, kept 12: a floor", 20).asks(2, "below", 20, 900, 2500).scales("a", 12, 2, 2500), "20 asked 2 the HPA x2; 2500 12>2 the HPA",
		},
		"one whose Event has expired": {with(12).asks(2, "below", 20, 900, 2500), "20 asked 2 the HPA x3"},
		"a user's words":              {with(2).says("HoldStarted", `ScaleHold a keeps 2 ("from 2 to 12 at noon")`, 5), "5 HoldStarted Scalebridge"},
		"a raise after a write":       {with(12).asks(2, "below", 10).says("HoldRaised", "the count went from 2 to 12: a floor", 11), "10 ?>2 the HPA; 11 2>12 Scalebridge"},
		"a decrease by the server":    {with(3).asks(3, "below", 10, 11).says("ScaleInApplied", "safe scale-in went from 6 to 3", 12), "12 6>3 Scalebridge"},
		"a part of one":               {with(5).asks(3, "below", 10).says("ScaleInApplied", "safe scale-in went from 6 to 5", 12), "10 asked 3 the HPA; 12 6>5 Scalebridge"},
		"a history": {
			with(3).records("hpa-user", 2, 6, 6, "Requested", 10).asks(6, "above", 10).scales("a", 2, 6, 10).records("alice", 6, 3, 3, "Requested", 50).asks(9, "above", 70, 85),
			"10 2>6 the HPA; 50 6>3 alice; 70 asked 9 the HPA x2",
		},
	} {
		var got []string
		for _, e := range Build(tc.Sources) {
			got = append(got, brief(e))
		}
		if diff := cmp.Diff(tc.want, strings.Join(got, "; ")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// The HPA, a person and the server take turns at random, and the cluster forgets as it does.
func TestNoCountIsShownAsStoredThatNeverWas(t *testing.T) {
	random := rand.New(rand.NewPCG(29, 2))
	for range 500 {
		c, replicas, stored := with(0), 5, map[int]int{}
		isDeployment := random.IntN(2) == 0
		for second := 0; second < 2900; second += 380 + random.IntN(200) {
			to := 1 + (replicas+random.IntN(19))%20
			why := map[bool]string{true: "above", false: "below"}[to > replicas]
			switch random.IntN(4) {
			case 0:
				c.asks(to, why, second, second+1, second+2).says("Held", fmt.Sprintf("asked for %d, kept %d: why", to, replicas), second)
				continue
			case 1:
				c.asks(to, why, second)
			case 2:
				c.says("Raised", fmt.Sprintf("it went from %d to %d", replicas, to), second)
			default:
				if !isDeployment {
					continue
				}
			}
			if isDeployment {
				c.scales("a", replicas, to, second)
			}
			replicas, stored[second] = to, to
		}
		c.Replicas = new(int32(replicas))
		entries := Build(c.Sources)
		for i, e := range entries {
			second := int(e.Time.Sub(start).Seconds())
			if dated := e.Type == Stored && !strings.HasPrefix(e.Message, "before"); dated && int32(stored[second]) != *e.To || i > 0 && e.Time.Before(&entries[i-1].Time) {
				t.Fatalf("%s (%s), where the counts were %v", brief(e), e.Message, stored)
			}
		}
	}
}

func TestTheChartLosesNoShortPeakOrDip(t *testing.T) {
	entries := Build(with(4).asks(4, "above", 20).asks(8, "above", 41).asks(4, "below", 45).asks(2, "below", 61).asks(4, "above", 62).Sources)
	want := []string{"8 │    █", "  │    █", "  │  ████ █", "0 │··██████"}
	if diff := cmp.Diff(want, Chart(entries, new(int32(4)), start, at(80).Time, 8)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := Chart(nil, nil, start, at(80).Time, 8); got != nil {
		t.Errorf("with nothing known, got %q", got)
	}
}
