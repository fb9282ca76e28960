package targets

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"
)

var web = cache.NewObjectName("shop", "web")

func version(resourceVersion string) *object {
	return &object{ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: web.Name, UID: "u", ResourceVersion: resourceVersion}}
}

func TestAReadIsNeverOlderThanAWrite(t *testing.T) {
	const live = "live"
	type step = func(*store) error
	write := func(v string) step {
		return func(s *store) error { s.observe(web, v, func() *object { return version(v) }); return nil }
	}
	writeScale := func(v string) step {
		return func(s *store) error { s.observe(web, v, nil); return nil }
	}
	event := func(v string) step { return func(s *store) error { return s.Update(version(v)) } }
	deletion := func(v string) step { return func(s *store) error { return s.Delete(version(v)) } }
	list := func(v string) step { return func(s *store) error { return s.Replace([]any{version(v)}, v) } }
	pass := func(d time.Duration) step { return func(*store) error { time.Sleep(d); return nil } }
	closeWatch := func(s *store) error { s.open.Store(false); return nil }

	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"no write":                       {nil, "10"},
		"the watch is behind":            {[]step{write("20")}, "20"},
		"an older event arrives":         {[]step{write("20"), event("15")}, "20"},
		"an older list arrives":          {[]step{write("20"), list("15")}, "20"},
		"a newer event arrives":          {[]step{write("20"), event("100")}, "100"},
		"a newer event came first":       {[]step{event("100"), write("20")}, "100"},
		"answers come out of order":      {[]step{write("30"), write("20")}, "30"},
		"the watch stays behind":         {[]step{write("20"), pass(watchLagLimit)}, live},
		"the watch has ended":            {[]step{closeWatch}, live},
		"only the Scale was seen":        {[]step{writeScale("20")}, live},
		"the watch catches up with it":   {[]step{writeScale("20"), event("20")}, "20"},
		"the deletion came first":        {[]step{deletion("30"), write("20")}, live},
		"versions cannot be ordered":     {[]step{writeScale("b"), event("a")}, live},
		"the host goes back to a backup": {[]step{write("20"), pass(2 * restoreAge), list("5")}, "5"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStore(func(cache.ObjectName) {}, func() {})
				s.open.Store(true)
				for _, take := range append([]step{list("10")}, test.steps...) {
					if err := take(s); err != nil {
						t.Fatal(err)
					}
				}
				got := live
				if held := s.get(web); held != nil {
					got = held.ResourceVersion
				}
				if got != test.want {
					t.Errorf("got %s, want %s", got, test.want)
				}
			})
		})
	}
}

func TestAnObjectIsKeptWithoutTheCopiesOfItsSpec(t *testing.T) {
	obj := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"size": int64(1<<53 + 1)}}}
	obj.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: "{}", "min": "1"})
	obj.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl"}})
	kept, err := asObject(obj)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(kept.encoded), `{"metadata":{"annotations":{"min":"1"}},"spec":{"size":9007199254740993}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
