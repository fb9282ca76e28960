package guard

import (
	"math"
	"testing"
	"time"

	"k8s.io/component-base/metrics"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// served returns the value of web's series of a metric that has a label of the given value.
func (s *shop) served(name, label string) (value float64) {
	registry := metrics.NewKubeRegistry()
	registry.CustomMustRegister(&collector{guard: s.Guard})
	// A description can be in only one registry at a time.
	defer func() {
		for _, desc := range workloadDescs {
			desc.ClearState()
		}
	}()
	families, err := registry.Gather()
	s.must(err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			values := map[string]bool{}
			for _, pair := range series.GetLabel() {
				values[pair.GetValue()] = true
			}
			if family.GetName() == "scalebridge_guard_workload_"+name && values["web"] && values[label] {
				value += series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	return value
}

func TestSavingsAreCountedByTimeInBothModes(t *testing.T) {
	for label, c := range map[string]struct {
		mode   scalebridgev1.RolloutGuardMode
		stored int32
	}{
		"enabled": {scalebridgev1.RolloutGuardEnabled, 4},
		"observe": {scalebridgev1.RolloutGuardObserve, 7},
	} {
		t.Run(label, func(t *testing.T) {
			inShop(t, label, func(s *shop) {
				s.write(7, c.stored)
				s.polls(c.stored, 7)
				s.pass(100 * time.Second)
				if held := s.served("held_replicas", "up"); held != 3 {
					t.Errorf("the gauge is %v, want 3", held)
				}
				s.polls(4, 4)
				s.pass(time.Minute)
				// Each pod requests 100 bytes, and no CPU.
				for name, want := range map[string]float64{"saved_replica_seconds_total": 300, "saved_memory_byte_seconds_total": 30000, "saved_cpu_core_seconds_total": 0} {
					if got := s.served(name, string(c.mode)); math.Abs(got-want) > want/20 {
						t.Errorf("%s is %v, want %v", name, got, want)
					}
				}
				if held := s.served("held_replicas", "up"); held != 0 {
					t.Errorf("afterwards the gauge is %v", held)
				}
			})
		})
	}
}
