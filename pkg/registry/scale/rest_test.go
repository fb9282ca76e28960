package scale_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/bounds"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	rt "scalebridge.dev/scalebridge/test/registrytest"
)

// memory is a Backend that compares and swaps, as etcd does.
type memory struct {
	mu      sync.Mutex
	state   scale.State
	history []scalebridge.ScaleChange
	writes  int
	// rivals are stored one at a time, each between a decision and its write.
	rivals []int32
	// cached, if set, is what a write reads first.
	cached *scale.State
}

func (m *memory) Get(context.Context, string) (*scale.State, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return new(m.state), nil
}

func (m *memory) Begin(ctx context.Context, name string, dryRun bool) (scale.Transaction, error) {
	seen, err := m.Get(ctx, name)
	if m.cached != nil {
		seen = m.cached
	}
	return &transaction{m, seen, dryRun}, err
}

type transaction struct {
	*memory
	seen   *scale.State
	dryRun bool
}

func (t *transaction) State() *scale.State { return t.seen }

func (t *transaction) End() {}

func (t *transaction) Confirm(ctx context.Context) error {
	version := t.seen.Version
	if t.seen, _ = t.Get(ctx, ""); t.seen.Version != version {
		return subject.ErrStale
	}
	return nil
}

func (t *transaction) Store(ctx context.Context, change scale.Change) error {
	if t.dryRun {
		t.seen.Replicas = change.Replicas
		return nil
	}
	swapped := t.swap(t.seen.Version, change)
	if t.seen, _ = t.Get(ctx, ""); !swapped {
		return subject.ErrStale
	}
	return nil
}

func (m *memory) swap(version string, change scale.Change) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.rivals) > 0 {
		m.store(m.rivals[0])
		m.rivals = m.rivals[1:]
	}
	if version != m.state.Version {
		return false
	}
	if change.Entry != nil {
		m.history = append(m.history, *change.Entry)
	}
	if change.ManagedFields != nil {
		m.state.Object = m.state.Object.DeepCopy()
		m.state.Object.ManagedFields = change.ManagedFields
	}
	if change.Entry != nil || change.ManagedFields != nil {
		m.store(change.Replicas)
	}
	return true
}

// store makes a new version. With the same count, that is like a write of the status.
func (m *memory) store(replicas int32) {
	if replicas != m.state.Replicas {
		m.state.Replicas, m.state.CountChangedAfter = replicas, m.state.Version
	}
	m.writes++
	m.state.Version = strconv.Itoa(10 + m.writes)
}

// ceiling is a step that grants no increase beyond a count.
type ceiling struct {
	replicas         int32
	reviews, commits int
}

func (c *ceiling) Decide(_ context.Context, write pipeline.Write, requested int32) pipeline.Decision {
	c.reviews++
	if most := max(c.replicas, write.Replicas); requested > most {
		return pipeline.Decision{Replicas: most, Reason: scalebridge.ScaleReasonGuarded, Warnings: []string{"the guard held"}, Commit: func(context.Context, int32) { c.commits++ }}
	}
	return pipeline.Decision{Replicas: requested}
}

type handler struct {
	*scale.REST
	backend *memory
	guard   *ceiling
	events  chan string
}

// newHandler serves a count of 4 at version 10, with 6 pods, behind a guard that stops at 8.
func newHandler(t *testing.T, limits bounds.Limits) handler {
	t.Helper()
	index, err := autoscalers.NewIndex(informers.NewSharedInformerFactory(nil, 0).Autoscaling().V2().HorizontalPodAutoscalers(), nil)
	rt.Must(t, err)
	recorder := record.NewFakeRecorder(10)
	h := handler{guard: &ceiling{replicas: 8}, events: recorder.Events, backend: &memory{state: scale.State{
		Kind: subject.ScaleGroup, Object: &metav1.ObjectMeta{Namespace: rt.Namespace, Name: rt.Name, UID: "uid"},
		Version: "10", CountChangedAfter: "5", Replicas: 4, StatusReplicas: 6, Selector: labels.SelectorFromSet(labels.Set{"app": "web"}), Limits: limits,
	}}}
	config := rt.ScaleConfig(t, recorder, index)
	config.Pipeline.Steps = []pipeline.Step{h.guard}
	config.StatusReplicas = func(_ context.Context, state *scale.State) int32 { return min(state.StatusReplicas, state.Replicas) }
	h.REST = scale.NewREST(config, h.backend, managedfields.ResourcePathMappings{"scalebridge.dev/v1": fieldpath.MakePathOrDie("spec", "replicas")})
	return h
}

