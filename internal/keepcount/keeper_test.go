package keepcount

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	flux       = "kustomize-controller/Apply: paused replicas"
	fluxDrops  = "kustomize-controller/Apply: paused"
	helm3      = "helm/Update: replicas"
	helm4      = "helm/Apply: paused replicas"
	operator   = "manager/Update: replicas"
	editor     = "kubectl-edit/Update: replicas"
	hpaManager = "kube-controller-manager"
)

type given = []func(*fixture)

func noHPA(f *fixture)  { f.deleteHPA() }
func gone(f *fixture)   { f.stored = nil }
func keda(f *fixture)   { f.underKEDA() }
func blind(f *fixture)  { f.hpaIsNot(autoscalingv2.ScalingActive, "FailedGetResourceMetric", 0) }
func member(f *fixture) { f.group() }
func revert(f *fixture) { f.front(scalebridgev1.ExternalChangesRevert) }

func asleep(f *fixture) {
	f.scale(0, "flagger")
	f.hpa.Status.CurrentReplicas = 0
	f.hpaIsNot(autoscalingv2.ScalingActive, "ScalingDisabled", 0)
}

func canary(f *fixture) {
	primary := f.hpa.DeepCopy()
	primary.Name, primary.Spec.ScaleTargetRef.Name = "web-primary", "web-primary"
	must(f.t, f.hpas.Add(primary))
}

func label(value string) func(*fixture) {
	return func(f *fixture) { f.namespace.Labels[scalebridgev1.KeepCountLabel] = value }
}

func goneFor(d time.Duration) func(*fixture) {
	return func(f *fixture) {
		f.stored = nil
		f.hpaIsNot(autoscalingv2.AbleToScale, "FailedGetScale", d)
	}
}

func arranged(t *testing.T, steps given) *fixture {
	f := newFixture(t)
	for _, step := range steps {
		step(f)
	}
	return f
}

func TestTheCountThatAWriteLeaves(t *testing.T) {
	exempt := map[string]string{scalebridgev1.KeepCountLabel: "disabled"}
	sleeps := func(f *fixture) { f.scale(0, hpaManager); f.hpa.Spec.MinReplicas = new(int32(0)) }
	for name, c := range map[string]struct {
		given       given
		asked, want int64
		writer      string
	}{
		"an apply":                      {asked: 2, want: 6},
		"an apply of more":              {asked: 9, want: 6},
		"a tool that nobody knows":      {asked: 1, writer: operator, want: 6},
		"a person":                      {asked: 2, writer: editor, want: 2},
		"Argo CD's console":             {asked: 2, writer: "argocd-server/Update: replicas", want: 2},
		"a setter of the flag's":        {given: given{func(f *fixture) { f.Setters = []string{"manager"} }}, asked: 2, writer: operator, want: 2},
		"a 0 that was written":          {want: 0},
		"a downscaler's 0":              {writer: operator, want: 0},
		"no label":                      {given: given{label("")}, asked: 2, want: 2},
		"observe":                       {given: given{label("observe")}, asked: 2, want: 2},
		"an exempt HPA":                 {given: given{func(f *fixture) { f.hpa.Annotations = exempt }}, asked: 2, want: 2},
		"an exempt workload":            {given: given{func(f *fixture) { f.stored.SetAnnotations(exempt) }}, asked: 2, want: 2},
		"an HPA of another kind":        {given: given{func(f *fixture) { f.autoscale("apps/v1", "StatefulSet") }}, asked: 2, want: 2},
		"no HPA":                        {given: given{noHPA}, asked: 1, want: 1},
		"no HPA, and no count":          {given: given{noHPA}, asked: 1, writer: fluxDrops, want: 6},
		"no HPA, and Helm 3's 1":        {given: given{noHPA}, asked: 1, writer: helm3, want: 6},
		"no HPA, and Helm 3's 2":        {given: given{noHPA}, asked: 2, writer: helm3, want: 2},
		"no HPA, and an operator's 1":   {given: given{noHPA}, asked: 1, writer: operator, want: 1},
		"no HPA, and no way back to 1":  {given: given{noHPA, func(f *fixture) { f.mayScale = false }}, asked: 1, writer: helm3, want: 1},
		"a blind HPA, and more":         {given: given{blind}, asked: 9, want: 9},
		"a blind HPA, and fewer":        {given: given{blind}, asked: 2, want: 6},
		"stopped":                       {given: given{asleep}, asked: 2, want: 2},
		"stopped, and no count":         {given: given{asleep}, asked: 1, writer: fluxDrops, want: 1},
		"asleep under KEDA":             {given: given{asleep, keda}, asked: 2, want: 0},
		"asleep under Flagger":          {given: given{asleep, canary}, asked: 2, want: 0},
		"woken by Flagger":              {given: given{asleep, canary}, asked: 2, writer: "flagger/Update: replicas", want: 2},
		"asleep under its HPA":          {given: given{sleeps}, asked: 2, want: 0},
		"asleep under a blind HPA":      {given: given{sleeps, blind}, asked: 2, want: 2},
		"created again":                 {given: given{gone}, asked: 1, want: 6},
		"created again within the hour": {given: given{goneFor(59 * time.Minute)}, asked: 1, want: 6},
		"created again much later":      {given: given{goneFor(61 * time.Minute)}, asked: 1, want: 1},
		"created again, stopped":        {given: given{gone}, want: 0},
		"created again, asleep":         {given: given{asleep, keda, gone}, asked: 2, want: 0},
		"created after its HPA":         {given: given{gone, keda, func(f *fixture) { f.hpa.Status.CurrentReplicas = 0 }}, asked: 2, want: 2},
		"created with no HPA":           {given: given{gone, noHPA}, asked: 1, writer: fluxDrops, want: 1},
		"behind a ScaleTarget":          {given: given{func(f *fixture) { f.front("") }}, asked: 2, want: 6},
		"a person's 0 under Revert":     {given: given{revert, label("")}, writer: editor, want: 6},
		"a 0 that Revert never wrote":   {given: given{asleep, revert}, asked: 2, want: 2},
		"a member":                      {given: given{member}, asked: 1, want: 6},
		"a member with no share":        {given: given{asleep, member}, asked: 1, want: 0},
		"a member, created again":       {given: given{member, gone}, asked: 1, want: 4},
		"a member with no HPA":          {given: given{member, noHPA}, asked: 2, want: 2},
		"an observed member":            {given: given{func(f *fixture) { f.group().Spec.Policy = scalebridgev1.GroupPolicyObserve }}, asked: 2, want: 2},
		"a remote member's namesake":    {given: given{func(f *fixture) { f.group().Spec.Members[0].Cluster = "east" }}, asked: 2, want: 2},
	} {
		f := arranged(t, c.given)
		f.write(c.asked, cmp.Or(c.writer, flux))
		if got := countOf(f.stored); got != c.want {
			t.Errorf("%s: the count is %d, want %d", name, got, c.want)
		}
		if _, noted := f.stored.GetAnnotations()[scalebridgev1.KeptCountsAnnotation]; noted && c.want == c.asked {
			t.Errorf("%s: a write that went through has left %v", name, f.stored.GetAnnotations())
		}
	}
}

