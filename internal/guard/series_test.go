package guard

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

func valuesOf(s *series[int], now time.Time) map[workload]int {
	values := map[workload]int{}
	s.each(now, func(w workload, n *int) { values[w] = *n })
	return values
}

func increment(n *int) { *n++ }

func TestSeriesAreBoundedAndLoseNoCount(t *testing.T) {
	const writes = 5000
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	var s series[int]
	for i := range writes {
		// The first namespace has a head start with more workloads than there are series.
		namespace := "greedy"
		if i > 2*maxNamed {
			namespace = fmt.Sprint("team-", random.IntN(30))
		}
		s.update(now, workload{"Deployment", namespace, fmt.Sprint(random.IntN(writes))}, increment)
	}
	values, total, perNamespace := valuesOf(&s, now), 0, map[string]int{}
	for w, n := range values {
		total += n
		perNamespace[w.namespace]++
	}
	if len(values) != maxNamed+1 || total != writes || perNamespace["greedy"] != maxNamedPerNamespace || len(perNamespace) != 32 {
		t.Errorf("%d series count %d of %d writes; by namespace: %v", len(values), total, writes, perNamespace)
	}
}

func TestAQuietWorkloadGivesUpItsSeries(t *testing.T) {
	var s series[int]
	start := time.Now()
	for i := range maxNamedPerNamespace {
		s.update(start, workload{"Deployment", "shop", fmt.Sprint(i)}, increment)
	}
	busy, late := workload{"Deployment", "shop", "0"}, workload{"Deployment", "shop", "late"}
	s.update(start.Add(quietLifetime), busy, increment)
	s.update(start.Add(quietLifetime), late, increment)
	later := start.Add(quietLifetime + time.Second)
	s.update(later, late, increment)
	if got := valuesOf(&s, later); len(got) != 3 || got[busy] != 2 || got[late] != 1 || got[others] != 1 {
		t.Errorf("the series are %v", got)
	}
	if got := valuesOf(&s, later.Add(2*quietLifetime)); len(got) != 1 || got[others] != 1 {
		t.Errorf("at rest the series are %v", got)
	}
}