func TestAnAutoscalerPassesTheGuardThenScaleDownThenTheBounds(t *testing.T) {
	deny := bounds.Limits{DenyScaleDown: true}
	for name, test := range map[string]struct {
		limits          bounds.Limits
		requested, want int32
		reason          scalebridge.ScaleReason
		warnings        []string
	}{
		"nothing objects":                 {bounds.Limits{}, 7, 7, scalebridge.ScaleReasonRequested, nil},
		"the guard leaves nothing to cut": {bounds.FromSpec(nil, new(int32(9))), 20, 8, scalebridge.ScaleReasonGuarded, []string{"guard held"}},
		"the maximum cuts what is left":   {bounds.FromSpec(nil, new(int32(6))), 20, 6, scalebridge.ScaleReasonClamped, []string{"guard held", "asked for 20, stored 6"}},
		"the minimum overrules the guard": {bounds.FromSpec(new(int32(9)), nil), 20, 9, scalebridge.ScaleReasonClamped, []string{"guard held", "spec.minReplicas is 9"}},
		"scaleDown holds a decrease":      {deny, 1, 4, "", []string{"asked for 1, kept 4: spec.scaleDown is Deny"}},
		"the maximum overrules scaleDown": {deny.AtMost(new(int32(3)), "the most"), 1, 3, scalebridge.ScaleReasonClamped, []string{"the most is 3"}},
		"the present count is left alone": {bounds.FromSpec(nil, new(int32(3))), 4, 4, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHandler(t, test.limits)
			var warnings rt.Warnings
			rt.Must(t, rt.PutScale(warnings.Of(rt.As(t, rt.Autoscaler)), h, test.requested, ""))
			rt.Mention(t, warnings, test.warnings...)
			var want []scalebridge.ScaleChange
			if test.want != 4 {
				want = append(want, scalebridge.ScaleChange{User: rt.Autoscaler, From: 4, To: test.want, Requested: test.requested, Reason: test.reason})
			}
			if diff := cmp.Diff(want, h.backend.history, cmp.Comparer(func(_, _ metav1.Time) bool { return true })); diff != "" || h.backend.state.Replicas != test.want {
				t.Errorf("the count is %d, want %d; history (-want +got):\n%s", h.backend.state.Replicas, test.want, diff)
			}
		})
	}
}

func TestAnyoneElseIsRefusedByTheLimitsAndNeverGuarded(t *testing.T) {
	limits := bounds.FromSpec(nil, new(int32(20)))
	limits.DenyScaleDown = true
	h, ctx := newHandler(t, limits), rt.As(t, rt.Author)
	rt.Refused(t, rt.PutScale(ctx, h, 21, ""), http.StatusUnprocessableEntity, "spec.maxReplicas")
	rt.Refused(t, rt.PutScale(ctx, h, 3, ""), http.StatusUnprocessableEntity, "spec.scaleDown")
	rt.Refused(t, rt.PutScale(rt.As(t, rt.Autoscaler), h, -1, ""), http.StatusUnprocessableEntity, "spec.replicas")
	rt.Must(t, rt.PutScale(ctx, h, 20, ""))
	if h.backend.state.Replicas != 20 || h.backend.writes != 1 || h.guard.reviews != 0 {
		t.Errorf("got %d after %d writes and %d reviews, want 20 after one write and no review", h.backend.state.Replicas, h.backend.writes, h.guard.reviews)
	}
}