func TestAWriterWithoutOptionsIsKnownByItsManagedFields(t *testing.T) {
	for writer, want := range map[string]int64{"argocd-server/Update: replicas": 2, operator: 6} {
		f := newFixture(t)
		request := f.request(2, writer)
		request.Options = runtime.RawExtension{}
		if got := countOf(f.admitted(request)); got != want {
			t.Errorf("%s: the count is %d, want %d", writer, got, want)
		}
	}
}

func TestAManifestsCopyTellsADroppedCountFromA1(t *testing.T) {
	for _, key := range traces.ManifestCopies {
		for spec, want := range map[string]int64{`{}`: 6, `{"replicas": 1}`: 1} {
			f := arranged(t, given{noHPA})
			next := deployment(1)
			next.SetAnnotations(map[string]string{key: `{"kind": "Deployment", "spec": ` + spec + `}`})
			next.SetManagedFields([]metav1.ManagedFieldsEntry{{
				Manager: "manager", Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + key + `":{}}},"f:spec":{"f:replicas":{}}}`),
			}})
			request := f.request(1, operator)
			request.Object.Raw, _ = next.MarshalJSON()
			if got := countOf(f.admitted(request)); got != want {
				t.Errorf("%s has %s: the count is %d, want %d", key, spec, got, want)
			}
		}
	}
}

func TestOnlyRevertKeepsAScale(t *testing.T) {
	for want, steps := range map[int64]given{2: nil, 6: {revert}} {
		f := arranged(t, steps)
		request := f.request(2, editor)
		request.SubResource = "scale"
		for _, raw := range []*[]byte{&request.Object.Raw, &request.OldObject.Raw} {
			*raw = []byte(strings.Replace(string(*raw), "Deployment", "Scale", 1))
		}
		if got := countOf(f.admitted(request)); got != want {
			t.Errorf("the count is %d, want %d", got, want)
		}
	}
}

