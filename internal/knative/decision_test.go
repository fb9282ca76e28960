package knative

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/kube/pods"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// pod has been in a state for some time: Ready, Running, Terminating, or a reason for waiting.
func pod(state string, age time.Duration) corev1.Pod {
	p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", CreationTimestamp: metav1.NewTime(now.Add(-24 * time.Hour))}}
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(now.Add(-age))}}
	switch state {
	case "Running":
	case "Terminating":
		p.DeletionTimestamp = &metav1.Time{Time: now}
		fallthrough
	case "Ready":
		p.Status.Conditions[0].Status = corev1.ConditionTrue
	default:
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: state}}}}
	}
	return p
}

func failingAndSuperseded() facts {
	return facts{
		labelled: true, reserve: true, reservedAt: now.Add(-time.Minute), window: time.Minute,
		successor: "web-2", unreachable: true, replicas: 1, pods: []corev1.Pod{pod("CrashLoopBackOff", 0)},
	}
}

func TestOnlyWhatIsSupersededAndFailingIsRetiredAndOnlyThatIsRestored(t *testing.T) {
	ago := func(a action, writes int, age time.Duration) *record {
		return &record{Action: a, Writes: writes, At: now.Add(-age)}
	}
	retired := func(f *facts) { f.replicas, f.pods, f.record = 0, nil, ago(retire, 1, time.Second) }
	for name, test := range map[string]struct {
		vary func(*facts)
		want decision
	}{
		"crashing":              {func(*facts) {}, decision{action: retire, why: "web-2 has superseded it"}},
		"cannot pull":           {func(f *facts) { f.pods[0] = pod("ImagePullBackOff", 0) }, decision{action: retire, why: "container app of p is in ImagePullBackOff"}},
		"never ready":           {func(f *facts) { f.pods[0] = pod("Running", time.Minute) }, decision{action: retire, why: "not been ready for over 1m0s"}},
		"just not ready":        {func(f *facts) { f.pods[0] = pod("Running", time.Second) }, decision{after: 59 * time.Second}},
		"one is starting":       {func(f *facts) { f.pods = append(f.pods, pod("ContainerCreating", 20*time.Second)) }, decision{after: 40 * time.Second}},
		"one is ready":          {func(f *facts) { f.pods = append(f.pods, pod("Ready", 0)) }, decision{}},
		"one is leaving":        {func(f *facts) { f.pods = append(f.pods, pod("Terminating", 0)) }, decision{action: retire}},
		"no pods":               {func(f *facts) { f.pods = nil }, decision{}},
		"inside the window":     {func(f *facts) { f.window = 90 * time.Second }, decision{after: 30 * time.Second}},
		"since who knows":       {func(f *facts) { f.reservedAt = time.Time{} }, decision{}},
		"still reachable":       {func(f *facts) { f.unreachable = false }, decision{after: reachabilityPoll}},
		"routed":                {func(f *facts) { f.reserve = false }, decision{}},
		"the newest":            {func(f *facts) { f.successor = "" }, decision{}},
		"unlabelled":            {func(f *facts) { f.labelled = false }, decision{}},
		"exempt":                {func(f *facts) { f.exempt = true }, decision{after: exemptionPoll}},
		"Knative keeps one pod": {func(f *facts) { f.keepsOnePod = true }, decision{after: exemptionPoll}},
		"and has two":           {func(f *facts) { f.keepsOnePod, f.replicas = true, 2 }, decision{action: retire}},
		"an init container fails": {func(f *facts) {
			f.pods[0] = pod("PodInitializing", 0)
			f.pods[0].Status.InitContainerStatuses = pod("ErrImagePull", 0).Status.ContainerStatuses
		}, decision{action: retire, why: "ErrImagePull"}},

		"retired":                 {retired, decision{}},
		"recorded, never written": {func(f *facts) { f.record = ago(retire, 0, 0) }, decision{action: retire}},
		"written back":            {func(f *facts) { f.record = ago(retire, 1, time.Second) }, decision{after: 9 * time.Second}},
		"written back thrice":     {func(f *facts) { f.record = ago(retire, 3, 0) }, decision{after: 40 * time.Second}},
		"written back for ever":   {func(f *facts) { f.record = ago(retire, 1<<30, 0) }, decision{after: longestBackoff}},
		"written back, and well":  {func(f *facts) { f.record, f.pods[0] = ago(retire, 1, 0), pod("Ready", 0) }, decision{action: forget}},

		"routed again":           {func(f *facts) { retired(f); f.reserve = false }, decision{action: restore, why: "a Route"}},
		"label removed":          {func(f *facts) { retired(f); f.labelled = false }, decision{action: restore, why: "no longer labelled"}},
		"exempted":               {func(f *facts) { retired(f); f.exempt = true }, decision{action: restore, why: "exempt"}},
		"Knative's own zero":     {func(f *facts) { f.replicas, f.reserve = 0, false }, decision{}},
		"Knative came first":     {func(f *facts) { f.record, f.reserve = ago(retire, 1, 0), false }, decision{action: forget}},
		"just restored":          {func(f *facts) { f.record, f.reserve = ago(restore, 1, time.Second), false }, decision{after: 9 * time.Second}},
		"restored for good":      {func(f *facts) { f.record, f.reserve = ago(restore, 1, firstBackoff), false }, decision{action: forget}},
		"restored, taken back":   {func(f *facts) { f.record, f.reserve, f.replicas = ago(restore, 2, 0), false, 0 }, decision{after: 20 * time.Second}},
		"restored, then in vain": {func(f *facts) { f.record = ago(restore, 5, 0) }, decision{action: retire}},
	} {
		t.Run(name, func(t *testing.T) {
			f := failingAndSuperseded()
			test.vary(&f)
			if got := decide(now, f); got.action != test.want.action || got.after != test.want.after || !strings.Contains(got.why, test.want.why) {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func randomFacts(r *rand.Rand) facts {
	mostly := func() bool { return r.IntN(5) > 0 }
	age := func() time.Duration { return time.Duration(r.IntN(180)) * time.Second }
	f := facts{labelled: mostly(), exempt: !mostly(), reserve: mostly(), reservedAt: now.Add(-age()), window: age(), unreachable: mostly(), replicas: r.Int32N(3)}
	if mostly() {
		f.successor = "web-2"
	}
	states := []string{"Ready", "Running", "Terminating", "ContainerCreating", "CrashLoopBackOff", "ErrImagePull"}
	for range r.IntN(4) {
		f.pods = append(f.pods, pod(states[r.IntN(len(states))], age()))
	}
	if r.IntN(2) == 0 {
		f.record = &record{Action: []action{retire, restore}[r.IntN(2)], Writes: r.IntN(8), At: now.Add(-age())}
	}
	return f
}

func TestNoDecisionTakesPodsThatMayServeOrStrandsARevision(t *testing.T) {
	r, seen := rand.New(rand.NewPCG(1, 2)), map[action]int{}
	for range 20000 {
		f := randomFacts(r)
		d := decide(now, f)
		seen[d.action]++
		wanted := !f.reserve || !f.labelled || f.exempt
		serves := slices.ContainsFunc(f.pods, func(p corev1.Pod) bool { return pods.Ready(&p) })
		r.Shuffle(len(f.pods), func(i, j int) { f.pods[i], f.pods[j] = f.pods[j], f.pods[i] })
		shuffled := decide(now, f)
		for promise, broken := range map[string]bool{
			"retires only the superseded and failing": d.action == retire &&
				(wanted || serves || f.successor == "" || !f.unreachable || f.replicas == 0 || now.Sub(f.reservedAt) < f.window),
			"restores only a 0 of its own":       d.action == restore && (f.record == nil || f.replicas != 0 || !wanted),
			"keeps the record of a 0":            d.action == forget && f.replicas == 0,
			"restores in the end":                wanted && f.record != nil && f.replicas == 0 && decide(now.Add(d.after), f).action != restore,
			"gives a reason for each write":      (d.action == retire || d.action == restore) && d.why == "",
			"does not depend on the pods' order": shuffled.action != d.action || shuffled.after != d.after,
		} {
			if broken {
				t.Fatalf("it is not so that it %s: %+v for %+v", promise, d, f)
			}
		}
	}
	if min(seen[retire], seen[restore], seen[forget]) < 100 {
		t.Errorf("too few cases of some action: %v", seen)
	}
}

func TestAnAutoscalerThatUndoesEveryWriteIsNotFought(t *testing.T) {
	for _, a := range []action{retire, restore} {
		f := failingAndSuperseded()
		if f.record = (&record{}); a == restore {
			f.reserve, f.replicas = false, 0
		}
		for at := now; at.Before(now.Add(time.Hour)); at = at.Add(time.Second) {
			if decide(at, f).action == a {
				f.record.wrote(at, a)
			}
		}
		// At 0, 10, 30, 70, 150, 310 and 630 s, and then every 10 minutes.
		if f.record.Writes != 11 {
			t.Errorf("%s %d times in an hour, want 11", a, f.record.Writes)
		}
	}
}
