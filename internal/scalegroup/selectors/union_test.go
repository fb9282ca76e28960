package selectors

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func parse(t *testing.T, texts ...string) []labels.Selector {
	t.Helper()
	parsed := make([]labels.Selector, len(texts))
	for i, text := range texts {
		var err error
		if parsed[i], err = labels.Parse(text); err != nil {
			t.Fatal(err)
		}
	}
	return parsed
}

func TestKnownUnions(t *testing.T) {
	const none = ""
	for members, want := range map[string]string{
		"app=web":                               "app=web",
		"app=web; app=web":                      "app=web",
		"app=a; app=b":                          "app in (a,b)",
		"app=web,pool=spot; app=web,pool=fixed": "app=web,pool in (fixed,spot)",
		"app=web; app=web,track=canary":         "app=web",
		"app=web,track!=x; app=web,track=y":     "app=web,track notin (x)",
		"app=web,gpu; app=web,!gpu":             "app=web",
		"a=1,b=1; a=1,b=2; a=2,b=1; a=2,b=2":    "a in (1,2),b in (1,2)",
		"a=1,b=1; a=2,b=2":                      none,
		"app=web; tier=front":                   none,
		"app=web,pool=spot; app=web,!pool":      none,
		"gpu; !gpu":                             none,
		"app=web; ":                             none,
		"rank>3":                                none,
		"a=1,a=2":                               none,
	} {
		got := none
		if union, err := Union(parse(t, strings.Split(members, "; ")...)); err == nil {
			got = union.String()
		}
		if got != want {
			t.Errorf("the union of %q is %q, want %q", members, got, want)
		}
	}
}

func TestAHundredMembersWithManyLabelsHaveAUnion(t *testing.T) {
	common := ""
	for i := range 30 {
		common += fmt.Sprintf("common%d in (x,y),", i)
	}
	var members []string
	for i := range 100 {
		members = append(members, fmt.Sprintf("%spool=p%d,zone=z%d", common, i/10, i%10))
	}
	if _, err := Union(parse(t, members...)); err != nil {
		t.Error(err)
	}
	if union, err := Union(parse(t, members[1:]...)); err == nil {
		t.Errorf("%q also matches the member that was left out", union)
	}
}

// Two keys with three values each are few enough to try every pod and every selector.
func TestAUnionIsExactAndIsFoundWheneverOneExists(t *testing.T) {
	var pods []labels.Set
	for _, a := range []string{"", "a=1,", "a=2,", "a=3,"} {
		for _, b := range []string{"", "b=1,", "b=2,", "b=3,"} {
			pod, err := labels.ConvertSelectorToLabelsMap(a + b + "other=x")
			if err != nil {
				t.Fatal(err)
			}
			pods = append(pods, pod)
		}
	}
	matched := func(selectors ...labels.Selector) (bits uint16) {
		for i, pod := range pods {
			if slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(pod) }) {
				bits |= 1 << i
			}
		}
		return bits
	}
	forms := []string{"", "K", "!K", "K=1", "K=2", "K in (1,2)", "K!=1", "K!=2", "K notin (1,2)", "K,K!=1", "K,K!=2", "K,K notin (1,2)"}
	var all []labels.Selector
	expressible := map[uint16]bool{}
	for _, a := range forms {
		for _, b := range forms {
			if text := strings.Trim(strings.ReplaceAll(a, "K", "a")+","+strings.ReplaceAll(b, "K", "b"), ","); text != "" {
				all = append(all, parse(t, text)...)
				expressible[matched(all[len(all)-1])] = true
			}
		}
	}

	for seed := range uint64(10000) {
		random := rand.New(rand.NewPCG(seed, 0))
		members := make([]labels.Selector, 1+random.IntN(4))
		for i := range members {
			members[i] = all[random.IntN(len(all))]
		}
		want := matched(members...)
		union, err := Union(members)
		if (err == nil) != expressible[want] {
			t.Fatalf("%q: got %q and the error %v, but that a union exists is %t", members, union, err, expressible[want])
		}
		if err != nil {
			continue
		}
		if matched(parse(t, union.String())...) != want {
			t.Fatalf("%q matches other pods than %q", union, members)
		}
		if _, err := metav1.ParseToLabelSelector(union.String()); err != nil {
			t.Fatalf("the scale client refuses %q: %v", union, err)
		}
		slices.Reverse(members)
		if again, _ := Union(members); fmt.Sprint(again) != union.String() {
			t.Fatalf("%q gives %q, but %q in reverse", members, again, union)
		}
	}
}
