package targets

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// BenchmarkCachedRead reads 5,000 targets of 3 KB from memory, and reports what each of them keeps alive.
func BenchmarkCachedRead(b *testing.B) {
	const count = 5000
	m, errs := mapping.Compile(scalebridgev1.Mapping{ReplicasPath: ".spec.size", StatusReplicas: "self.spec.size", Selector: `{"app": self.metadata.name}`}, nil)
	if len(errs) > 0 {
		b.Fatal(errs)
	}
	w := &kindWatch{store: newStore(func(cache.ObjectName) {}, func() {}), settled: make(chan struct{})}
	close(w.settled)
	w.listed.Store(true)
	w.open.Store(true)
	var env []any
	for i := range 64 {
		env = append(env, map[string]any{"name": fmt.Sprintf("VARIABLE_%02d", i), "value": "some value here"})
	}
	bindings := make([]*binding, count)
	for i := range bindings {
		name := strconv.Itoa(i)
		bindings[i] = &binding{mapping: m, watch: w, target: &scalebridgev1.ScaleTarget{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: scalebridgev1.ScaleTargetSpec{TargetRef: scalebridgev1.TargetReference{Name: name}},
		}}
	}
	read := func(i int) {
		if _, err := bindings[i%count].read(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}

	before := heap()
	for i, binding := range bindings {
		obj := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"size": int64(3), "env": env}}}
		obj.SetName(binding.target.Name)
		if err := w.Add(obj); err != nil {
			b.Fatal(err)
		}
		read(i)
	}
	kept := heap() - before

	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		read(i)
	}
	b.ReportMetric(kept/count, "B/target")
}