func TestOnlyAChangeOfTheCountConflicts(t *testing.T) {
	for name, test := range map[string]struct {
		rivals   []int32
		conflict bool
	}{
		"two writes of the status":     {[]int32{4, 4}, false},
		"another count":                {[]int32{5}, true},
		"the status, then a new count": {[]int32{4, 5}, true},
	} {
		h := newHandler(t, bounds.Limits{})
		h.backend.rivals = test.rivals
		err := rt.PutScale(rt.As(t, rt.Author), h, 7, "10")
		if written := h.backend.state.Replicas == 7; apierrors.IsConflict(err) != test.conflict || written == test.conflict {
			t.Errorf("%s: got %v, and a count of %d", name, err, h.backend.state.Replicas)
		}
	}
}

func TestARefusalNeverRestsOnACacheThatIsBehind(t *testing.T) {
	h := newHandler(t, bounds.Limits{})
	old := h.backend.state
	old.Version, old.Limits = "9", bounds.FromSpec(nil, new(int32(5)))
	h.backend.cached = &old
	rt.Must(t, rt.PutScale(rt.As(t, rt.Author), h, 7, "10"))
	if h.backend.state.Replicas != 7 {
		t.Errorf("the count is %d, want 7", h.backend.state.Replicas)
	}
}

func TestAScaleOfAnotherObjectConflicts(t *testing.T) {
	err := rt.Patch(rt.As(t, rt.Author), newHandler(t, bounds.Limits{}), func(s *autoscaling.Scale) { s.UID = "earlier" })
	rt.Refused(t, err, http.StatusConflict, "UID earlier")
}

func TestARetryAsksTheGuardAgainOnlyForAnotherCount(t *testing.T) {
	h := newHandler(t, bounds.Limits{})
	h.backend.rivals = []int32{4, 4, 5, 5}
	rt.Must(t, rt.PutScale(rt.As(t, rt.Autoscaler), h, 20, ""))
	if h.guard.reviews != 2 || h.guard.commits != 1 || len(h.backend.history) != 1 || h.backend.history[0].From != 5 {
		t.Errorf("got %+v and the history %+v, want two reviews, one commit, and one change from 5", h.guard, h.backend.history)
	}
}

func TestOnlyTheLastDecisionIsReported(t *testing.T) {
	h := newHandler(t, bounds.FromSpec(nil, new(int32(6))))
	// The first decision is guarded and clamped. The second finds the count as it was asked for.
	h.backend.rivals = []int32{20}
	var warnings rt.Warnings
	rt.Must(t, rt.PutScale(warnings.Of(rt.As(t, rt.Autoscaler)), h, 20, ""))
	if len(warnings) > 0 || len(h.events) > 0 || h.guard.commits > 0 {
		t.Errorf("got the warnings %q, %d Events and %d commits, want none", warnings, len(h.events), h.guard.commits)
	}
}

func TestADryRunWarnsButLeavesNoTrace(t *testing.T) {
	h := newHandler(t, bounds.FromSpec(nil, new(int32(6))))
	var warnings rt.Warnings
	rt.Must(t, rt.PutScale(warnings.Of(rt.As(t, rt.Autoscaler)), h, 20, "", metav1.DryRunAll))
	rt.Mention(t, warnings, "guard held", "stored 6")
	if traces := [...]int{h.backend.writes, len(h.events), h.guard.commits}; traces != [3]int{} {
		t.Errorf("writes, Events and commits of a dry run: %v", traces)
	}
	rt.Must(t, rt.PutScale(rt.As(t, rt.Autoscaler), h, 20, ""))
	if traces := [...]int{h.backend.writes, len(h.events), h.guard.commits}; traces != [3]int{1, 1, 1} {
		t.Errorf("writes, Events and commits of a real write: %v", traces)
	}
}

