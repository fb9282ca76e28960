package keepcount

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func writes(count int64, writer string) func(*fixture) {
	return func(f *fixture) { f.write(count, writer) }
}

func after(d time.Duration) func(*fixture) { return func(f *fixture) { f.pass(d) } }

func scales(count int64, manager string) func(*fixture) {
	return func(f *fixture) { f.scale(count, manager) }
}

func newHPA(f *fixture)  { f.autoscale("apps/v1", "Deployment") }
func restart(f *fixture) { f.start(f.Config) }

var scaledObjects = schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}

func scaledObject(f *fixture) {
	object := &unstructured.Unstructured{}
	object.SetName("web")
	_, err := f.dynamic.Resource(scaledObjects).Namespace("shop").Create(f.t.Context(), object, metav1.CreateOptions{})
	must(f.t, err)
}

func noScaledObject(f *fixture) {
	must(f.t, f.dynamic.Resource(scaledObjects).Namespace("shop").Delete(f.t.Context(), "web", metav1.DeleteOptions{}))
}

func TestWhenAKeptWriteGetsItsCount(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		given given
		// The count is from until the wait has passed, and to a little later and for good.
		from, to int64
		wait     time.Duration
	}{
		"a higher one":                 {given: given{writes(8, helm4), noHPA}, from: 6, to: 8},
		"a lower one":                  {given: given{writes(2, helm4), noHPA}, from: 6, to: 2, wait: 14 * second},
		"the HPA stays":                {given: given{writes(8, helm4)}, from: 6, to: 6},
		"the HPA is replaced":          {given: given{writes(2, helm4), noHPA, after(10 * second), newHPA}, from: 6, to: 6},
		"the HPA goes twice":           {given: given{writes(2, helm4), noHPA, after(10 * second), newHPA, after(second), noHPA}, from: 6, to: 2, wait: 13 * second},
		"the HPA goes after 10m":       {given: given{writes(8, helm4), after(10 * time.Minute), noHPA}, from: 6, to: 8},
		"the HPA goes much later":      {given: given{writes(8, helm4), after(12 * time.Minute), noHPA}, from: 6, to: 6},
		"the HPA has moved meanwhile":  {given: given{writes(8, helm4), scales(3, hpaManager), noHPA}, from: 3, to: 8},
		"a person has scaled since":    {given: given{writes(8, helm4), scales(3, "kubectl"), noHPA}, from: 3, to: 3},
		"a person scales in the wait":  {given: given{writes(2, helm4), noHPA, after(5 * second), scales(9, "kubectl")}, from: 9, to: 9},
		"a person has edited since":    {given: given{writes(8, helm4), writes(3, editor), scales(6, hpaManager), noHPA}, from: 6, to: 6},
		"the manifest has changed":     {given: given{writes(8, helm4), writes(6, helm4), noHPA}, from: 6, to: 6},
		"the manifest has lost it":     {given: given{writes(8, flux), writes(6, fluxDrops), noHPA}, from: 6, to: 6},
		"another writer passes by":     {given: given{writes(8, helm4), writes(6, "manager/Update: paused"), noHPA}, from: 6, to: 8},
		"a dropped count":              {given: given{noHPA, writes(1, fluxDrops)}, from: 6, to: 6},
		"Helm 3's 1":                   {given: given{noHPA, writes(1, helm3)}, from: 6, to: 1, wait: 29 * second},
		"Helm 3's 1, and then an HPA":  {given: given{noHPA, writes(1, helm3), after(5 * second), newHPA, after(second), noHPA}, from: 6, to: 6},
		"Helm 3's 1 under an HPA":      {given: given{writes(1, helm3), noHPA}, from: 6, to: 6},
		"Helm 3's 1 across a restart":  {given: given{noHPA, writes(1, helm3), after(second), restart, func(f *fixture) { f.clock.Step(time.Hour) }}, from: 6, to: 1},
		"the HPA goes during a crash":  {given: given{writes(8, helm4), after(second), restart, noHPA}, from: 6, to: 8},
		"KEDA pauses":                  {given: given{keda, scaledObject, writes(8, helm4), noHPA}, from: 6, to: 6},
		"KEDA pauses, and is let go":   {given: given{keda, scaledObject, writes(8, helm4), noHPA, after(time.Minute), noScaledObject}, from: 6, to: 8},
		"a ScaleTarget goes too":       {given: given{func(f *fixture) { f.front("") }, writes(8, helm4), noHPA, func(f *fixture) { clear(f.targets) }}, from: 6, to: 8},
		"a ScaleTarget fails to bind":  {given: given{func(f *fixture) { f.front("") }, writes(8, helm4), func(f *fixture) { clear(f.targets) }}, from: 6, to: 6},
		"a group outlives its HPA":     {given: given{member, writes(8, helm4), noHPA}, from: 6, to: 6},
		"a person undoes the giveback": {given: given{writes(8, helm4), noHPA, after(5 * second), scales(6, "kubectl")}, from: 6, to: 6},
	} {
		f := arranged(t, c.given)
		if got := f.pass(c.wait); !slices.Equal(got, []int64{c.from}) {
			t.Errorf("%s: in the first %s the counts were %v, want %d", name, c.wait, got, c.from)
		}
		f.pass(3 * second)
		if got := f.pass(12 * time.Minute); !slices.Equal(got, []int64{c.to}) {
			t.Errorf("%s: the counts then were %v, want %d", name, got, c.to)
		}
		if left := f.entries(); len(left) > 0 {
			t.Errorf("%s: the ledger still has %v", name, left)
		}
	}
}

func TestAGiveBackWithoutTheRightNamesItAndWaitsForIt(t *testing.T) {
	f := arranged(t, given{writes(8, helm4), noHPA, func(f *fixture) { f.mayScale = false }, after(5 * time.Second)})
	if last := f.events[len(f.events)-1]; !strings.HasPrefix(last, "GiveBackFailed") || !strings.Contains(last, `targets."deployments.apps" to Scale`) {
		t.Errorf("the last Event is %q", last)
	}
	f.mayScale = true
	if got := f.pass(time.Second); !slices.Equal(got, []int64{8}) {
		t.Errorf("with the right the counts were %v", got)
	}
}
