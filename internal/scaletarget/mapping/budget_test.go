package mapping

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func largeTarget() *unstructured.Unstructured {
	numbers := make([]any, 20_000)
	for i := range numbers {
		numbers[i] = int64(i)
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"s": strings.Repeat("a", 40_000), "n": int64(900_000), "numbers": numbers, "words": slices.Repeat([]any{"a"}, 20_000), "few": numbers[:500],
		"format": strings.Repeat("%.999999f", 1000), "pattern": strings.Repeat("[a-z]{1000}", 300), "tiny": "1e-999999999",
		"folded": "(?i)" + strings.Repeat(`[B-\x{1E942}]`, 300),
	}}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAnExpressionIsStoppedBeforeItTakesTheMemory(t *testing.T) {
	// shared is small in memory, but has 250,000 times 40 KB in it.
	const shared = "[self.few.map(x, self.s)].map(l, self.few.map(x, l))[0]"
	target := largeTarget()
	for _, source := range []string{
		"self.s.replace('a', self.s).size()",
		"self.s.replace('', self.s, 30000).size()",
		"self.words.join(self.s).size()",
		"self.few.map(x, self.s).join().size()",
		"self.few.map(x, self.s.split('')).size()",
		"self.few.map(x, self.s + self.s).size()",
		"self.few.map(x, bytes(self.s)).size()",
		"self.few.map(x, self.s.upperAscii()).size()",
		"self.few.map(x, self.numbers + self.numbers).size()",
		"self.few.map(x, self.numbers.reverse()).size()",
		"self.few.map(x, {self.s: 1}).size()",
		"dyn(self.few.map(x, self.numbers)).flatten().size()",
		"'%s'.format([" + shared + "]).size()",
		"self.format.format(self.few.map(x, 1.0)).size()",
		"'%.99999999f'.format([double(self.n)]).size()",
		"self.s.findAll('a*b|a').size()",
		"self.s.find(self.pattern).size()",
		"self.s.matches(self.pattern) ? 1 : 0",
		"'a'.matches(self.folded) ? 1 : 0",
		"self.s.indexOf(self.s.substring(20000) + 'b')",
		"self.numbers.map(x, lists.range(900)).size()",
		"self.numbers.distinct().size()",
		"sets.contains(self.numbers, self.numbers) ? 1 : 0",
		"sets.equivalent(self.numbers, self.numbers) ? 1 : 0",
		"[" + shared + "].exists(l, l == l) ? 1 : 0",
		"[" + shared + "].exists(l, optional.of(l) != optional.of(l)) ? 1 : 0",
		"[" + shared + "].exists(l, l in [l]) ? 1 : 0",
		"self.numbers.all(x, self.numbers.all(y, true)) ? 1 : 0",
		"self.numbers.map(x, [" + strings.Repeat("{},", 50) + "{}]).size()",
		"[url('/?' + self.s)].map(u, self.few.map(x, u.getQuery())).size()",
		"isQuantity(self.tiny) ? 1 : 0",
		"self.s.replace('a', self.s) == '' || true ? 1 : 0",
	} {
		var err error
		bytes := allocated(func() {
			m, errs := Compile(spec{ReplicasExpression: source, Selector: `"a=b"`}, nil)
			if err = errs.ToAggregate(); len(errs) == 0 {
				_, err = m.Read(target, nil, "")
			}
		})
		if err == nil || !strings.Contains(err.Error(), "cost limit exceeded") || bytes > 100<<20 {
			t.Errorf("%.90s allocated %d MiB, and gave %.300v", source, bytes>>20, err)
		}
	}

	_, err := mustCompile(t, spec{ReplicasExpression: "1", Selector: "{'a': " + shared + "}"}).Read(target, nil, "")
	wantError(t, err, "selector", "more than 64 KiB")
	_, err = mustCompile(t, spec{ReplicasExpression: "self[self.s]", Selector: `"a=b"`}).Read(target, nil, "")
	if err == nil || len(err.Error()) > 1000 {
		t.Errorf("want a short error for an absent key of 40 KB, got %.100v", err)
	}
}