func TestAdmissionJudgesTheCountThatWouldBeStored(t *testing.T) {
	for requested, want := range map[int32]int32{20: 6, 4: 4} {
		h, denied := newHandler(t, bounds.FromSpec(nil, new(int32(6)))), errors.New("denied")
		var seen [2]int32
		_, _, err := h.Update(rt.As(t, rt.Autoscaler), rt.Name, rest.DefaultUpdatedObjectInfo(&autoscaling.Scale{Replicas: requested}), nil,
			func(_ context.Context, obj, old runtime.Object) error {
				seen = [2]int32{old.(*autoscaling.Scale).Replicas, obj.(*autoscaling.Scale).Replicas}
				return denied
			}, false, &metav1.UpdateOptions{})
		if !errors.Is(err, denied) || seen != [2]int32{4, want} {
			t.Errorf("a write of %d: admission saw %v and the writer got %v, want [4 %d] and the denial", requested, seen, err, want)
		}
		if traces := [...]int{h.backend.writes, len(h.events), h.guard.commits}; traces != [3]int{} {
			t.Errorf("writes, Events and commits of a denied write: %v", traces)
		}
	}
}

func TestOnlyTheServerSeesThePodsThatTheGuardHides(t *testing.T) {
	for user, want := range map[string]int32{rt.Autoscaler: 4, rt.Controller: 6} {
		obj, err := newHandler(t, bounds.Limits{}).Get(rt.As(t, user), rt.Name, &metav1.GetOptions{})
		rt.Must(t, err)
		if got := obj.(*autoscaling.Scale).StatusReplicas; got != want {
			t.Errorf("%s sees %d pods, want %d", user, got, want)
		}
	}
}

func TestTheWriterTakesTheCountAndNoOtherField(t *testing.T) {
	entry := func(manager, version, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: version, FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields),
		}
	}
	h, ctx := newHandler(t, bounds.Limits{}), rt.As(t, rt.Author)
	h.backend.state.Object.ManagedFields = []metav1.ManagedFieldsEntry{entry("gitops", "scalebridge.dev/v1", `{"f:spec":{"f:policy":{},"f:replicas":{}}}`)}

	rt.Must(t, rt.Patch(ctx, h, func(s *autoscaling.Scale) {
		if !slices.ContainsFunc(s.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "gitops" }) {
			t.Errorf("an apply could not conflict with the count's owner: the Scale has the managers %v", s.ManagedFields)
		}
	}))
	if h.backend.writes != 0 {
		t.Error("a write that changes neither the count nor its owner was stored")
	}

	rt.Must(t, rt.Patch(ctx, h, func(s *autoscaling.Scale) {
		scaler := entry("scaler", "autoscaling/v1", `{"f:spec":{"f:replicas":{}}}`)
		scaler.Subresource = "scale"
		s.Replicas, s.ManagedFields = 5, []metav1.ManagedFieldsEntry{scaler}
	}))
	got := map[string]string{}
	for _, e := range h.backend.state.Object.ManagedFields {
		got[e.Manager+"/"+e.Subresource] = string(e.FieldsV1.GetRawBytes())
	}
	if diff := cmp.Diff(map[string]string{"gitops/": `{"f:spec":{"f:policy":{}}}`, "scaler/scale": `{"f:spec":{"f:replicas":{}}}`}, got); diff != "" {
		t.Errorf("managers (-want +got):\n%s", diff)
	}
}

func TestRacingWritersLoseNoChange(t *testing.T) {
	h := newHandler(t, bounds.Limits{})
	rt.Increment(t, h, 32)
	if h.backend.state.Replicas != 36 || len(h.backend.history) != 32 {
		t.Errorf("32 increments of 4 gave %d, in %d changes", h.backend.state.Replicas, len(h.backend.history))
	}
}