func TestADryRunDiffersOnlyWhereFluxMustNotSkipTheWrite(t *testing.T) {
	wrote := func(count int64, writer string) func(*fixture) {
		return func(f *fixture) { f.write(count, writer); f.clock.Step(time.Hour) }
	}
	for name, c := range map[string]struct {
		given   given
		asked   int64
		writer  string
		differs bool
	}{
		"another tool":                    {asked: 9, writer: helm4},
		"another tool's new count":        {given: given{wrote(2, helm4)}, asked: 3, writer: helm4},
		"fewer than the HPA's":            {asked: 2, writer: flux},
		"the first of more":               {asked: 9, writer: flux, differs: true},
		"the same again":                  {given: given{wrote(9, flux)}, asked: 9, writer: flux},
		"the same, after a move":          {given: given{wrote(9, flux), func(f *fixture) { f.scale(4, hpaManager) }}, asked: 9, writer: flux},
		"the same, which the HPA has too": {given: given{wrote(9, flux), func(f *fixture) { f.scale(9, hpaManager) }}, asked: 9, writer: flux},
		"a new count":                     {given: given{wrote(9, flux)}, asked: 2, writer: flux, differs: true},
		"no more count":                   {given: given{wrote(9, flux)}, asked: 6, writer: fluxDrops, differs: true},
		"no more count, as its owner":     {given: given{func(f *fixture) { f.stored = deployment(6, flux) }}, asked: 1, writer: fluxDrops, differs: true},
	} {
		f := arranged(t, c.given)
		f.claims.byKey = nil
		request := f.request(c.asked, c.writer)
		request.DryRun = new(true)
		got := f.admitted(request)
		if differs := !reflect.DeepEqual(got.GetAnnotations(), f.stored.GetAnnotations()) && len(got.GetAnnotations())+len(f.stored.GetAnnotations()) > 0; differs != c.differs || countOf(got) != countOf(f.stored) {
			t.Errorf("%s: the dry run gives %v", name, got)
		}
		if len(f.claims.byKey) > 0 {
			t.Errorf("%s: the dry run is followed up", name)
		}
	}
}

func TestARepeatChangesNothingForAMinute(t *testing.T) {
	f := newFixture(t)
	f.write(1, operator)
	first := f.stored
	f.pass(50 * time.Second)
	if f.write(1, operator); !reflect.DeepEqual(f.stored, first) {
		t.Errorf("it went from %v to %v", first, f.stored)
	}
	f.pass(10 * time.Second)
	if f.write(1, operator); reflect.DeepEqual(f.stored, first) {
		t.Error("the record was not renewed")
	}
}

func TestOnlyWhatTheHostShowsIsReported(t *testing.T) {
	for mode, want := range map[string]string{
		"enabled": "CountKept: helm asked for 2 in .spec.replicas; it stays at 6",
		"observe": "CountWouldBeKept: helm asked for 2 in .spec.replicas; it would have stayed at 6",
	} {
		f := arranged(t, given{label(mode)})
		f.admitted(f.request(2, helm4))
		if f.pass(time.Minute); len(f.events)+len(f.entries())+len(f.claims.byKey) > 0 {
			t.Errorf("%s: a request that was never stored has left %q, %v and %v", mode, f.events, f.entries(), f.claims.byKey)
		}
		f.write(2, helm4)
		owners := f.stored.GetManagedFields()
		owners[len(owners)-1].Time = new(metav1.NewTime(f.clock.Now()))
		f.stored.SetManagedFields(owners)
		if f.pass(time.Minute); len(f.events) != 1 || !strings.HasPrefix(f.events[0], want) {
			t.Errorf("%s: the Events are %q, want %q", mode, f.events, want)
		}
	}
}

func TestAForgedClaimDoesNotHideATrueOne(t *testing.T) {
	f := newFixture(t)
	f.write(8, helm4)
	f.admitted(f.request(100, operator))
	f.deleteHPA()
	if got := f.pass(time.Minute); !reflect.DeepEqual(got, []int64{6, 8}) || strings.Contains(strings.Join(f.events, ""), "100") {
		t.Errorf("the counts were %v, with the Events %q", got, f.events)
	}
}

func TestADefaultIsFoundInListsAndMaps(t *testing.T) {
	var openAPI unstructured.Unstructured
	must(t, openAPI.UnmarshalJSON([]byte(`{"kind": "-", "properties": {"spec": {"properties": {
		"size": {"type": "integer"}, "image": {"default": "0"},
		"groups": {"items": {"properties": {"replicas": {"default": 0}}}},
		"pools": {"additionalProperties": {"properties": {"size": {"default": 3}}}}}}}}`)))
	found := defaultsIn(openAPI.Object)
	for steps, want := range map[string][]int32{"spec size": nil, "spec image": nil, "spec groups [] replicas": {0}, "spec pools a size": {3}, "spec groups": nil, "status": nil} {
		var got []int32
		for count := range int32(5) {
			if found.is(count, strings.Fields(steps)) {
				got = append(got, count)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s has the defaults %v, want %v", steps, got, want)
		}
	}
}

func TestTheChartCanReadARecord(t *testing.T) {
	value, err := json.Marshal(traces.Record{Manager: "helm", Until: traces.WhenHPAGoes})
	must(t, err)
	if !strings.Contains(string(value), `"manager":"helm`) || !strings.Contains(string(value), `"until":`) {
		t.Errorf("the match condition would not know %s", value)
	}
}