func TestAnExpressionThatIsSlowToCheckIsRefusedUnchecked(t *testing.T) {
	nested := func(open, closing string, depth int) string {
		return strings.Repeat(open, depth) + "1" + strings.Repeat(closing, depth)
	}
	for source, want := range map[string]string{
		"size(" + nested("[", "]", 200) + ")":                            "nested too deeply",
		"size(" + nested("{1: ", "}", 200) + ")":                         "nested too deeply",
		nested("optional.of(", ")", 100):                                 "nested too deeply",
		"size([1]" + strings.Repeat(".map(x, [x])", 100) + ")":           "nested too deeply",
		"size([1]" + strings.Repeat(".map(x, {x: x})", 12) + ")":         "nested too deeply",
		"size([" + strings.Repeat(nested("[", "]", 30)+",", 60) + "])":   "nested too deeply",
		"size(self.s.find('" + strings.Repeat("[a-z]{999}", 300) + "'))": "too large",
	} {
		_, errs := Compile(spec{StatusReplicas: source}, nil)
		if len(errs) != 1 || !strings.Contains(errs[0].Detail, want) {
			t.Errorf("%.50s gave %.100v", source, errs.ToAggregate())
		}
	}
	mustCompile(t, spec{StatusReplicas: "size(" + nested("[", "]", 30) + ")"})
}

func TestMeteringChangesNoResult(t *testing.T) {
	env, err := celEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	target := largeTarget()
	var pools []any
	for i := range 100 {
		pools = append(pools, map[string]any{"name": fmt.Sprint("pool-", i), "size": int64(i), "labels": map[string]any{"a": "b"}})
	}
	target.Object["pools"] = pools
	variables := map[string]any{"self": target.Object, "component": "pool-7"}
	for _, source := range []string{
		"self.pools.filter(p, self.pools.exists(q, q.name == p.name && q.size > 4)).size()",
		"self.pools.map(p, p.size).sum() + self.numbers.max() + size(self.s)",
		"self.pools.filter(p, p.name.matches('^pool-[0-9]+$') && p.labels == {'a': 'b'}).map(p, p.name).join(',')",
		"self.pools.transformMapEntry(i, p, {p.name: p})[component].size",
		"self.pools.transformMap(i, p, p.size)[3] + self.pools[0].labels.transformList(k, v, k + v).size()",
		"self.pools.sortBy(p, -p.size).first().value().name",
		"[self.?none.or(self.?n).orValue(self.absent), self.?none.orValue(2), self.?n.optMap(n, n + 1).value(), self[?component].hasValue()]",
		"[self.s.replace('a', 'bb').size(), self.s.split('').size(), self.s.findAll('[a-z]+').size(), self.s.indexOf('b')]",
		"'%s has %d, %.2f%%'.format([component, self.n, 1.5]) + component.find('[0-9]+') + strings.quote(component)",
		"[sets.contains(self.few, [1]), self.few.distinct().size(), ([1] + self.few + [2])[501], lists.range(3), [[1], [2]].flatten()]",
		"[3 in self.few, 'n' in self, self.n != 1.0, self.absent == 1 || true, self.pools[0] == null, {?component: self.?none}]",
		"[quantity('1e3').add(quantity('2Gi')).asInteger(), url('https://a/b?c=d').getQuery(), semver('1.2.3').major(), ip('::1').family()]",
		"[timestamp('2020-01-01T00:00:00Z').getHours('+02:00'), duration('1h').getMinutes(), type(self.n) == int, format.dns1123Label().validate('a')]",
		"self.few.all(x, self.few[x + 1] > x)",
		"self.few.exists(x, 1 / x == 1)",
		"self.absent + 1", "self.s + 1", "size(self.n)", "self.n.orValue(1)", "self.n.matches('a')", "self.n.all(x, true)", "self.n.join()",
	} {
		parsed, issues := env.Parse(source)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		wrapInDyn(parsed.NativeRep())
		checked, issues := env.Check(parsed)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		plain, err := env.Program(checked)
		if err != nil {
			t.Fatal(err)
		}
		want, _, wantErr := plain.Eval(variables)
		metered, err := newProgram(env, checked.NativeRep())
		if err != nil {
			t.Fatal(err)
		}
		got, err := metered.eval(variables, budget)
		if (err == nil) != (wantErr == nil) || err == nil && types.Equal(got, want) != types.True {
			t.Errorf("%s gave %.100v, %v, want %.100v, %v", source, got, err, want, wantErr)
		}
	}
}
